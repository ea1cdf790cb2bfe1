"""What an evaluation says about each species, and which to photograph next."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import attrs

from barkid.data.records import Photo
from barkid.evaluation.curves import Gain
from barkid.report.analysis import Answer, Study

_MOST_ADVISED = 15


@attrs.frozen(eq=False)
class Confusion:
    """The answers that took one species for another, the surest first."""

    truth: str
    named: str
    answers: Sequence[Answer]

    @property
    def trees(self) -> int:
        return _trees(self.answers)


@attrs.frozen(eq=False)
class Card:
    """A species' answers, the surest first, and its confusions, the commonest first."""

    name: str
    answers: Sequence[Answer]
    taken_for: Sequence[Confusion]
    taken_for_it: Sequence[Confusion]
    training_trees: int | None

    @property
    def right(self) -> int:
        return len(self.answers) - sum(len(each.answers) for each in self.taken_for)

    @property
    def top1(self) -> float:
        return self.right / len(self.answers)

    @property
    def trees(self) -> int:
        return _trees(self.answers)

    @property
    def photo(self) -> Photo:
        """The one that is most surely right, if any is."""
        return next((each for each in self.answers if each.right), self.answers[0]).prediction.photo


@attrs.frozen
class Advice:
    """`gain` was measured from half of `aim` trees to `aim`, and is None beyond the end of the curve."""

    card: Card
    aim: int
    gain: Gain | None


@attrs.frozen(eq=False)
class Roster:
    """`cards` has the worst first. `untrained` were never in training when they were answered, and `untested`
    have no answer."""

    cards: dict[str, Card]
    confusions: Sequence[Confusion]
    untrained: Sequence[str]
    untested: Sequence[str]

    @classmethod
    def of(cls, study: Study) -> Roster:
        answers: dict[str, list[Answer]] = defaultdict(list)
        mistakes: dict[tuple[str, str], list[Answer]] = defaultdict(list)
        for each in study.surest_first():
            answers[each.truth].append(each)
            if not each.right:
                mistakes[each.truth, each.named].append(each)
        confusions = [Confusion(*pair, own) for pair, own in mistakes.items()]
        confusions.sort(key=lambda each: (-len(each.answers), -each.trees))
        taken_for: dict[str, list[Confusion]] = defaultdict(list)
        taken_for_it: dict[str, list[Confusion]] = defaultdict(list)
        for confusion in confusions:
            taken_for[confusion.truth].append(confusion)
            taken_for_it[confusion.named].append(confusion)
        training = Counter(study.score.training_trees)
        cards = [
            Card(name, own, taken_for[name], taken_for_it[name], training[name] if training else None)
            for name, own in answers.items()
            if any(each.prediction.rank for each in own)
        ]
        cards.sort(key=lambda card: (card.top1, -card.trees, -len(card.answers), card.name))
        answered = answers.keys() | {str(photo.species) for photo in study.score.not_scored}
        untrained = answered - {card.name for card in cards}
        untested = study.trees.keys() - answered
        return cls({card.name: card for card in cards}, confusions, sorted(untrained), sorted(untested))

    def bands(self) -> dict[int, list[Card]]:
        """The species with 1, 2 to 3, 4 to 7, … training trees, by the least of each band."""
        bands: dict[int, list[Card]] = defaultdict(list)
        for card in self.cards.values():
            if card.training_trees:
                bands[_next_doubling(card.training_trees) // 2].append(card)
        return dict(sorted(bands.items()))

    def advice(self, study: Study) -> list[Advice]:
        """Where trees pay most: the species with the most to gain for each training tree that they have."""
        gains = {point.trees: point.gain for point in study.score.curve}

        def need(card: Card) -> float:
            # As if one more tree were right and one wrong, so that a single unlucky tree does not lead.
            error = ((1 - card.top1) * card.trees + 1) / (card.trees + 2)
            return error / (card.training_trees or 1)

        wanting = sorted((card for card in self.cards.values() if card.taken_for), key=need, reverse=True)
        aims = ((card, _next_doubling(card.training_trees or 1)) for card in wanting[:_MOST_ADVISED])
        return [Advice(card, aim, gains.get(aim)) for card, aim in aims]


def _next_doubling(trees: int) -> int:
    return 1 << trees.bit_length()


def _trees(answers: Sequence[Answer]) -> int:
    return len({each.prediction.group for each in answers})

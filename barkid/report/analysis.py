"""What the page and the figures show, worked out from an evaluation's predictions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.data.names import species_key
from barkid.data.records import Photo
from barkid.evaluation.comparing import Difference, difference
from barkid.evaluation.metrics import Metrics, Prediction, reliability
from barkid.evaluation.scores import Evaluation, Score

_WHOLE_MATRIX = 105  # what a desktop screen holds
_PART_OF_MATRIX = 60
_ALL_PAIRS = 4


@attrs.frozen(eq=False)
class Answer:
    """A prediction's first candidate, spelled as the data spells it."""

    prediction: Prediction
    truth: str
    named: str
    confidence: float

    @property
    def right(self) -> bool:
        return self.prediction.rank == 1


@attrs.frozen
class Tally:
    """A species' trees in all the data, its scored photos, and the share of their answers that were right."""

    trees: int
    photos: int
    top1: float


@attrs.frozen(eq=False)
class Side:
    """One of two confused species: how often it was taken for the other, and a photo (of that, if any)."""

    species: str
    mistaken: int
    photo: Photo | None


@attrs.frozen(eq=False)
class Matrix:
    """`counts[true, named]` among `species`, out of `among` in all. A last column may hold all the others."""

    species: Sequence[str]
    among: int
    counts: Array

    @property
    def columns(self) -> list[str]:
        return [*self.species, "any other"][: self.counts.shape[1]]

    @property
    def shares(self) -> Array:
        return self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1)


@attrs.frozen(eq=False)
class Study:
    """A score, with its place among the results (from 1) and a label that no other has."""

    number: int
    label: str
    score: Score
    answers: Sequence[Answer]
    trees: Mapping[str, int]

    @property
    def calibrated(self) -> bool:
        return self.score.per_photo.calibration_error is not None

    def reliability(self) -> tuple[Array, Array, Array]:
        confidences = np.array([each.confidence for each in self.answers])
        return reliability(confidences, np.array([each.right for each in self.answers]))

    def tallies(self) -> dict[str, Tally]:
        by_species: dict[str, list[Prediction]] = defaultdict(list)
        for each in self.answers:
            by_species[each.truth].append(each.prediction)
        return {
            species: Tally(
                trees=self.trees[species],
                photos=len({each.photo for each in mine}),
                top1=fmean(each.rank == 1 for each in mine),
            )
            for species, mine in by_species.items()
        }

    def notes(self) -> dict[str, int]:
        """What the answers remarked, and on how many photos."""
        said = ((note, each.photo) for each in self.score.predictions for note in each.result.notes)
        return Counter(note for note, _ in dict.fromkeys(said))

    def surest_mistakes(self) -> list[Answer]:
        """The most confident first; one a tree, as its photos tend to fail alike."""
        of_tree: dict[int, Answer] = {}
        for each in self._surest_first():
            if not each.right:
                of_tree.setdefault(each.prediction.group, each)
        return list(of_tree.values())

    def confused_pairs(self) -> list[tuple[Side, Side]]:
        """The most confused first, counting both directions."""
        counts = Counter((each.truth, each.named) for each in self.answers if not each.right)
        photos: dict[tuple[str, str | None], Photo] = {}
        for each in self._surest_first():
            photos.setdefault((each.truth, each.named), each.prediction.photo)
            photos.setdefault((each.truth, None), each.prediction.photo)

        def side(own: str, other: str) -> Side:
            photo = photos.get((own, other)) or photos.get((own, own)) or photos.get((own, None))
            return Side(own, counts[own, other], photo)

        pairs: dict[frozenset[str], tuple[Side, Side]] = {}
        for (truth, named), _ in counts.most_common():
            pairs.setdefault(frozenset((truth, named)), (side(truth, named), side(named, truth)))
        return sorted(pairs.values(), key=lambda pair: -pair[0].mistaken - pair[1].mistaken)

    def matrix(self) -> Matrix:
        """In alphabetical order, which keeps a genus together. Of too many species, the most confused."""
        everyone = sorted({name for each in self.answers for name in (each.truth, each.named)})
        shown = everyone
        if len(everyone) > _WHOLE_MATRIX:
            confused = (side.species for pair in self.confused_pairs() for side in pair)
            shown = list(dict.fromkeys([*confused, *everyone]))[:_PART_OF_MATRIX]
        place = {name: at for at, name in enumerate(sorted(shown, key=str.casefold))}
        counts = np.zeros((len(place), len(place) + (len(place) < len(everyone))), int)
        for each in self.answers:
            if each.truth in place:
                counts[place[each.truth], place.get(each.named, -1)] += 1
        return Matrix(list(place), len(everyone), counts)

    def _surest_first(self) -> list[Answer]:
        return sorted(self.answers, key=lambda each: -each.confidence)


@attrs.frozen(eq=False)
class Comparison:
    first: Study
    second: Study
    difference: Difference | None


def studies_of(evaluation: Evaluation) -> list[Study]:
    names = Counter(score.name for score in evaluation.results)
    studies = []
    for number, score in enumerate(evaluation.results, 1):
        label = f"{score.name} ({number})" if names[score.name] > 1 else score.name
        studies.append(Study(number, label, score, _answers(score), evaluation.trees))
    return studies


def _answers(score: Score) -> list[Answer]:
    firsts = [each.result.candidates[0] for each in score.predictions]
    # A saved model may spell a species otherwise than the data does.
    of_key = {species_key(name): name for name in {str(each.photo.species) for each in score.predictions}}
    spelled = {name: of_key.get(species_key(name), name) for name in {first.species for first in firsts}}
    return [
        Answer(each, str(each.photo.species), spelled[first.species], first.confidence)
        for each, first in zip(score.predictions, firsts, strict=True)
    ]


def best_first(studies: Sequence[Study]) -> list[Study]:
    return sorted(studies, key=lambda study: -study.score.per_photo.top1)


def comparisons(studies: Sequence[Study], seed: int) -> list[Comparison]:
    """Every two, the better first; or, of many, the best against each of the rest."""
    pairs = list(combinations(best_first(studies), 2))
    return [
        Comparison(first, second, difference(first.score.predictions, second.score.predictions, seed))
        for first, second in (pairs if len(studies) <= _ALL_PAIRS else pairs[: len(studies) - 1])
    ]


def levels(score: Score) -> Mapping[str, Metrics]:
    """The figures per photo; per photo of each organ, where there are several; and per tree."""
    found = {"photo": score.per_photo}
    if len(score.per_organ) > 1:
        found |= {f"{organ} photo": metrics for organ, metrics in score.per_organ.items()}
    return found | ({"tree": score.per_tree} if score.per_tree else {})


def useful_ranks(studies: Sequence[Study]) -> range:
    """From 1 to 10, or to the number of species if that is less."""
    longest = max(len(each.result.candidates) for study in studies for each in study.score.predictions)
    return range(1, longest + 1)


def photo_files(evaluation: Evaluation) -> Iterator[Path]:
    """The scored photos, which no output may overwrite."""
    sources = (each.photo.source for score in evaluation.results for each in score.predictions)
    return (source for source in sources if isinstance(source, Path))

"""What the page and the figures show, worked out from an evaluation's predictions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.data.records import Photo
from barkid.evaluation.metrics import Prediction, reliability
from barkid.evaluation.scores import Evaluation, Score

_WHOLE_MATRIX = 105
_PART_OF_MATRIX = 60
_PRINTED_MATRIX = 36  # what A4 or Letter holds in 7-point type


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
        for each in self.surest_first():
            if not each.right:
                of_tree.setdefault(each.prediction.group, each)
        return list(of_tree.values())

    def confused_pairs(self) -> list[tuple[Side, Side]]:
        """The most confused first, counting both directions."""
        counts = Counter((each.truth, each.named) for each in self.answers if not each.right)
        photos: dict[tuple[str, str | None], Photo] = {}
        for each in self.surest_first():
            photos.setdefault((each.truth, each.named), each.prediction.photo)
            photos.setdefault((each.truth, None), each.prediction.photo)

        def side(own: str, other: str) -> Side:
            photo = photos.get((own, other)) or photos.get((own, own)) or photos.get((own, None))
            return Side(own, counts[own, other], photo)

        pairs: dict[frozenset[str], tuple[Side, Side]] = {}
        for (truth, named), _ in counts.most_common():
            pairs.setdefault(frozenset((truth, named)), (side(truth, named), side(named, truth)))
        return sorted(pairs.values(), key=lambda pair: -pair[0].mistaken - pair[1].mistaken)

    def matrix(self, *, on_paper: bool = False) -> Matrix:
        """In alphabetical order, which keeps a genus together. Of too many species, the most confused."""
        everyone = sorted({name for each in self.answers for name in (each.truth, each.named)})
        shown = everyone
        if len(everyone) > (_PRINTED_MATRIX if on_paper else _WHOLE_MATRIX):
            confused = (side.species for pair in self.confused_pairs() for side in pair)
            shown = list(dict.fromkeys([*confused, *everyone]))[
                : _PRINTED_MATRIX if on_paper else _PART_OF_MATRIX
            ]
        place = {name: at for at, name in enumerate(sorted(shown, key=str.casefold))}
        counts = np.zeros((len(place), len(place) + (len(place) < len(everyone))), int)
        for each in self.answers:
            if each.truth in place:
                counts[place[each.truth], place.get(each.named, -1)] += 1
        return Matrix(list(place), len(everyone), counts)

    def surest_first(self) -> list[Answer]:
        return sorted(self.answers, key=lambda each: -each.confidence)


def studies_of(evaluation: Evaluation) -> list[Study]:
    return [
        Study(number, label, score, _answers(score), evaluation.trees)
        for number, (label, score) in enumerate(zip(evaluation.labels, evaluation.results, strict=True), 1)
    ]


def _answers(score: Score) -> list[Answer]:
    label_of = {own: label for label, own in score.known_as.items()}
    answers = []
    for each in score.predictions:
        truth, first = str(each.photo.species), each.result.candidates[0]
        named = truth if each.rank == 1 else label_of.get(first.species, first.species)
        answers.append(Answer(each, truth, named, first.confidence))
    return answers


def best_first(studies: Sequence[Study]) -> list[Study]:
    return sorted(studies, key=lambda study: -study.score.per_photo.top1)


def useful_ranks(studies: Sequence[Study]) -> range:
    """From 1 to 10, or to the number of species if that is less."""
    longest = max(len(each.result.candidates) for study in studies for each in study.score.predictions)
    return range(1, longest + 1)


def photo_files(evaluation: Evaluation) -> Iterator[Path]:
    """The scored photos, which no output may overwrite."""
    sources = (each.photo.source for score in evaluation.results for each in score.predictions)
    return (source for source in sources if isinstance(source, Path))

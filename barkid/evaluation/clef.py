"""The score S of the ImageCLEF and PlantCLEF plant tasks, and their run files."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path, PurePath
from statistics import fmean
from typing import TYPE_CHECKING

import attrs

from barkid.data.listing import name_key
from barkid.data.names import species_key
from barkid.data.problems import some
from barkid.data.records import Photo
from barkid.errors import DataError
from barkid.files import StrPath
from barkid.pipeline.results import Result

if TYPE_CHECKING:
    from barkid.evaluation.metrics import Prediction

MAX_RUN_BYTES = 2**30
MAX_RANK = 100_000
ALL_TYPES = "all"

_LONGEST_LINE = 1000
_RANK_AND_SCORE = r"(?P<rank>[0-9]{1,9})(?:\s*;\s*|\s+)(?P<score>[^\s;]+);?"
_BY_PHOTO = re.compile(rf"(?P<query>[^;]+?\.[A-Za-z]{{3,4}}) (?P<label>.+) {_RANK_AND_SCORE}")
_BY_OBSERVATION = re.compile(rf"(?P<query>[^;]+?) ?; ?(?P<label>[^;]+?) ?; ?{_RANK_AND_SCORE}")


@attrs.frozen
class ClefScore:
    """S for one image type: the mean over authors, of the mean over their plants, of the mean over photos.

    With `first`, a photo scores 1 for a right first answer, as in 2011. With `inverse_rank`, it scores
    1/rank, as from 2013.
    """

    type: str
    photos: int
    first: float
    inverse_rank: float


@attrs.frozen
class ScoredRun:
    scores: tuple[ClefScore, ...]
    notes: tuple[str, ...]


@attrs.frozen
class RunLine:
    """One answer: a species for a photo's file name, or from 2015 a ClassId for an ObservationId."""

    query: str
    label: str
    rank: int
    score: float
    by_observation: bool = False

    def __str__(self) -> str:
        cells = (self.query, self.label, str(self.rank), f"{self.score:.6g}")
        return (";" if self.by_observation else " ").join(" ".join(cell.split()) for cell in cells)


def score_predictions(predictions: Iterable[Prediction]) -> tuple[ClefScore, ...]:
    """S for an evaluation's `predictions`: for each image type, and last for all together."""
    return score_ranks([(prediction.photo, prediction.rank) for prediction in predictions])


def score_ranks(ranked: Sequence[tuple[Photo, int | None]]) -> tuple[ClefScore, ...]:
    """S from the rank of each photo's true species, which is None if it was not listed."""
    spelled = {photo.type.casefold(): photo.type for photo, _ in ranked if photo.type}
    groups = {
        spelled[key]: [(photo, rank) for photo, rank in ranked if (photo.type or "").casefold() == key]
        for key in sorted(spelled)
    }
    return tuple(
        ClefScore(
            name,
            len(group),
            first=_mean_by_author((photo, float(rank == 1)) for photo, rank in group),
            inverse_rank=_mean_by_author((photo, 1 / rank if rank else 0) for photo, rank in group),
        )
        for name, group in (*groups.items(), (ALL_TYPES, ranked))
    )


def _mean_by_author(scored: Iterable[tuple[Photo, float]]) -> float:
    authors: dict[str | None, dict[object, list[float]]] = defaultdict(lambda: defaultdict(list))
    for photo, score in scored:
        authors[photo.author][(photo.species, photo.tree) if photo.tree else photo].append(score)
    return fmean(fmean(map(fmean, plants.values())) for plants in authors.values())


def score_run(photos: Sequence[Photo], run: StrPath) -> ScoredRun:
    """Score a run file on the `test` photos, or on all if there is no split. No answer scores 0."""
    photos = [photo for photo in photos if photo.split == "test"] or photos
    truths = {by_observation: _truths(photos, by_observation) for by_observation in (False, True)}
    key_of = lru_cache(2**16)(species_key)
    ranks: dict[Photo, int] = {}
    ranks_given: dict[str, int] = {}  # a bit for each
    strangers: dict[str, None] = {}
    for line in read_run(run):
        query = name_key(line.query)
        if not (labels := truths[line.by_observation].get(query)):
            strangers[line.query] = None
            continue
        if len(set(labels.values())) > 1:
            raise DataError(f"{run}: {line.query} could be any of {some([photo.name for photo in labels])}.")
        if ranks_given.get(query, 0) >> line.rank & 1:
            raise DataError(f"{run}: {line.query} has two answers at rank {line.rank}. Give it one.")
        ranks_given[query] = ranks_given.get(query, 0) | 1 << line.rank
        for photo, label in labels.items():
            if key_of(line.label) in label:
                ranks[photo] = min(line.rank, ranks.get(photo, MAX_RANK))
    if not ranks_given:
        raise DataError(f"{run} answers for none of the test photos, such as {photos[0].name}.")
    answered = {photo for each in truths.values() for query in ranks_given for photo in each.get(query, ())}
    notes = []
    if silent := [photo.name for photo in photos if photo not in answered]:
        notes.append(f"{run} has no answer for these photos, which score 0: {some(silent)}.")
    if strangers:
        notes.append(f"{run} also answers for what is not in the test set: {some(list(strangers))}.")
    return ScoredRun(score_ranks([(photo, ranks.get(photo)) for photo in photos]), tuple(notes))


def _truths(photos: Sequence[Photo], by_observation: bool) -> dict[str, dict[Photo, frozenset[str]]]:
    """For each name that a run may use, its photos, and the labels that are right for them."""
    truths: dict[str, dict[Photo, frozenset[str]]] = defaultdict(dict)
    for photo in photos:
        labels = filter(None, (photo.species, photo.extra.get("ClassId")))
        if query := _query(photo, by_observation):
            truths[name_key(query)][photo] = frozenset(map(species_key, labels))
    return truths


def _query(photo: Photo, by_observation: bool) -> str | None:
    return (photo.extra.get("ObservationId") or photo.tree) if by_observation else PurePath(photo.name).name


def read_run(path: StrPath) -> Iterator[RunLine]:
    """The lines of a run file, of either form, one at a time."""
    try:
        if Path(path).stat().st_size > MAX_RUN_BYTES:
            raise DataError(f"{path} is over {MAX_RUN_BYTES // 2**20} MB, the limit for a run file.")
        with Path(path).open(encoding="utf-8-sig") as file:
            for number, text in enumerate(iter(partial(file.readline, _LONGEST_LINE), ""), 1):
                if text.strip():
                    yield _parse(text, f"{path}, line {number}")
    except UnicodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as that.") from error
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error


def _parse(text: str, where: str) -> RunLine:
    spaced = " ".join(text.split())
    match = _BY_OBSERVATION.fullmatch(spaced) or _BY_PHOTO.fullmatch(spaced)
    try:
        score = float(match["score"].replace(",", ".")) if match else math.nan
    except ValueError:
        score = math.nan
    if not match or math.isnan(score) or len(text) == _LONGEST_LINE:
        raise DataError(
            f"{where}: expected 'photo.jpg Genus species rank score' or 'ObservationId;ClassId;rank;score', "
            f"not {spaced[:80]!r}."
        )
    if not 1 <= int(match["rank"]) <= MAX_RANK:
        raise DataError(f"{where}: the rank is {match['rank']}. Ranks run from 1 to {MAX_RANK:,}.")
    return RunLine(match["query"], match["label"], int(match["rank"]), score, match.re is _BY_OBSERVATION)


def run_lines(
    answers: Iterable[tuple[Photo, Result]], class_ids: Mapping[str, str] | None = None
) -> Iterator[str]:
    """A line for each candidate, without its newline, in the form of 2011 to 2013.

    With the `class_ids_of` the training photos, the form is that of 2015: give one answer for each tree, with
    any of its photos.
    """
    by_observation = class_ids is not None
    ids = {species_key(name): class_id for name, class_id in (class_ids or {}).items()}
    for photo, result in answers:
        if not (query := _query(photo, by_observation)):
            raise DataError(f"{photo.name} has no ObservationId or tree, which this form of run file needs.")
        for rank, candidate in enumerate(result.candidates, 1):
            label = ids.get(species_key(candidate.species)) if by_observation else candidate.species
            if label is None:
                raise DataError(f"{candidate.species} has no ClassId. Take the ids from the training data.")
            yield str(RunLine(query, label, rank, candidate.confidence, by_observation))


def class_ids_of(photos: Iterable[Photo]) -> dict[str, str]:
    """Each species' ClassId, as CLEF's XML files give it."""
    return {
        each.species: each.extra["ClassId"] for each in photos if each.species and "ClassId" in each.extra
    }

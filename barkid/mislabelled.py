"""The photos whose label a model doubts."""

from collections.abc import Iterator, Mapping, Sequence

import attrs

from barkid.data.records import Photo
from barkid.errors import DataError
from barkid.model import Model
from barkid.pipeline.results import Result
from barkid.runtime.context import RunContext
from barkid.taxa.matching import Matcher

_PHOTOS_AT_ONCE = 512


@attrs.frozen
class DoubtedLabel:
    """`confidence` is the model's in the label `species`. `reason` is why the photo is unknown, if it is."""

    photo: str
    species: str
    confidence: float
    suggested: str
    suggested_confidence: float
    reason: str | None


def doubted_labels(
    model: Model, photos: Sequence[Photo], context: RunContext
) -> tuple[tuple[DoubtedLabel, ...], tuple[str, ...]]:
    """The photos that the model names otherwise, least believed first; and the labels that it cannot judge."""
    matcher = Matcher(model.species, model.taxa)
    meant = {label: _species_of(label, matcher) for label in {str(photo.species) for photo in photos}}
    known = [photo for photo in photos if meant[str(photo.species)]]
    doubted = (_doubt(photo, result, meant) for photo, result in _answers(model, known, context))
    return (
        tuple(sorted(filter(None, doubted), key=lambda each: each.confidence)),
        tuple(sorted(label for label, species in meant.items() if not species)),
    )


def _species_of(label: str, matcher: Matcher) -> list[str]:
    try:
        return matcher.match(label)
    except DataError:  # a common name of several species
        return []


def _answers(model: Model, photos: Sequence[Photo], context: RunContext) -> Iterator[tuple[Photo, Result]]:
    for start in range(0, len(photos), _PHOTOS_AT_ONCE):
        batch = photos[start : start + _PHOTOS_AT_ONCE]
        for photo, prediction in zip(batch, model.predict(batch, context), strict=True):
            yield photo, model.aggregate([prediction], top_k=len(model.species))


def _doubt(photo: Photo, result: Result, meant: Mapping[str, Sequence[str]]) -> DoubtedLabel | None:
    label = str(photo.species)
    # A genus stands for all its species. There are none if the model knows the species by other organs only.
    own = [each for each in result.candidates if each.species in meant[label]]
    confidence = sum(each.confidence for each in own)
    if not own or confidence >= (best := result.candidates[0]).confidence:
        return None
    return DoubtedLabel(photo.name, label, confidence, best.species, best.confidence, result.reason)

"""An answer with its reasons."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from barkid.contracts.features import Image, Mask
from barkid.explanation.measuring import VOCABULARIES, TraitExtractor, organ_judged
from barkid.explanation.picture import marked, write_picture
from barkid.explanation.regions import LEAST_SUPPORT, Region, weigh_regions
from barkid.explanation.similar import Similar, jpeg, most_similar, thumbnails_name
from barkid.explanation.traits import Measures
from barkid.explanation.typical import differences, typical_name
from barkid.files import StrPath
from barkid.inputs import TreeInput, as_photos
from barkid.inspection import looked_at
from barkid.model import Model
from barkid.pipeline.framing import resize_mask
from barkid.pipeline.photo import LoadedPhoto
from barkid.pipeline.prediction import PhotoPrediction
from barkid.pipeline.results import Result
from barkid.runtime.context import RunContext


@attrs.frozen(eq=False, kw_only=True)
class Reasons:
    """What one photo adds to an answer. A photo that the model does not know has only its mask and a note.

    Attributes:
        photo: the photo's path or name.
        organ: as declared, or as the model told it.
        looked_at: the share of the photo that the model's descriptors saw.
        regions: how much each part of that spoke for the first candidate.
        words: the bark or leaf in words, by aspect. An aspect that is in doubt is absent.
        measures: the measurements behind the words.
        contrast: a sentence on what tells the first candidate from the second.
        similar: the most similar training photos, if the model keeps thumbnails.
        note: why there are no words, where there are none.
        picture: the photo with the mask and the regions marked, as an RGB array.
    """

    photo: str
    organ: str | None
    looked_at: float
    regions: tuple[Region, ...] = ()
    words: Mapping[str, str] = attrs.field(factory=dict)
    measures: Measures = attrs.field(factory=dict)
    contrast: str | None = None
    similar: tuple[Similar, ...] = ()
    note: str | None = None
    picture: Image = attrs.field(repr=False)

    @property
    def where(self) -> str:
        """The mask and the regions in words."""
        share = "the whole photo" if self.looked_at > 0.995 else f"{self.looked_at:.0%} of the photo"
        if not self.regions:
            return f"Looked at {share}."
        strongest = max(self.regions, key=lambda region: region.support)
        if strongest.support < LEAST_SUPPORT:
            return f"Looked at {share}. No one region matters much to the answer."
        left, top, right, bottom = strongest.box
        row = ("top", "", "bottom")[int(1.5 * (top + bottom))]
        column = ("left", "", "right")[int(1.5 * (left + right))]
        place = f"{row} {column}".strip() or "centre"
        return f"Looked at {share}. The region that speaks most for the answer is at the {place}."

    def lines(self) -> list[str]:
        """The reasons for people to read."""
        lines = [f"{aspect.capitalize()}: {word}" for aspect, word in self.words.items()]
        lines += filter(None, (self.note, self.contrast, self.where))
        if self.similar:
            lines.append(f"Most similar training photos: {', '.join(each.species for each in self.similar)}.")
        return lines

    def to_dict(self, *, pictures: bool = False) -> dict[str, Any]:
        def shown(content: bytes) -> dict[str, str]:
            return (
                {"picture": f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"}
                if pictures
                else {}
            )

        return {
            "photo": self.photo,
            "organ": self.organ,
            "looked_at": self.looked_at,
            "regions": [{"box": list(each.box), "support": each.support} for each in self.regions],
            "where": self.where,
            "words": dict(self.words),
            "measures": dict(self.measures),
            "contrast": self.contrast,
            "similar": [{"species": each.species, **shown(each.jpeg)} for each in self.similar],
            "note": self.note,
            **shown(jpeg(self.picture)),
        }


@attrs.frozen(eq=False)
class Explanation:
    """What `Model.identify` answers, and the reasons of each photo that could be read."""

    result: Result
    reasons: tuple[Reasons, ...]

    def to_dict(self, *, pictures: bool = False) -> dict[str, Any]:
        """The result's own dict with `reasons` added. With `pictures`, these hold JPEGs as data URLs."""
        return self.result.to_dict() | {"reasons": [each.to_dict(pictures=pictures) for each in self.reasons]}

    def save(self, path: StrPath) -> None:
        """Write it all as one PNG picture."""
        write_picture(self, path)


def explain(
    model: Model,
    photos: TreeInput,
    *,
    organs: str | Sequence[str | None] | None = None,
    species: Iterable[str] | None = None,
    top_k: int = 5,
) -> Explanation:
    """`Model.identify`, with reasons. It describes each photo up to 18 times over."""
    context, listed = (
        RunContext(model.recipe.registry),
        species if isinstance(species, str | None) else list(species),
    )
    loaded = [LoadedPhoto(photo, context) for photo in as_photos(photos, organs)]
    outcomes = model.try_predict(loaded)
    result = model.aggregate(outcomes, species=listed, top_k=top_k)
    pair = [each.species for each in model.aggregate(outcomes, species=listed, top_k=2).candidates]
    reasons = [
        _reasons(model, photo, outcome, pair)
        for photo, outcome in zip(loaded, outcomes, strict=True)
        if isinstance(outcome, PhotoPrediction)
    ]
    return Explanation(result, tuple(reasons))


def _reasons(model: Model, loaded: LoadedPhoto, predicted: PhotoPrediction, pair: Sequence[str]) -> Reasons:
    pixels, mask = _all_looked_at(model, loaded, predicted.key)
    known = not predicted.doubt and bool(pair)
    regions = weigh_regions(model, loaded, predicted, mask, pair[0]) if known else ()
    reasons = Reasons(
        photo=loaded.photo.name,
        organ=predicted.organ,
        looked_at=float(mask.mean()),
        regions=regions,
        note=predicted.doubt.reason if predicted.doubt else None,
        picture=marked(pixels, mask, regions),
    )
    if not known:
        return reasons
    if kept := model.extras.get(thumbnails_name(predicted.key)):
        reasons = attrs.evolve(reasons, similar=most_similar(model.organs[predicted.key], kept, loaded))
    organ = predicted.organ or organ_judged(model, predicted.key)
    if organ is None or organ not in VOCABULARIES:
        return attrs.evolve(reasons, note="Only bark and leaves are put into words.")
    if not (measures := TraitExtractor(model.recipe.registry).measure(loaded, organ)):
        return attrs.evolve(reasons, note=VOCABULARIES[organ].unmeasured)
    words = {aspect: word for aspect, word in VOCABULARIES[organ].words(measures) if word}
    return attrs.evolve(
        reasons,
        words=words,
        measures=measures,
        contrast=_contrast(model, organ, pair, measures) if len(pair) > 1 else None,
        note=None if words else f"No trait of the {organ} is clear enough to name.",
    )


def _all_looked_at(model: Model, loaded: LoadedPhoto, key: str) -> tuple[Image, Mask]:
    pixels = loaded.picture().pixels
    branches = (branch for branch in model.recipe.chains[key].features.values() if branch.classify)
    masks = [resize_mask(looked_at(loaded, branch)[1], (len(pixels), pixels.shape[1])) for branch in branches]
    return pixels, np.logical_or.reduce(masks)


def _contrast(model: Model, organ: str, pair: Sequence[str], measures: Measures) -> str:
    first, second = pair
    rows = model.species.index(first), model.species.index(second)
    found = differences(VOCABULARIES[organ].traits, model.extras.get(typical_name(organ), {}), rows, measures)
    if found is None:
        return f"Too few trees were measured in training to compare the {organ} of {first} and {second}."
    if not found:
        return f"No simple trait measured in this photo tells {first} from {second}."
    return f"Compared with {second}, {first} usually has {' and '.join(found)}, as in this photo."

"""An answer with its reasons."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from barkid.contracts.features import Image, Mask
from barkid.data.records import Photo
from barkid.errors import PhotoError
from barkid.explanation.measuring import VOCABULARIES, Ruler, organ_judged
from barkid.explanation.picture import marked, write_picture
from barkid.explanation.regions import LEAST_SUPPORT, Region, weigh_regions
from barkid.explanation.similar import Similar, jpeg, most_similar, thumbnails_name
from barkid.explanation.traits import Measures
from barkid.explanation.typical import differences, typical_name
from barkid.files import StrPath
from barkid.inspection import looked_at
from barkid.model import Model, TreeInput, as_photos
from barkid.pipeline.bench import Bench
from barkid.pipeline.deciding import decide
from barkid.pipeline.framing import resize_mask
from barkid.pipeline.observing import Evidence, Failure, observe
from barkid.pipeline.results import Result
from barkid.pipeline.shot import Shot
from barkid.pipeline.trained import Trained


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
    trained, bench = model.trained, Bench(registry=model.recipe.registry)
    allowed = model._allowed(species, top_k)
    seen = [_observe(trained, photo, bench) for photo in as_photos(photos, organs)]
    outcomes = [outcome for _, outcome in seen]
    result = decide(trained, outcomes, bench, max(top_k, 2), allowed)
    if result.status == "error":
        raise PhotoError(result.reason)
    pair = [candidate.species for candidate in result.candidates[:2]]
    reasons = [
        _reasons(trained, shot, each, pair, bench) for shot, each in seen if isinstance(each, Evidence)
    ]
    return Explanation(decide(trained, outcomes, bench, top_k, allowed), tuple(reasons))


def _observe(trained: Trained, photo: Photo, bench: Bench) -> tuple[Shot, Evidence | Failure]:
    shot = Shot(photo, bench)
    try:
        return shot, observe(trained, [shot], bench)[0]
    except PhotoError as error:
        return shot, Failure(photo, error)


def _reasons(trained: Trained, shot: Shot, evidence: Evidence, pair: Sequence[str], bench: Bench) -> Reasons:
    pixels, mask = _all_looked_at(trained, shot, evidence.key)
    known = not evidence.doubt and bool(pair)
    regions = weigh_regions(trained, shot, evidence, mask, pair[0], bench) if known else ()
    reasons = Reasons(
        photo=shot.photo.name,
        organ=evidence.organ,
        looked_at=float(mask.mean()),
        regions=regions,
        note=evidence.doubt,
        picture=marked(pixels, mask, regions),
    )
    if not known:
        return reasons
    if kept := trained.extras.get(thumbnails_name(evidence.key)):
        reasons = attrs.evolve(
            reasons, similar=most_similar(trained.experts[evidence.key], kept, shot, bench)
        )
    organ = evidence.organ or organ_judged(trained, evidence.key)
    if organ is None or organ not in VOCABULARIES:
        return attrs.evolve(reasons, note="Only bark and leaves are put into words.")
    if not (measures := Ruler(bench.registry).measure(shot, organ)):
        return attrs.evolve(reasons, note=VOCABULARIES[organ].unmeasured)
    words = {aspect: word for aspect, word in VOCABULARIES[organ].words(measures) if word}
    return attrs.evolve(
        reasons,
        words=words,
        measures=measures,
        contrast=_contrast(trained, organ, pair, measures) if len(pair) > 1 else None,
        note=None if words else f"No trait of the {organ} is clear enough to name.",
    )


def _all_looked_at(trained: Trained, shot: Shot, key: str) -> tuple[Image, Mask]:
    pixels = shot.picture().pixels
    branches = (branch for branch in trained.recipe.chains[key].features.values() if branch.classify)
    masks = [resize_mask(looked_at(shot, branch)[1], (len(pixels), pixels.shape[1])) for branch in branches]
    return pixels, np.logical_or.reduce(masks)


def _contrast(trained: Trained, organ: str, pair: Sequence[str], measures: Measures) -> str:
    first, second = pair
    rows = trained.species.index(first), trained.species.index(second)
    found = differences(
        VOCABULARIES[organ].traits, trained.extras.get(typical_name(organ), {}), rows, measures
    )
    if found is None:
        return f"Too few trees were measured in training to compare the {organ} of {first} and {second}."
    if not found:
        return f"No simple trait measured in this photo tells {first} from {second}."
    return f"Compared with {second}, {first} usually has {' and '.join(found)}, as in this photo."

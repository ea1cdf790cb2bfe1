"""An answer with its reasons."""

from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from barkid.contracts.features import Image, Mask
from barkid.explanation.evidence import Evidence, place_of
from barkid.explanation.measuring import VOCABULARIES, TraitExtractor, organ_judged
from barkid.explanation.occlusion import occlusion_evidence
from barkid.explanation.patches import patch_evidence
from barkid.explanation.picture import marked, write_picture
from barkid.explanation.reasons import Reasons, shown
from barkid.explanation.similar import most_similar, thumbnails_name
from barkid.explanation.traits import Measures
from barkid.explanation.typical import differences, typical_name
from barkid.files import StrPath
from barkid.inputs import TreeInput, as_photos
from barkid.inspection import looked_at
from barkid.model import Model
from barkid.pipeline.framing import resize_mask
from barkid.pipeline.photo import LoadedPhoto
from barkid.pipeline.prediction import PhotoPrediction
from barkid.pipeline.results import Candidate, Result
from barkid.runtime.context import RunContext

_LEAST_ANSWER = 0.3
"""Below this confidence the first candidate is a guess, and reasons for it would mislead."""
_LEAST_RIVAL = 0.05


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
        write_picture(self.result, self.reasons, path)


def explain(
    model: Model,
    photos: TreeInput,
    *,
    organs: str | Sequence[str | None] | None = None,
    species: Iterable[str] | None = None,
    top_k: int = 5,
    lang: str = "en",
) -> Explanation:
    """`Model.identify`, with reasons. A network sees each photo once more; other descriptors up to 17 times."""
    listed = species if isinstance(species, str | None) else list(species)
    context = RunContext(model.recipe.registry)
    loaded = [LoadedPhoto(photo, context) for photo in as_photos(photos, organs)]
    outcomes = model.try_predict(loaded)
    result = model.aggregate(outcomes, species=listed, top_k=top_k, lang=lang)
    best = model.aggregate(outcomes, species=listed, top_k=2, lang=lang).candidates
    if result.mixed or not best or best[0].confidence < _LEAST_ANSWER:
        best = ()
    contenders = [each for each in best if each.confidence >= _LEAST_RIVAL]
    reasons = [
        _reasons(model, photo, outcome, [] if outcome.doubt else contenders)
        for photo, outcome in zip(loaded, outcomes, strict=True)
        if isinstance(outcome, PhotoPrediction)
    ]
    return Explanation(result, tuple(reasons))


def _reasons(
    model: Model, loaded: LoadedPhoto, predicted: PhotoPrediction, contenders: Sequence[Candidate]
) -> Reasons:
    """`contenders` are the answer and any real rival."""
    organ_model, evidence = model.organs[predicted.key], Evidence()
    pixels, mask = _all_looked_at(model, loaded, predicted.key)
    if contenders and contenders[0].species in organ_model.species:
        label = organ_model.species.index(contenders[0].species)
        evidence = patch_evidence(organ_model, loaded, mask, label) or occlusion_evidence(
            organ_model, loaded, mask, label, predicted.logs
        )
    reasons = Reasons(
        photo=loaded.photo.name,
        organ=predicted.organ,
        looked_at=float(mask.mean()),
        regions=evidence.regions,
        where=_where(mask, evidence.area, contenders),
        note=predicted.doubt.reason if predicted.doubt else None,
        picture=marked(pixels, mask, evidence.area),
    )
    if predicted.doubt:
        return reasons
    if kept := model.extras.get(thumbnails_name(predicted.key)):
        reasons = attrs.evolve(reasons, similar=most_similar(organ_model, kept, loaded))
    organ = predicted.organ or organ_judged(model, predicted.key) or ""
    if organ not in VOCABULARIES:
        return reasons
    if not (measures := TraitExtractor(model.recipe.registry).measure(loaded, organ)):
        return reasons
    return attrs.evolve(
        reasons,
        words={aspect: word for aspect, word in VOCABULARIES[organ].words(measures) if word},
        measures=measures,
        contrast=_contrast(model, organ, measures, *contenders) if len(contenders) > 1 else None,
    )


def _all_looked_at(model: Model, loaded: LoadedPhoto, key: str) -> tuple[Image, Mask]:
    pixels = loaded.picture().pixels
    branches = (branch for branch in model.recipe.chains[key].features.values() if branch.classify)
    masks = [resize_mask(looked_at(loaded, branch)[1], (len(pixels), pixels.shape[1])) for branch in branches]
    return pixels, np.logical_or.reduce(masks)


def _where(mask: Mask, area: Mask | None, contenders: Sequence[Candidate]) -> str:
    sentences = []
    if area is not None:
        sentences.append(
            f"What speaks most for {shown(contenders[0])} is at the {place_of(area)}: "
            "the picture outlines it in yellow."
        )
    if mask.mean() <= 0.995:
        sentences.append(f"The model looked at {mask.mean():.0%} of the photo, and the rest is dimmed.")
    return " ".join(sentences)


def _contrast(
    model: Model, organ: str, measures: Measures, first: Candidate, second: Candidate
) -> str | None:
    rows = model.species.index(first.species), model.species.index(second.species)
    found = differences(VOCABULARIES[organ].traits, model.extras.get(typical_name(organ), {}), rows, measures)
    if not found:
        return None
    return (
        f"Compared with {shown(second)}, {shown(first)} usually has {' and '.join(found)}, as in this photo."
    )

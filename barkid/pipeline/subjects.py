"""Tell what a photo is of: an organ of a tree, or something that no tree can be named by.

Distance from the training photos would not serve, as another camera is as distant as another subject.
"""

from collections.abc import Collection, Mapping, Sequence

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.data.records import Photo
from barkid.pipeline.organ import OrganModel
from barkid.pipeline.photo import LoadedPhoto
from barkid.pipeline.prediction import Doubt, Subject
from barkid.pipeline.wording import photo_of
from barkid.runtime.context import RunContext

CLOSE_UPS = ("bark", "leaf", "flower", "fruit")
NOT_A_PLANT, GARDEN_FLOWER, WHOLE_TREE = "other", "garden-flower", "entire"

CLEARLY = 0.5
_WHAT_IS_WRONG = {
    NOT_A_PLANT: ("not_a_plant", "This is not a plant."),
    GARDEN_FLOWER: ("garden_flower", "This is a garden or wild flower, not a tree."),
    WHOLE_TREE: ("too_far", "This is a whole tree, from too far away."),
}


@attrs.frozen
class Limits:
    """Probabilities that a photo must reach.

    `accepted` is for all the accepted subjects together, and `plant` for those with any other close-up. An organ
    that was declared gives way below `declared`. At 0 the subjects are not sure enough to tell organs by.
    """

    accepted: float
    plant: float = 0.0
    declared: float = 0.0


@attrs.frozen(eq=False)
class SubjectModel:
    """`model` has subjects for its species, and photos of the `accepted` ones get a name."""

    model: OrganModel
    accepted: tuple[str, ...] = attrs.field()
    limits: Limits

    @accepted.validator
    def _are_subjects(self, _: object, names: tuple[str, ...]) -> None:
        if not (names and set(names) < set(self.model.species)):
            raise ValueError(f"it must accept some of its subjects and not all, and accepts {names}")

    @property
    def tells_organs(self) -> bool:
        return self.limits.declared > 0

    def probabilities(self, photos: Sequence[Photo | LoadedPhoto], context: RunContext) -> Array:
        vectors = self.model.featurizer.transform(photos, context).vectors
        return np.exp(self.model.classifier.log_confidences(vectors))

    def totals(self, probabilities: Array) -> tuple[Array, Array]:
        """What each row has against the limits `accepted` and `plant`."""
        accepted = np.isin(self.model.species, self.accepted)
        return probabilities @ accepted, probabilities @ (accepted | np.isin(self.model.species, CLOSE_UPS))

    def judge(self, probabilities: Array, declared: str | None, organs: Collection[str]) -> Subject:
        """One photo, for a model of these `organs`."""
        of = dict(zip(self.model.species, probabilities.tolist(), strict=True))
        likeliest = (
            max(organs, key=lambda organ: of.get(organ, 0), default=None) if self.tells_organs else None
        )
        accepted, plant = self.totals(probabilities)
        if plant < self.limits.plant:
            return Subject(declared or likeliest, self.refusal(of, CLOSE_UPS))
        if accepted < self.limits.accepted:
            return Subject(declared or likeliest, self.refusal(of, ()))
        if declared and likeliest and self.overrules(declared, of, organs) and likeliest != declared:
            note = f"The photo was given as {declared}, but shows {photo_of([likeliest])}, and was taken so."
            return Subject(likeliest, notes=(note,))
        return Subject(declared or likeliest)

    def overrules(self, declared: str, of: Mapping[str, float], organs: Collection[str]) -> bool:
        """An organ that is no subject, as a branch is none, stands if the model has learned it."""
        return of[declared] < self.limits.declared if declared in of else declared not in organs

    def refusal(self, of: Mapping[str, float], ruled_out: Collection[str]) -> Doubt:
        others = {name: share for name, share in of.items() if name not in (*self.accepted, *ruled_out)}
        subject = max(others, key=others.__getitem__)
        return self.doubt(subject if others[subject] >= CLEARLY or ruled_out else None)

    def doubt(self, subject: str | None) -> Doubt:
        """For a photo of this subject, or of none that can be told."""
        wanted = photo_of([name for name in CLOSE_UPS if name in self.accepted] or self.accepted)
        if subject is None:
            code, problem = "novel", "The photo is unlike those that the model learned from."
        elif subject in _WHAT_IS_WRONG:
            code, problem = _WHAT_IS_WRONG[subject]
        else:
            code, problem = (
                "organ_lacked",
                f"This looks like {photo_of([subject])}, which the model has not learned.",
            )
        return Doubt(code, f"{problem} Photograph {wanted} from close by.")

"""What each photo says on its own."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.data.records import Photo
from barkid.errors import BarkidError, PhotoError
from barkid.pipeline.featurizer import Features
from barkid.pipeline.organ import OrganModel
from barkid.pipeline.routing import organ_of
from barkid.recipes.recipe import ANY_ORGAN


@attrs.frozen(eq=False, kw_only=True)
class PhotoPrediction:
    """One photo's log-confidences over the species of the organ model `key`, and the vector behind them.

    `doubt` is why the photo is unknown, if it is; `useless` that it cannot say anything about its tree.
    """

    photo: str
    tree: str | None
    organ: str | None
    key: str
    logs: Array
    vector: Array | None
    empty_mask: bool
    doubt: str | None
    useless: bool


@attrs.frozen(eq=False)
class Failure:
    """Stands for the prediction of a photo that could not be used."""

    photo: str
    tree: str | None
    organ: str | None
    error: BarkidError

    @classmethod
    def of(cls, photo: Photo, error: BarkidError) -> "Failure":
        name = f"{photo.name}: "
        message = str(error) if isinstance(error, PhotoError) else name + str(error).removeprefix(name)
        return cls(photo.name, photo.tree, photo.organ, type(error)(message, code=error.code))


def predictions(
    model: OrganModel,
    key: str,
    photos: Sequence[Photo],
    features: Features,
    known: Sequence[str],
    vectors: bool,
) -> Iterator[PhotoPrediction]:
    """`known` are the organs of the whole model. `vectors` are kept only where organs' features are joined."""
    logs, novel = model.predict(features)
    organ = next(iter(known), None) if key == ANY_ORGAN else organ_of(key)
    for row, photo in enumerate(photos):
        foreign = bool(known) and photo.organ not in (None, *known)
        doubt = None
        if features.blank[row]:
            doubt = "The photo is blank."
        elif foreign:
            doubt = f"The model knows {' and '.join(known)}, and this photo is of {photo.organ}."
        elif novel[row]:
            doubt = (
                f"The photo is unlike the {f'{organ} ' if organ else ''}photos that the model learned from."
            )
        yield PhotoPrediction(
            photo=photo.name,
            tree=photo.tree,
            organ=photo.organ or organ,
            key=key,
            logs=logs[row],
            vector=np.array(features.vectors[row]) if vectors else None,
            empty_mask=bool(features.empty_mask[row]),
            doubt=doubt,
            useless=foreign or bool(features.blank[row]),
        )

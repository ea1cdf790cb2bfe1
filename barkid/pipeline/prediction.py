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
from barkid.pipeline.wording import photo_of
from barkid.recipes.recipe import ANY_ORGAN

_EMPTY_MASK = "The mask came out empty, so the whole photo was used."


@attrs.frozen
class Doubt:
    """Why a photo is unknown: a code for programs, and for people what is wrong and what to do."""

    code: str
    reason: str
    votes: bool = False  # beside better photos of its tree


BLANK = Doubt("blank", "The photo is blank.")


def organ_lacked(organ: str | None, known: Sequence[str]) -> Doubt | None:
    if not known or organ in (None, *known):
        return None
    reason = f"The model knows {' and '.join(known)}, and this photo is of {organ}."
    return Doubt("organ_lacked", f"{reason} Photograph {photo_of(known)}.")


def novel_doubt(model: OrganModel, organ: str | None) -> Doubt:
    reason = f"The photo is unlike the {f'{organ} ' if organ else ''}photos that the model learned from."
    return Doubt("novel", reason, model.novel_photos_vote)


def organ_of_chain(key: str, known: Sequence[str]) -> str | None:
    return next(iter(known), None) if key == ANY_ORGAN else organ_of(key)


@attrs.frozen
class Subject:
    """What a photo is taken to be of, before any species is thought of."""

    organ: str | None
    doubt: Doubt | None = None
    notes: tuple[str, ...] = ()


@attrs.frozen(eq=False, kw_only=True)
class PhotoPrediction:
    """One photo's log-confidences over the species of the organ model `key`, and the vector behind them.

    `known` is the log-odds that its species is one of those.
    """

    photo: str
    tree: str | None
    organ: str | None
    key: str
    logs: Array
    known: float
    vector: Array | None
    doubt: Doubt | None
    notes: tuple[str, ...]


@attrs.frozen(eq=False)
class Failure:
    """Stands for the prediction of a photo that could not be used."""

    photo: str
    tree: str | None
    organ: str | None
    error: BarkidError

    @classmethod
    def of(cls, photo: Photo, error: BarkidError) -> Failure:
        name = f"{photo.name}: "
        message = str(error) if isinstance(error, PhotoError) else name + str(error).removeprefix(name)
        return cls(photo.name, photo.tree, photo.organ, type(error)(message, code=error.code))


def joined_error(failures: Sequence[Failure]) -> BarkidError:
    """One error that names every photo. A fault that is no photo's own decides its type."""
    errors = sorted((each.error for each in failures), key=lambda error: isinstance(error, PhotoError))
    code = errors[0].code if len({error.code for error in errors}) == 1 else None
    return type(errors[0])("\n".join(map(str, errors)), code=code)


def predictions(
    model: OrganModel,
    key: str,
    photos: Sequence[Photo],
    subjects: Sequence[Subject],
    features: Features,
    known: Sequence[str],
    vectors: bool,
) -> Iterator[PhotoPrediction]:
    """`known` are the organs of the whole model. `vectors` are kept only where organs' features are joined."""
    logs, log_odds, novel = model.predict(features)
    organ = organ_of_chain(key, known)
    for row, (photo, subject) in enumerate(zip(photos, subjects, strict=True)):
        doubt = subject.doubt
        if features.blank[row]:
            doubt = BLANK
        elif not doubt and (lacked := organ_lacked(subject.organ, known)):
            doubt = lacked
        elif novel[row]:
            doubt = novel_doubt(model, organ)
        yield PhotoPrediction(
            photo=photo.name,
            tree=photo.tree,
            organ=subject.organ or organ,
            key=key,
            logs=logs[row],
            known=float(log_odds[row]),
            vector=np.array(features.vectors[row]) if vectors else None,
            doubt=doubt,
            notes=(*subject.notes, *[_EMPTY_MASK] * bool(features.empty_mask[row])),
        )

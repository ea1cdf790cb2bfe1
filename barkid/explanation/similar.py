"""Small copies of training photos, and the search for those most like a photo."""

import hashlib
import io
from collections.abc import Sequence

import attrs
import numpy as np
from PIL import Image as Pil
from PIL import ImageOps

from barkid.contracts.features import Array, Image, State
from barkid.errors import ModelError
from barkid.pipeline.organ import OrganModel
from barkid.pipeline.photo import LoadedPhoto
from barkid.runtime.context import RunContext

SIDE = 96
SHOWN = 4
_SKETCH = 1024


@attrs.frozen(eq=False)
class Similar:
    """A training photo's species, and its thumbnail as a JPEG file."""

    species: str
    jpeg: bytes = attrs.field(repr=False)


def thumbnails_name(key: str) -> str:
    return f"thumbnails-{key}"


def jpeg(pixels: Image | Pil.Image, quality: int = 80) -> bytes:
    """The pixels alone, with no metadata."""
    Pil.fromarray(np.asarray(pixels)).save(file := io.BytesIO(), "JPEG", quality=quality, optimize=True)
    return file.getvalue()


def thumbnail(loaded: LoadedPhoto) -> bytes:
    return jpeg(ImageOps.contain(Pil.fromarray(loaded.picture().pixels), (SIDE, SIDE)), quality=70)


def sketch(organ_model: OrganModel, loaded: LoadedPhoto) -> Array:
    """The vector that the classifier sees, folded short with random signs, which nearly keeps its angles."""
    (vector,) = organ_model.featurizer.transform([loaded], RunContext(loaded.context.registry)).vectors
    if len(vector) <= _SKETCH:
        return vector
    # Unlike NumPy's generators, a hash gives the same signs in every version.
    signs = np.sign(np.frombuffer(hashlib.shake_128().digest(len(vector)), np.uint8) - np.float32(127.5))
    return np.pad(vector * signs, (0, -len(vector) % _SKETCH)).reshape(-1, _SKETCH).sum(axis=0)


def learn_thumbnails(labels: Sequence[int], sketches: Array, jpegs: Sequence[bytes]) -> State:
    centre = sketches.mean(axis=0)
    centred = sketches - centre
    peaks = np.maximum(np.abs(centred).max(axis=1, keepdims=True), 1e-12)
    return {
        "labels": np.array(labels, dtype=np.int32),
        "centre": centre,
        "directions": np.rint(127 * centred / peaks).astype(np.int8),
        "jpegs": np.frombuffer(b"".join(jpegs), np.uint8),
        "starts": np.cumsum([0, *map(len, jpegs)]),
    }


def most_similar(organ_model: OrganModel, kept: State, loaded: LoadedPhoto) -> tuple[Similar, ...]:
    query = sketch(organ_model, loaded)
    try:
        directions, starts = kept["directions"].astype(np.float32), kept["starts"]
        cosines = directions @ (query - kept["centre"]) / np.maximum(np.linalg.norm(directions, axis=1), 1)
        return tuple(
            Similar(
                organ_model.species[kept["labels"][at]], kept["jpegs"][starts[at] : starts[at + 1]].tobytes()
            )
            for at in np.argsort(-cosines, kind="stable")[:SHOWN]
        )
    except (LookupError, ValueError, TypeError) as error:
        raise ModelError("The model's thumbnails are damaged. Train it again.") from error

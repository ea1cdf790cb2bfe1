"""Write and read the zip. Reading runs no code, and takes memory in proportion to the file."""

import io
import json
import math
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

import numpy as np

from barkid.contracts.features import Array, State
from barkid.errors import ModelError

FORMAT = "barkid-model"
FORMAT_VERSION = 2

MAX_UNPACKED_BYTES = 8 * 2**30
MAX_MANIFEST_BYTES = 16 * 2**20
MAX_ARRAYS = 100_000
_MAX_INFLATION = 20
_MANIFEST = "manifest.json"


def write_container(file: BinaryIO, manifest: Mapping[str, Any], states: Mapping[str, State]) -> None:
    """Store each array as `<state>/<name>.npy`. The same content gives the same bytes."""
    arrays = {
        f"{path}/{quote(name, safe='')}.npy": array
        for path, state in states.items()
        for name, array in state.items()
    }
    if sum(array.nbytes for array in arrays.values()) > MAX_UNPACKED_BYTES:
        raise ModelError(
            f"The model is over {MAX_UNPACKED_BYTES >> 30} GB. Use the classifier 'ridge', or fewer features."
        )
    whole = {"format": FORMAT, "format_version": FORMAT_VERSION, **manifest, "arrays": list(arrays)}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(whole, indent=1, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=array.nbytes > 2**30) as member:
                np.lib.format.write_array(
                    member, np.array(array, order="C", copy=None), (1, 0), allow_pickle=False
                )


def read_container(file: BinaryIO, name: str) -> tuple[dict[str, Any], dict[str, dict[str, Array]]]:
    """The manifest, and the states by path."""
    starts_as_zip = file.read(4) == b"PK\x03\x04"
    size = file.seek(0, io.SEEK_END)
    if not starts_as_zip:
        raise ModelError(
            f"{name} is {'not a barkid model' if size else 'empty'}. Make a model with `barkid train`."
        )
    if not zipfile.is_zipfile(file):
        raise ModelError(f"{name} is cut short: its end is missing. Copy or download it again.")
    try:
        with zipfile.ZipFile(file) as archive:
            manifest = _manifest(archive, name, size)
            states: dict[str, dict[str, Array]] = {}
            for member in dict.fromkeys(manifest["arrays"]):
                path, _, array = member.removesuffix(".npy").rpartition("/")
                states.setdefault(path, {})[unquote(array)] = _array(_read(archive, member))
    except ModelError:
        raise
    except Exception as error:  # zipfile, zlib, json and NumPy each have their own ways to fail
        raise damaged(name, error) from error
    return manifest, states


def is_container(path: Path) -> bool:
    """Whether a file looks like a model, whatever its name."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return archive.namelist()[:1] == [_MANIFEST]
    return False


def damaged(name: str, error: Exception) -> ModelError:
    return ModelError(
        f"{name} is damaged ({type(error).__name__}: {error!s:.200}). Copy it again, or train it anew."
    )


def _manifest(archive: zipfile.ZipFile, name: str, size: int) -> dict[str, Any]:
    foreign = ModelError(f"{name} is a zip file, but not a barkid model. Make a model with `barkid train`.")
    if _MANIFEST not in archive.namelist():
        raise foreign
    unpacked = sum(member.file_size for member in archive.infolist())
    if (
        unpacked > min(MAX_UNPACKED_BYTES, MAX_MANIFEST_BYTES + _MAX_INFLATION * size)
        or archive.getinfo(_MANIFEST).file_size > MAX_MANIFEST_BYTES
        or len(archive.infolist()) > MAX_ARRAYS
    ):
        raise ModelError(
            f"{name} unpacks to {unpacked:,} bytes in {len(archive.infolist())} files, "
            "which is past the limit for a model of its size."
        )
    manifest = json.loads(_read(archive, _MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise foreign
    if manifest["format_version"] > FORMAT_VERSION:
        raise ModelError(
            f"{name} has format version {manifest['format_version']}, and this barkid reads up to "
            f"{FORMAT_VERSION}. It was saved by a newer barkid: upgrade."
        )
    return manifest


def _read(archive: zipfile.ZipFile, member: str) -> bytes:
    info = archive.getinfo(member)
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{member} is packed in a way whose memory cannot be bounded")
    with archive.open(info) as file:
        return file.read(info.file_size)  # with a length, zipfile inflates no further than was declared


def _array(content: bytes) -> Array:
    header = io.BytesIO(content)
    np.lib.format.read_magic(header)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(header)
    if (
        fortran_order
        or dtype.kind not in "biuf"
        or math.prod(shape) * dtype.itemsize != len(content) - header.tell()
    ):
        raise ValueError(f"an array of type {dtype} and shape {shape} is not what was stored")
    return np.frombuffer(content, dtype, offset=header.tell()).reshape(shape)

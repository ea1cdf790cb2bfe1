"""A whole model as one ONNX file: its inputs, its outputs, and the metadata that puts their numbers into words."""

import json
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import onnx

from barkid.contracts.tensors import Tensor
from barkid.data.records import ORGANS
from barkid.errors import PluginError
from barkid.explanation.measuring import organ_judged
from barkid.export.codes import NONE, Codes
from barkid.export.photo import Rows, photo_graph
from barkid.export.serializing import Port, serialized
from barkid.export.site import write_site
from barkid.export.tree import tree_graph
from barkid.files import StrPath, replacing
from barkid.model import Model

FORMAT = 1
"""Raise it when an input, an output or a key of the metadata changes its meaning."""


def export_onnx(model: Model, path: StrPath, *, defaults: bool = True) -> None:
    """Write one ONNX file that leads from a photo's pixels to the tree's answer.

    Without `defaults` every input must be given, which is how JavaScript's runtimes can give more than `image`.
    Raises `ModelError` if a component cannot be exported.
    """
    content = to_onnx(model, defaults=defaults)
    with replacing(path) as file:
        file.write(content)


def export_web(model: Model, folder: StrPath, *, runtime: StrPath | None = None, force: bool = False) -> int:
    """Write a static site that runs the model in a phone's browser, and give the bytes that a phone downloads.

    `runtime` is onnxruntime-web's tarball or folder; by default npm fetches it. `force` replaces edited files.
    """
    return write_site(to_onnx(model, defaults=False), Path(folder), runtime=runtime, force=force)


def to_onnx(model: Model, *, defaults: bool = True) -> bytes:
    species, lengths = len(model.species), Rows.lengths(model)
    row_length = sum(lengths.values())
    inputs = [
        Port("image", np.uint8, ("height", "width", 3)),
        Port("organ", np.int32, (), np.array(NONE, np.int32)),
        Port("earlier", np.float32, ("earlier_photos", row_length), np.zeros((0, row_length), np.float32)),
        Port("allowed", bool, (species,), np.ones(species, bool)),
    ]
    image, organ, earlier, allowed = (port.tensor for port in inputs)
    doubts, verdicts = Codes(), Codes()
    declared = organ.astype(np.float32).reshape(1, 1)
    declared = ((declared >= 0) & (declared < len(ORGANS))).where(declared, NONE)
    row, described = photo_graph(model, image, declared, doubts)
    has_photo = image.op("Size").astype(np.float32) > 0
    packed = has_photo.choose(Tensor.join([earlier, row.packed()], axis=0), earlier)
    rows = Rows(**packed.split(lengths))
    answer = tree_graph(model, rows, allowed, doubts, verdicts)

    photos, chains = ("photos",), len(model.organs)
    outputs = {
        Port("confidences", np.float32, (species,)): answer.confidences,
        Port("shortlist", bool, (species,)): answer.shortlist,
        Port("among", np.int32, ()): answer.among,
        Port("refusal", np.int32, ()): answer.refusal,
        Port("verdict", np.int32, ()): answer.verdict,
        Port("verdict_confidence", np.float32, ()): answer.verdict_confidence,
        Port("would_help", np.int32, ()): answer.would_help,
        Port("mixed", bool, ()): answer.mixed,
        Port("by_organ", np.float32, (chains, species)): answer.by_organ,
        Port("rows", np.float32, (*photos, row_length)): packed,
        Port("photo_organs", np.int32, photos): rows.organ,
        Port("photo_refusals", np.int32, photos): rows.doubt,
        Port("photo_used", bool, photos): answer.photo_used,
    }
    metadata = _metadata(model, doubts, verdicts) | {"row_length": row_length}
    content = serialized(
        inputs if defaults else [attrs.evolve(port, default=None) for port in inputs],
        {port: _shaped(tensor, port) for port, tensor in outputs.items()},
        {key: json.dumps(value) for key, value in metadata.items()},
        first=described,
    )
    _check(content)
    return content


def _check(content: bytes) -> None:
    try:
        onnx.checker.check_model(content, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        problem = str(error).strip().splitlines()[0]
        raise PluginError(
            f"A component's graph is not valid: {problem}. `barkid plugins check` tells which."
        ) from error


def _shaped(tensor: Tensor, port: Port) -> Tensor:
    return tensor.reshape(*(-1 if isinstance(each, str) else each for each in port.shape)).astype(port.dtype)


def _metadata(model: Model, doubts: Codes, verdicts: Codes) -> dict[str, Any]:
    taxa, names = model.taxa, dict.fromkeys(name for _, name in verdicts.items)
    return {
        "format": FORMAT,
        "recipe": model.recipe.name,
        "about": model.recipe.about,
        "calibrated": all(each.classifier.calibration.photos for each in model.organs.values()),
        "species": model.species,
        "organs": ORGANS,
        "learned_organs": list(filter(None, dict.fromkeys(organ_judged(model, key) for key in model.organs))),
        "chains": list(model.organs),
        "refusals": [{"code": doubt.code, "reason": doubt.reason} for doubt in doubts.items],
        "verdicts": [{"rank": rank, "name": name} for rank, name in verdicts.items],
        "families": {name: family for name in model.species if (family := taxa.family(name))},
        "languages": taxa.languages,
        "common_names": {
            lang: {name: common for name in names if (common := taxa.common_name(name, lang))}
            for lang in taxa.languages
        },
    }

"""Name a tree from its photos with an exported model. It needs only onnxruntime and Pillow.

python identify.py model.onnx PHOTO...
"""

import json
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

onnxruntime.set_default_logger_severity(3)  # or it warns of each input that has a default


def pixels_of(path):
    with Image.open(path) as photo:
        return np.asarray(ImageOps.exif_transpose(photo).convert("RGB"))


def identify(session, paths):
    """The outputs by name. Each photo is joined to the rows of those before it."""
    names, inputs = [output.name for output in session.get_outputs()], {}
    for path in paths:
        outputs = dict(zip(names, session.run(names, {**inputs, "image": pixels_of(path)}), strict=True))
        inputs = {"earlier": outputs["rows"]}
    return outputs


def main(model, *paths):
    session = onnxruntime.InferenceSession(model)
    metadata = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    answer = identify(session, paths)
    if answer["refusal"] >= 0:
        print(metadata["refusals"][answer["refusal"]]["reason"])
        return
    if answer["verdict"] >= 0:
        name = metadata["verdicts"][answer["verdict"]]["name"]
        print(metadata["common_names"]["en"].get(name, name))
    else:
        print("These may be two trees" if answer["mixed"] else "Not sure")
    for at in np.argsort(-answer["confidences"]):
        if answer["shortlist"][at]:
            print(f"{answer['confidences'][at]:.0%} {metadata['species'][at]}")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])

"""Run an exported file as a client would, with nothing of barkid's."""

import json
import os

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

NO_PHOTO = np.zeros((0, 0, 3), np.uint8)


def operators(graph):
    """Its nodes, and those of the graphs inside them."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from operators(attribute.g)


class Exported:
    def __init__(self, path):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self.session = onnxruntime.InferenceSession(path, options)
        self.metadata = {
            k: json.loads(v) for k, v in self.session.get_modelmeta().custom_metadata_map.items()
        }

    def run(self, image, **inputs):
        names = [output.name for output in self.session.get_outputs()]
        return dict(zip(names, self.session.run(None, {"image": image, **inputs}), strict=True))

    def tree(self, images, organs=None, species=None):
        inputs = {} if species is None else {"allowed": np.isin(self.metadata["species"], species)}
        for image, organ in zip(images, organs or [None] * len(images), strict=True):
            code = self.metadata["organs"].index(organ) if organ else -1
            outputs = self.run(image, organ=np.array(code, np.int32), **inputs)
            inputs["earlier"] = outputs["rows"]
        return outputs

    def item(self, key, code):
        return self.metadata[key][code] if code >= 0 else None

"""An exported file beside barkid, on the leaves of `field/`: its size, and how often their answers agree.

The file is given what Pillow decodes, through the program in examples/onnx. Accuracy is over the leaves of species
that the model knows. A model that learned from these photos is flattered by it, on both sides alike.

python benchmarks/export.py ../shared/data [-m MODEL] [--photos N]
"""

import argparse
import json
import runpy
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import barkid

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples/onnx/identify.py"))
LEAST_AGREEMENT, MOST_POINTS_APART, MOST_MEGABYTES = 92, 1.5, 110


def field_leaves(data, count=None):
    leaves = [each for each in barkid.read_data(data / "field/manifest.csv").photos if each.organ == "leaf"]
    return [leaves[at] for at in np.random.default_rng(0).permutation(len(leaves))[:count]]


def exported_answers(file, paths, workers):
    """Each photo's first species, and the name in its verdict."""
    onnxruntime = EXAMPLE["onnxruntime"]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    metadata = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    verdicts = [*(each["name"] for each in metadata["verdicts"]), None]
    with ThreadPoolExecutor(workers) as threads:
        answers = threads.map(lambda path: EXAMPLE["identify"](session, [path]), paths)
        return [
            (metadata["species"][each["confidences"].argmax()], verdicts[each["verdict"]]) for each in answers
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("-m", "--model", default="europe-trees")
    parser.add_argument("--photos", type=int, help="a random sample of so many")
    parser.add_argument("-j", "--workers", type=int, default=2)
    arguments = parser.parse_args()
    model = barkid.load(arguments.model)
    leaves = field_leaves(arguments.data, arguments.photos)
    paths, truth = [each.source for each in leaves], np.array([each.species for each in leaves])

    with tempfile.TemporaryDirectory() as folder:
        barkid.export_onnx(model, file := Path(folder, "model.onnx"))
        megabytes = file.stat().st_size / 1e6
        exported = np.array(exported_answers(file, paths, arguments.workers))
    results = model.identify_many(paths, workers=arguments.workers)
    own = np.array([(each.candidates[0].species, each.verdict and each.verdict.name) for each in results])

    first, verdict = 100 * (own == exported).mean(axis=0)
    known = np.isin(truth, model.species)
    of_barkid, of_file = (100 * (each[known, 0] == truth[known]).mean() for each in (own, exported))
    print(f"{arguments.model}: {megabytes:.1f} MB")
    print(f"Of {len(leaves)} leaves: the same first answer {first:.1f}%, the same verdict {verdict:.1f}%")
    print(f"Top-1 on the {known.sum()} of known species: barkid {of_barkid:.1f}%, the file {of_file:.1f}%")
    small = megabytes <= MOST_MEGABYTES or arguments.model != "europe-trees"
    if not (first >= LEAST_AGREEMENT and abs(of_barkid - of_file) <= MOST_POINTS_APART and small):
        sys.exit("A target is missed.")


if __name__ == "__main__":
    main()

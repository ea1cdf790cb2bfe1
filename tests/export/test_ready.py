"""The ready model, and what `train` makes by default, with their real network."""

import numpy as np
import onnx
import pytest
from PIL import Image

import barkid
from exported import Exported, operators


def ready(_photos):
    return barkid.load()


def trained_by_default(photos):
    one_each = {(each.species, each.organ): each for each in photos}
    rows = [
        one_each[name, organ] for name in ("Betula pendula", "Quercus robur") for organ in ("bark", "leaf")
    ]
    return barkid.train(barkid.DataSet(tuple(rows)), workers=1)


@pytest.mark.parametrize("make", [ready, trained_by_default])
def test_it_exports_with_one_pass_of_its_network(make, shared, weights, tmp_path):
    weights("tree-deep")
    model = make(barkid.read_data(shared / "field/manifest.csv").photos)
    barkid.export_onnx(model, path := tmp_path / "model.onnx")
    assert path.stat().st_size <= 110e6
    assert [node.op_type for node in operators(onnx.load(path).graph)].count("Conv") == 1

    file = Exported(path)
    for photo in min(shared.glob("barkvn/*/*")), min(shared.glob("not-plants/*.jpg")):
        outputs, result = file.run(np.asarray(Image.open(photo).convert("RGB"))), model.identify(photo)
        refusal, first = file.item("refusals", outputs["refusal"]), result.candidates[0]
        assert (refusal and refusal["code"]) == result.code
        if not refusal:
            assert file.item("organs", outputs["photo_organs"][0]) == result.organs[0]
            # 8-bit rounding moves the features by about 5%.
            found = outputs["confidences"][model.species.index(first.species)]
            assert found == pytest.approx(first.confidence, abs=0.15)

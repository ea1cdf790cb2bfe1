import pytest

import backbones
import barkid


@pytest.fixture(scope="package")
def backbone(tmp_path_factory):
    return backbones.save_dinov2(tmp_path_factory.mktemp("backbone"), registers=2)


@pytest.fixture(scope="package")
def tiny(backbone, drawn):
    """Trains a tiny DINOv2's recipe on drawn photos, with these overrides."""
    recipe = backbones.recipe(backbone, mean=[1, 2]) | {"classifier": "lda", "subjects": False}
    recipe["features"]["deep"]["encoders"] = ["standardize"]
    return lambda *overrides: barkid.train(drawn, recipe, overrides=overrides, workers=1)

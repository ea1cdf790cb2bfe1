import pytest

import barkid
from camera import LATIN, RECIPE, Camera


@pytest.fixture(scope="session")
def model_file(drawn, tmp_path_factory):
    """It knows four drawn textures by the names of real trees."""
    photos = [
        barkid.Photo(each.source, each.name, LATIN[each.species], each.tree, "bark")
        for each in barkid.read_data(drawn).photos
    ]
    barkid.train(photos, RECIPE, workers=1).save(path := tmp_path_factory.mktemp("model") / "toy.barkid")
    return path


@pytest.fixture
def camera(tmp_path):
    return Camera(tmp_path / "job" / "DCIM")


@pytest.fixture
def run(camera, model_file):
    """Surveys the camera's folder into a file beside it."""

    def survey(name="trees.xlsx", inputs=None, **options):
        output = camera.folder.parent / name
        return barkid.survey(
            inputs or camera.folder, output, model_file, workers=1, **{"lang": "en"} | options
        )

    return survey

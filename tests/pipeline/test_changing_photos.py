"""A photo that is overwritten or deleted after it was first read, as in a folder that is being synchronised."""

import numpy as np
import pytest
from PIL import Image

import barkid
import toys

CALLS = {
    "train": lambda data, **options: barkid.train(data, toys.recipe("toy-local"), **options).to_bytes(),
    "extract": lambda data, **options: barkid.extract(data, toys.recipe(), **options).features.tobytes(),
}


def overwrite(path):
    Image.fromarray(toys.picture((0, 0, 255))).save(path)


def delete(path):
    path.unlink(missing_ok=True)


@pytest.fixture
def folder(tmp_path):
    return toys.write_folder(tmp_path / "photos", toys.photos(toys.BARKS, trees=3))


def once_all_are_read(change, path):
    return lambda task, done, total: task == "Reading photos" and done == total and change(path)


def test_an_overwritten_photo_is_named_and_leaves_nothing_in_the_cache(folder, tmp_path):
    path, options = next(folder.rglob("*.png")), {"cache": tmp_path / "cache", "workers": 1}
    original, clean = path.read_bytes(), barkid.extract(folder, toys.recipe(), cache=False).features
    with pytest.raises(barkid.PhotoError, match=f"{path.name}: it changed"):
        barkid.extract(folder, toys.recipe(), progress=once_all_are_read(overwrite, path), **options)
    path.write_bytes(original)
    np.testing.assert_array_equal(barkid.extract(folder, toys.recipe(), **options).features, clean)


@pytest.mark.parametrize("change", [overwrite, delete])
@pytest.mark.parametrize("call", CALLS)
def test_with_skip_unreadable_the_result_is_that_without_the_photo(folder, call, change, caplog):
    path, options = next(folder.rglob("*.png")), {"cache": False, "workers": 2}
    with caplog.at_level("INFO", "barkid"):
        got = CALLS[call](folder, progress=once_all_are_read(change, path), skip_unreadable=True, **options)
    assert "1 of 18 photos cannot be read" in caplog.text
    delete(path)
    assert got == CALLS[call](folder, **options)

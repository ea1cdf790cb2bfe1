import io
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import barkid
import toys
from support import cli


def recipe(file="e.npz", **more):
    branch = {"descriptor": {"use": "precomputed", "file": str(file)}}
    return toys.recipe({"features": {"given": branch}, "classifier": "centroid"} | more)


@pytest.fixture
def extracted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toys.write_folder(Path("photos"), toys.photos(toys.BARKS, trees=4, spread=40))
    (made := barkid.extract("photos", toys.recipe())).save("e.npz")
    return made


def test_it_scores_as_the_recipe_that_made_the_file(extracted):
    first, second = barkid.evaluate("photos", [toys.recipe(), recipe()]).results
    assert 1 / 3 < first.per_photo.top1 < 1
    assert second.per_photo == first.per_photo


def test_it_is_fused_with_other_branches_and_their_views(extracted):
    fused = barkid.extract("photos", recipe(extends="toy", augment=["mirror"])).features
    np.testing.assert_allclose(fused[:, :3], fused[:, 3:], rtol=1e-5)


def test_the_commands_tune_it_and_refuse_to_save_it(extracted):
    given = "-r", "bark-tiny", "--set", "features.e.descriptor={use='precomputed', file='e.npz'}"
    tuned = cli("tune", "photos", *given, "--try", "features.e.encoders=[],[standardize]", "--format", "json")
    assert "standardize" in tuned.stdout
    assert "also an input" in cli("extract", "photos", *given, "-o", "e.npz", "--force", status=2).stderr
    assert "`evaluate` and `tune` only" in cli("train", "photos", *given, "-o", "m.barkid", status=2).stderr


@pytest.mark.parametrize(
    "spell",
    [
        lambda path: str(Path(path).absolute()),
        lambda path: path.removeprefix("photos/"),
        lambda path: f"../{path}".encode(),
        lambda path: "D:\\bark\\" + path.removeprefix("photos/").replace("/", "\\"),
    ],
)
def test_rows_are_found_in_any_order_however_the_paths_are_spelled(extracted, spell):
    np.savez_compressed(
        "e.npz", features=extracted.features[::-1], paths=list(map(spell, extracted.paths[::-1]))
    )
    shutil.copytree("photos", "copy")
    for folder in "photos", Path("copy").absolute():
        np.testing.assert_array_equal(
            barkid.extract(folder, recipe()).features, barkid.extract("photos", toys.recipe()).features
        )


def test_a_photo_never_gets_the_row_of_another_that_is_named_alike(extracted):
    toys.write_folder(Path("others"), toys.photos(toys.BARKS, trees=4, seed=1))
    with pytest.raises(barkid.DataError, match=r"no vector for others.Acer rubrum"):
        barkid.extract("others", recipe())
    np.savez(
        "e.npz", features=extracted.features, paths=[path.removeprefix("photos") for path in extracted.paths]
    )
    with pytest.raises(barkid.DataError, match="no vector for"):
        barkid.extract(["photos", "others"], recipe())


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"features": [[1.0]], "paths": np.array(["a"], object)}, r"pickled.*dtype=str"),
        ({"feature": [[1.0]], "paths": ["a"]}, "no array 'features'. Did you mean 'feature'"),
        ({"features": [[1.0]], "paths": [7]}, "'paths' must be a list of text"),
        ({"features": [[1.0, 2.0]], "paths": ["a", "b"]}, r"shape \(2, length\)"),
        ({"features": [[1.0], [1e300]], "paths": ["a", "b"]}, "vector of b is not finite"),
        ({"features": [[1.0], [2.0]], "paths": ["a", "./a"]}, "different vectors for ./a"),
    ],
)
def test_a_wrong_file_is_refused_before_any_photo_is_read(tmp_path, arrays, message):
    np.savez(tmp_path / "e.npz", **arrays)
    with pytest.raises(barkid.DataError, match=message):
        recipe(tmp_path / "e.npz").pinned()


def test_a_huge_or_cut_file_is_refused(tmp_path):
    np.savez(file := tmp_path / "e.npz", paths=["a"])
    header = {"descr": "<f4", "fortran_order": False, "shape": (1, 2**40)}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("features.npy", content.getvalue())
    with pytest.raises(barkid.DataError, match="past the limit of 2 GB"):
        recipe(file).pinned()
    file.write_bytes(file.read_bytes()[:-30])
    with pytest.raises(barkid.DataError, match=r"no sound \.npz"):
        recipe(file).pinned()

"""Files just past a limit are refused, in a process whose memory and CPU time are capped."""

import io
import sys
import zipfile

import numpy as np
import pytest

from barkid.downloading.darwin_core import MAX_TABLE_BYTES
from barkid.evaluation.clef import MAX_RANK
from barkid.modelfile.container import MAX_ARRAYS, MAX_MANIFEST_BYTES, MAX_UNPACKED_BYTES
from barkid.recipes.file_parameters import MAX_FILE_BYTES
from barkid.recipes.tables import MAX_RECIPE_BYTES
from barkid.taxa.user_names import MAX_NAMES
from barkid_plugins.descriptors._embeddings import MAX_ARRAY_BYTES, MAX_ROWS
from support import run_capped

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps need Linux")

PIN = (
    "barkid.load_recipe({'classifier': 'knn', "
    "'features': {'given': {'descriptor': {'use': 'precomputed', 'file': path}}}}).pinned()"
)


def refusal(call, path):
    code = f"""
        import sys, barkid
        path = sys.argv[1]
        try:
            {call}
        except barkid.BarkidError as error:
            print(error)
    """
    return run_capped(code, path, megabytes=1000, seconds=10)


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


def test_rows_of_names(tmp_path):
    (path := tmp_path / "names.csv").write_text("name,it\n" + "Quercus robur,farnia\n" * (MAX_NAMES + 1))
    assert "20,000 rows" in refusal("from barkid.taxa.user_names import read_names; read_names(path)", path)


def test_a_rank_in_a_run(tmp_path):
    (path := tmp_path / "run.txt").write_text(f"1.jpg Quercus robur {MAX_RANK + 1} 0.5\n")
    assert "to 100,000" in refusal("from barkid.evaluation.clef import read_run; list(read_run(path))", path)


@pytest.mark.parametrize("past", ["4 GB", "1,000,000 rows", "1,048,576 characters"])
def test_a_table_of_an_archive(tmp_path, past):
    table = '<{0} rowType="http://a.test/{1}"><files><location>table.txt</location></files></{0}>'
    tables = table.format("core", "Occurrence") + table.format("extension", "Multimedia")
    (folder := tmp_path / "export").mkdir()
    (folder / "meta.xml").write_text(f"<archive>{tables}</archive>")
    sparse(folder / "table.txt", MAX_TABLE_BYTES + 1 if "GB" in past else 2**20 + 1)
    if "rows" in past:
        (folder / "table.txt").write_text("1\n" * 1_000_001)
    assert f"over {past}" in refusal("barkid.download(path, path + '-photos')", folder)


def test_a_recipe(tmp_path):
    (path := tmp_path / "mine.toml").write_text("#" * (MAX_RECIPE_BYTES + 1))
    assert "is over" in refusal("barkid.load_recipe(path)", path)


def test_a_file_that_a_parameter_names(tmp_path):
    assert "over 4 GB" in refusal(PIN, sparse(tmp_path / "e.npz", MAX_FILE_BYTES + 1))


@pytest.mark.parametrize("shape", [(MAX_ROWS + 1, 1), (1, MAX_ARRAY_BYTES // 4 + 1)])
def test_embeddings(tmp_path, shape):
    np.savez(path := tmp_path / "e.npz", paths=["a"])
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("features.npy", content.getvalue())
    assert "past the limit of 2 GB and 500,000 rows" in refusal(PIN, path)


@pytest.mark.parametrize(("manifest", "arrays"), [(MAX_MANIFEST_BYTES + 1, 1), (2, MAX_ARRAYS + 1)])
def test_a_models_manifest_and_count_of_arrays(tmp_path, manifest, arrays):
    with zipfile.ZipFile(path := tmp_path / "m.barkid", "w") as archive:
        archive.writestr("manifest.json", "{}".ljust(manifest))
        archive.writestr("a.npy", "")
        archive.filelist += archive.filelist[1:] * (arrays - 1)  # only the index is read
    assert "past the limit" in refusal("barkid.load(path)", path)


def test_a_models_unpacked_size(tmp_path):
    with (path := tmp_path / "m.barkid").open("wb") as file:
        file.write(b"PK\3\4")
        file.seek(MAX_UNPACKED_BYTES // 10)  # so large a file that the limit on inflation is not the one met
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("manifest.json", "{}")
            archive.writestr("a.npy", "")
            archive.getinfo("a.npy").file_size = MAX_UNPACKED_BYTES - 1
    assert "past the limit" in refusal("barkid.load(path)", path)


@pytest.mark.parametrize(
    ("classifier", "limit"), [("{use='svm'}", 15_000), ("{use='ridge', kernel='rbf'}", 20_000)]
)
def test_rows_of_a_quadratic_classifier_before_any_photo_is_read(tmp_path, classifier, limit):
    with zipfile.ZipFile(path := tmp_path / "photos.zip", "w") as archive:
        for number in range(limit + 1):
            archive.writestr(f"Quercus {('ilex', 'robur')[number % 2]}/{number}.jpg", "unreadable")
    call = f"barkid.train(path, 'lcolbp', overrides=[{f'classifier={classifier}'!r}])"
    assert f"{limit + 1:,}" in refusal(call, path)


def test_candidates_to_tune(drawn):
    assert "at most 500" in refusal("barkid.tune(path, 'bark-tiny', {'size': [*range(100, 601)]})", drawn)

import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import barkid
import toys
from support import run_capped
from toys import BARKS

PHOTO = toys.picture(BARKS["Acer rubrum"], seed=7)


@pytest.fixture(scope="module")
def model():
    return barkid.train(toys.data(toys.photos(BARKS)), toys.recipe("toy-local"), cache=False)


def load(content):
    return barkid.load(content, registry=toys.REGISTRY)


def rewritten(model, change=lambda manifest: None, **members):
    with (
        zipfile.ZipFile(io.BytesIO(model.to_bytes())) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        change(manifest := json.loads(old.read("manifest.json")))
        new.writestr("manifest.json", json.dumps(manifest))
        for name in old.namelist()[1:]:
            new.writestr(name, members.get(name.rpartition("/")[2].removesuffix(".npy"), old.read(name)))
    return file.getvalue()


def test_a_saved_model_gives_the_same_answers_and_saves_the_same_again(model, tmp_path):
    model.save(tmp_path / "m.barkid")
    for loaded in load(tmp_path / "m.barkid"), load((tmp_path / "m.barkid").read_bytes()):
        assert loaded.identify(PHOTO) == model.identify(PHOTO)
        assert loaded.to_bytes() == model.to_bytes()


def test_the_file_is_a_manifest_and_plain_arrays_with_no_local_path(tmp_path):
    folder = toys.write_folder(tmp_path / "private-folder", toys.photos(BARKS))
    (recipe := tmp_path / "private-folder" / "mine.toml").write_text('extends = "toy"')
    content = barkid.train(folder, toys.recipe(recipe)).to_bytes()
    assert b"private-folder" not in content
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        manifest = json.loads(archive["manifest.json"])
        assert archive["experts/any/classifier/centres"].shape == (3, 3)
    assert (manifest["format_version"], manifest["species"]) == (2, list(BARKS))
    assert manifest["recipe"]["features"]["colour"]["descriptor"] == {"use": "mean-colour", "scale": 1.0}
    assert manifest["experts"]["any"]["calibration"]["accuracy"] == 1


def foreign_zip(_model):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("manifest.json", "{}")
    return file.getvalue()


def pickled(model):
    np.save(file := io.BytesIO(), np.array([print], dtype=object), allow_pickle=True)
    return rewritten(model, centres=file.getvalue())


def flipped(model):
    content = bytearray(model.to_bytes())
    content[content.index(b"\x93NUMPY") + 130] ^= 1
    return bytes(content)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda model: b"", "empty"),
        (lambda model: b"\xff\xd8\xff a photo", "not a barkid model"),
        (foreign_zip, "not a barkid model"),
        (lambda model: model.to_bytes()[:-40], "cut short"),
        (flipped, "damaged"),
        (pickled, "damaged"),
        (lambda model: rewritten(model, lambda m: m.update(format_version=3)), "newer barkid"),
        (
            lambda model: rewritten(model, lambda m: m["components"][0].update(version=2)),
            "'pixels' at version 2",
        ),
    ],
)
def test_a_file_that_cannot_serve_says_why(model, spoil, message):
    with pytest.raises(barkid.ModelError, match=message):
        load(spoil(model))


def test_a_missing_plugin_is_named_with_what_to_install(model):
    with pytest.raises(barkid.ModelError, match=r"descriptor 'pixels'.*Install the package toys"):
        barkid.load(model.to_bytes())


def answers_or_refuses(content):
    try:
        return load(content).identify(PHOTO).status
    except barkid.BarkidError:
        return "refused"


@given(st.floats(0, 1), st.binary(min_size=1, max_size=4))
def test_any_damage_gives_an_answer_or_a_barkid_error(model, place, junk):
    content = model.to_bytes()
    at = int(place * len(content))
    assert answers_or_refuses(content[:at] + junk + content[at + len(junk) :]) in ("ok", "refused")


@settings(max_examples=300)
@given(st.data(), st.sampled_from([None, -1, 0, 1e308, "", "x", [], ["x"], ["x", "y"], {}, {"x": 1}, True]))
def test_any_manifest_gives_an_answer_or_a_barkid_error(model, data, junk):
    def change(node):
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 4)):
            change(node[key])
        else:
            node[key] = junk

    assert answers_or_refuses(rewritten(model, change)) in ("ok", "unknown", "refused")


def test_a_file_that_would_take_too_much_memory_is_refused_under_a_cap(model, tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    (tmp_path / "boast").write_bytes(rewritten(model, centres=header.getvalue()))
    with zipfile.ZipFile(tmp_path / "bomb", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", "{}")
        archive.writestr("zeros.npy", bytes(40 * 2**20))
    code = """
        import sys, barkid
        for path in sys.argv[1:]:
            try:
                barkid.load(path)
            except barkid.ModelError as error:
                print(error)
    """
    boast, bomb = run_capped(code, tmp_path / "boast", tmp_path / "bomb").splitlines()
    assert "damaged" in boast
    assert "past the limit" in bomb

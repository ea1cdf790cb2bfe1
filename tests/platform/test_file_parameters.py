"""A plugin that reads a file, and does nothing about it, is never run or cached with other content."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import barkid
import toys
from barkid.recipes.file_parameters import pin
from barkid.runtime import transport
from barkid.runtime.context import RunContext
from barkid.testing import assert_contract
from support import cli

PLUGIN = """
from pathlib import Path

import attrs
import numpy as np

import barkid


@attrs.frozen(kw_only=True)
class Net(barkid.Descriptor):
    weights: {type}
    pooling: str = "mean"

    def describe(self, image, mask):
        assert isinstance(self.weights, {type}) and self.pooling == "mean"
        return image[mask].sum(axis=0) / max(mask.sum(), 1) @ np.fromfile(self.weights).reshape(3, 3)
"""
DATA = toys.data(toys.photos(toys.BARKS, trees=3))
PHOTO = toys.picture(toys.BARKS["Acer rubrum"])


class Author:
    def __init__(self, hint):
        Path("net.py").write_text(PLUGIN.format(type=hint))
        Path("mean").write_text("a file that is named as a parameter's value is")
        self.write(1)
        self.registry = toys.registry()
        barkid.register_file("net.py", registry=self.registry)

    def write(self, factor):
        (factor * np.eye(3)).tofile("net.onnx")

    def recipe(self, path="net.onnx", wrapped=False):
        descriptor = {"use": "net", "weights": str(path)}
        descriptor = {"use": "pyramid", "descriptor": descriptor} if wrapped else descriptor
        table = {"extends": "toy", "features": {"colour": {"descriptor": descriptor}}}
        return barkid.load_recipe(table, registry=self.registry)

    def train(self, *arguments):
        return barkid.train(DATA, self.recipe(*arguments), cache=False)

    def answer(self, model):
        return barkid.load(model, registry=self.registry).identify(PHOTO).candidates


@pytest.fixture(params=["str", "Path"])
def author(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Author(request.param)


@pytest.mark.parametrize("wrapped", [False, True])
def test_the_cache_follows_the_content(author, wrapped):
    before = barkid.extract(DATA, author.recipe(wrapped=wrapped), cache="cache").features
    author.write(2)
    after = barkid.extract(DATA, author.recipe(wrapped=wrapped), cache="cache").features
    np.testing.assert_allclose(after, 2 * before)


def test_a_model_refuses_other_content_and_finds_its_own_beside_it(author, monkeypatch):
    (trained := author.train()).save("m.barkid")
    expected = trained.identify(PHOTO).candidates
    author.write(0)
    with pytest.raises(barkid.ModelError, match=r"trained with another net\.onnx") as refusal:
        author.answer("m.barkid")
    assert refusal.value.code == "file_changed"
    for use in (lambda: trained.identify(PHOTO), lambda: trained.to_bytes(bundle=True)):
        with pytest.raises(barkid.PluginError, match=r"net\.onnx has changed"):
            use()

    author.write(1)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert author.answer("../m.barkid") == expected
    Path("../net.onnx").unlink()
    with pytest.raises(barkid.ModelError, match=r"needs the file net\.onnx.*--bundle"):
        author.answer("../m.barkid")


@pytest.mark.parametrize(("absolute", "wrapped"), [(False, False), (True, False), (False, True)])
def test_a_bundled_model_stands_alone_and_names_no_local_path(author, tmp_path, absolute, wrapped):
    trained = author.train(tmp_path / "net.onnx" if absolute else "net.onnx", wrapped)
    expected, saved = trained.identify(PHOTO).candidates, trained.to_bytes(bundle=not absolute)
    author.write(0)
    assert tmp_path.name.encode() not in saved
    assert author.answer(saved) == expected
    assert barkid.load(saved, registry=author.registry).to_bytes() == saved


def test_a_model_cannot_name_a_file_outside_its_folder(author):
    with (
        zipfile.ZipFile(io.BytesIO(author.train().to_bytes())) as old,
        zipfile.ZipFile(edited := io.BytesIO(), "w") as new,
    ):
        for member in old.namelist():
            new.writestr(member, old.read(member).replace(b'"net.onnx"', json.dumps("../net.onnx").encode()))
    with pytest.raises(barkid.ModelError, match=r"damaged.*outside its folder"):
        author.answer(edited.getvalue())


@pytest.mark.parametrize("remote", [False, True])
def test_a_worker_runs_on_the_content_that_was_pinned(author, remote):
    descriptor = author.recipe().pinned().chains["any"].features["colour"].descriptor
    parcel = transport.pack(RunContext(author.registry), author.registry, remote=remote)
    sent = transport.pack(descriptor, author.registry, remote=remote)
    there = pickle.loads(sent)
    assert pickle.loads(parcel).identity(there) == RunContext(author.registry).identity(descriptor)
    author.write(0)
    if remote:
        assert pickle.loads(sent).describe(PHOTO, np.ones(PHOTO.shape[:2], bool)).all()
    else:
        with pytest.raises(barkid.PluginError, match="has changed"):
            pickle.loads(sent)


def test_a_missing_file_is_told_before_any_photo_is_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(
        barkid.PluginError, match=r"'weights' of the descriptor 'net' \(from net.py\) names nett"
    ):
        Author("Path").recipe("nett.onnx").pinned()


def test_it_keeps_the_contract_and_a_bare_word_names_no_file(author):
    descriptor = author.recipe().chains["any"].features["colour"].descriptor
    assert [file.path for file in pin(descriptor).pinned_files] == ["net.onnx"]
    assert_contract(descriptor, registry=author.registry)


def test_the_check_asks_for_a_parameter_with_no_default(author, monkeypatch):
    monkeypatch.setattr("barkid.recipes.registry.default_registry", lambda: author.registry)
    assert "weights: this key is needed" in cli("plugins", "check", "net", status=1).stdout
    assert cli("plugins", "check", "net", "--set", "weights=net.onnx").stdout.endswith(": ok\n")

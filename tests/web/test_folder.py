"""What `export --web` writes, and where it gets onnxruntime-web."""

import json
import shutil
import tarfile

import pytest
from PIL import Image

from support import cli


@pytest.fixture
def export(model_files, runtime):
    def run(folder, *options, model=0, source=runtime, status=0):
        given = ["--runtime", source] if source else []
        return cli("export", "-m", model_files[model], "--web", folder, *given, *options, status=status)

    return run


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_icons_are_as_the_manifest_says(site):
    for icon in json.loads((site / "manifest.json").read_text())["icons"]:
        assert "{}x{}".format(*Image.open(site / icon["src"]).size) == icon["sizes"]


def test_an_earlier_site_is_replaced_and_other_files_stay(export, site, tmp_path):
    export(folder := tmp_path / "site", model=1)
    (folder / "CNAME").write_text("trees.example")
    (folder / "pieces" / "mine.bin").write_text("mine")
    export(folder)
    assert {path.name for path in contents(folder).keys() - contents(site).keys()} == {"CNAME", "mine.bin"}
    assert contents(site).items() <= contents(folder).items()


def test_a_page_of_one_s_own_is_not_replaced(export, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    assert "--force" in export(tmp_path, status=2).stderr
    assert list(contents(tmp_path).values()) == [b"mine"]
    assert "Cannot make the folder" in export(tmp_path / "index.html", status=2).stderr
    export(tmp_path, "--force")
    assert "barkid" in (tmp_path / "index.html").read_text()


def test_the_runtime_may_be_a_tarball_and_must_be_the_pinned_one(export, runtime, site, tmp_path):
    with tarfile.open(tarball := tmp_path / "runtime.tgz", "w:gz", compresslevel=1) as archive:
        archive.add(runtime, "package/dist")
    export(tmp_path / "site", source=tarball)
    assert contents(tmp_path / "site") == contents(site)

    tarball.write_bytes(tarball.read_bytes()[:100_000])
    next(shutil.copytree(runtime, other := tmp_path / "other").glob("*.mjs")).write_text("alert(1)")
    for source, why in (tarball, "no whole tarball"), (other, "as it was published"), (site, "does not hold"):
        assert why in export(tmp_path / "refused", source=source, status=2).stderr
    assert not (tmp_path / "refused").exists()


def test_without_npm_the_message_says_what_to_do(export, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "npm pack onnxruntime-web@" in export(tmp_path / "site", source=None, status=2).stderr

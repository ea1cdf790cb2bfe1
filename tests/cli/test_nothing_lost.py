"""Whatever stops a run, the files that were there stay whole."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

import barkid
from support import ONE_THREAD, cli

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")

PLUGIN = """
import os, pathlib, resource, signal
import attrs, barkid

@attrs.frozen
class Fragile(barkid.Descriptor):
    def describe(self, image, mask):
        with open("calls", "a") as calls:
            calls.write(".")
            count = calls.tell()
        if count == 20 and os.environ.get("FATE") == "error":
            raise RuntimeError("the worker died")
        if count == 20 and os.environ.get("FATE", "").startswith("SIG"):
            os.kill(os.getpid(), getattr(signal, os.environ["FATE"]))
        return image.mean(axis=(0, 1))

    def export(self, bundle):  # runs while the model is being written
        if os.environ.get("FATE") == "kill while saving":
            os.kill(os.getpid(), signal.SIGKILL)
        if os.environ.get("FATE") == "full disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
        return self, {}
"""


def run(*arguments, cwd, **environment):
    environment = os.environ | ONE_THREAD | {"BARKID_CACHE": str(cwd / "cache")} | environment
    call = [sys.executable, "-m", "barkid", *map(str, arguments)]
    # A test runner in the background may have been started with Ctrl-C ignored.
    restore = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    return subprocess.run(
        call, cwd=cwd, env=environment, capture_output=True, text=True, preexec_fn=restore, check=False
    )


@pytest.mark.parametrize(
    ("fate", "status"),
    [
        ("SIGINT", 130),
        ("SIGTERM", 143),
        ("SIGKILL", -9),
        ("error", 2),
        ("kill while saving", -9),
        ("full disk", 2),
    ],
)
def test_a_stopped_training_keeps_the_old_model_and_its_cached_work(drawn, tmp_path, fate, status):
    (tmp_path / "fragile.py").write_text(PLUGIN)
    (tmp_path / "r.toml").write_text(
        'features.a.descriptor = "fragile"\nclassifier = "knn"\nunknown.refuse = 0'
    )
    (tmp_path / "m.barkid").write_text("the old model")
    train = "train", drawn, "--plugin", "fragile.py", "-r", "r.toml", "-o", "m.barkid", "--force", "-j", 2
    stopped = run(*train, cwd=tmp_path, FATE=fate)
    assert (stopped.returncode, "Traceback" in stopped.stderr) == (status, False)
    assert (tmp_path / "m.barkid").read_text() == "the old model"
    assert status == -9 or not list(tmp_path.glob(".*.part*"))

    assert run(*train, cwd=tmp_path).returncode == 0
    assert len((tmp_path / "calls").read_text()) <= 32 + 2  # only the photos then in hand are done twice


def test_an_output_that_cannot_be_written_fails_before_a_photo_is_read(drawn, tmp_path):
    shutil.copytree(drawn, tmp_path / "photos")
    next((tmp_path / "photos").rglob("*.jpg")).write_text("reading this would be another error")
    for output in tmp_path / "absent" / "m.barkid", tmp_path:
        assert "Cannot write" in cli("train", tmp_path / "photos", "-o", output, status=2).stderr


@pytest.fixture(scope="module")
def model(drawn, tmp_path_factory):
    barkid.train(drawn, "h30", overrides=["classifier=knn"]).save(
        path := tmp_path_factory.mktemp("model") / "m.barkid"
    )
    return path


def test_no_output_overwrites_an_input(drawn, model, tmp_path):
    photo = next(shutil.copytree(drawn, tmp_path / "photos").rglob("*.jpg"))
    (manifest := tmp_path / "m.csv").write_text(f"path,species\n{photo},a\n")
    (recipe := tmp_path / "r.toml").write_text('extends = "h30"')
    (child := tmp_path / "child.toml").write_text('extends = "r.toml"')
    (link := tmp_path / "link.csv").symlink_to(manifest)
    before = {path: path.read_bytes() for path in (photo, manifest, recipe, model)}
    for arguments in (
        ["train", tmp_path / "photos", "-o", photo],
        ["train", manifest, "-o", link],
        ["extract", tmp_path / "photos", "-r", recipe, "-o", recipe],
        ["tune", tmp_path / "photos", "-r", child, "--folds", 2, "-o", recipe],
        ["identify", "-m", model, manifest, "-o", manifest],
        ["identify", "-m", model, photo, "-o", model],
        ["identify", "-m", model, tmp_path / "photos", "-o", photo],
    ):
        cli(*arguments, "--force", status=2)
    assert {path: path.read_bytes() for path in before} == before


def test_identify_streams_and_ends_quietly_on_a_closed_pipe(drawn, model, tmp_path):
    (tmp_path / "many.csv").write_text("path\n" + f"{next(drawn.rglob('*.jpg'))}\n" * 5000)
    call = [
        sys.executable,
        "-m",
        "barkid",
        "identify",
        "-q",
        "-m",
        model,
        tmp_path / "many.csv",
        "--format",
        "jsonl",
    ]
    with subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b'{"photos"')
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_home_that_cannot_be_written_works(drawn, tmp_path):
    homeless = {"HOME": os.devnull, "XDG_CACHE_HOME": "", "BARKID_CACHE": ""}
    assert (
        run(
            "train", drawn, "-r", "h30", "--set", "classifier=knn", "-o", "m.barkid", cwd=tmp_path, **homeless
        ).returncode
        == 0
    )
    assert len(barkid.load(tmp_path / "m.barkid").species) == 4

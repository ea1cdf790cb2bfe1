"""The programs in examples/onnx give barkid's answer, without barkid."""

import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

import barkid
from barkid.testing import SPECIES, draw_bark
from support import run_python

EXAMPLES = Path(__file__).parents[2] / "examples" / "onnx"
ALONE = """
import runpy, sys
sys.modules.update(dict.fromkeys(["barkid", "barkid_plugins", "onnx", "cv2", "scipy"]))
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture(scope="module")
def model(tiny):
    return tiny()


@pytest.fixture(scope="module")
def python(model, tmp_path_factory):
    barkid.export_onnx(model, file := tmp_path_factory.mktemp("python") / "model.onnx")
    return lambda *photos: run_python(ALONE, EXAMPLES / "identify.py", file, *photos)


@pytest.fixture(scope="module")
def node(model, tmp_path_factory):
    if not (npm := shutil.which("npm")):
        pytest.skip("Node.js is not installed")
    folder = shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("node") / "example")
    install = [npm, "install", "--prefer-offline", "--ignore-scripts", "--no-audit", "--fetch-retries=0"]
    done = subprocess.run(install, cwd=folder, capture_output=True, text=True, check=False)
    if any(code in done.stderr for code in ("ENOTFOUND", "EAI_AGAIN", "ECONNREFUSED", "ETIMEDOUT")):
        pytest.skip("npm cannot reach its registry")
    assert done.returncode == 0, done.stderr
    barkid.export_onnx(model, folder / "model.onnx", defaults=False)
    call = ["node", "--liftoff-only", "identify.mjs", "model.onnx"]  # optimising the runtime takes far longer
    return lambda *photos: subprocess.check_output([*call, *photos], cwd=folder, text=True)


@pytest.mark.parametrize("program", ["python", "node"])
def test_the_example_names_a_tree_and_refuses_a_blank(program, request, model, tmp_path):
    run, photos = request.getfixturevalue(program), [tmp_path / "upright.png", tmp_path / "turned.png"]
    Image.fromarray(draw_bark(SPECIES[1], tree=1, photo=7, size=96)).save(photos[0])
    (exif := Image.Exif())[0x0112] = 6
    Image.fromarray(draw_bark(SPECIES[1], tree=1, photo=8, size=96)[:60]).save(photos[1], exif=exif)
    result = model.identify(photos)
    headline, *listed = run(*photos).splitlines()
    assert headline == (result.verdict.name if result.verdict else "Not sure")
    found = {name: int(percent) for percent, name in (line.split("% ") for line in listed)}
    assert tuple(found) == result.shortlist
    assert found[result.shortlist[0]] == pytest.approx(100 * result.candidates[0].confidence, abs=1)

    Image.new("L", (40, 30), 90).save(tmp_path / "blank.png")
    assert run(tmp_path / "blank.png").strip() == model.identify(tmp_path / "blank.png").reason

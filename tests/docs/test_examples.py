"""The docs' `sh` and `python` blocks run, in order, in a folder with drawn `photos/` and an `oak.jpg`.

A block with title="name" is written to that file instead.
"""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from barkid.testing import SPECIES, draw_bark, draw_data_set
from support import ONE_THREAD, run_python

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def steps(page):
    """(language, title, code), with neighbouring Python blocks joined, as they share their variables."""
    found = []
    for language, title, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python" and not title and found and found[-1][:2] == ("python", ""):
            code = found.pop()[2] + code
        if title or language in ("sh", "python"):
            found.append((language, title, code))
    return found


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.skipif(not shutil.which("bash"), reason="the examples are for a POSIX shell")
@pytest.mark.parametrize("page", [page for page in PAGES if steps(page)], ids=name)
def test_the_examples_run(page, tmp_path, weights):
    # As few photos as serve, since some pages run the network on each.
    trees = 2 if page.name in ("growing.md", "identifying.md") else 4
    draw_data_set(tmp_path / "photos", species=3, trees=trees, photos=1, size=96)
    Image.fromarray(draw_bark(SPECIES[0], tree=9, size=96)).save(tmp_path / "oak.jpg")
    environment = ONE_THREAD | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        # What a page installs goes into a folder of its own, and fetches nothing.
        "PYTHONPATH": str(tmp_path / "installed"),
        "PIP_TARGET": str(tmp_path / "installed"),
        "PIP_NO_DEPS": "1",
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one the other way round
    }
    for language, title, code in steps(page):
        if title:
            (tmp_path / title).write_text(code, "utf-8")
        elif language == "python":
            run_python(code, cwd=tmp_path, env=environment)
        else:
            call = ["bash", "-euo", "pipefail", "-c", code]
            done = subprocess.run(
                call, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True, check=False
            )
            if done.returncode and "barkid fetch" in done.stderr:
                weights()  # which skips the test where none can be had
            assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_current():
    pages = runpy.run_path(str(ROOT / "docs/reference/generate.py"))["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert not stale, "run: python docs/reference/generate.py"


def test_the_tutorial_builds_the_example_package():
    ((title, code),) = [
        (title, code) for _, title, code in steps(ROOT / "docs/plugins.md") if "barkid-haralick" in title
    ]
    assert (ROOT / "examples" / title).read_text("utf-8") == code

"""Third-party packages and barkid's own wheel, really installed."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import barkid
from barkid.testing import SPECIES
from support import ONE_THREAD, cli, run_python

ROOT = Path(__file__).parents[2]
OTHER_KINDS = "segmenter", "encoder", "classifier", "fusion"
COMMANDS = """
import sys, click
print("the plugin is imported", file=sys.stderr)

@click.command(help="Greet a tree.")
@click.argument("tree")
def greet(tree):
    click.echo(f"Hello, {tree}")
"""
ENTRY_POINTS = """
[project.entry-points."barkid.commands"]
greet = "barkid_edge_steps.cli:greet"
cache = "barkid_edge_steps.cli:greet"
plain = "barkid_edge_steps.cli:sys"
lost = "no_such_module:lost"
"""


def run(*arguments, site=None, status=0, **options):
    environment = os.environ | ONE_THREAD | ({"PYTHONPATH": str(site)} if site else {})
    call = [sys.executable, *map(str, arguments)]
    done = subprocess.run(call, env=environment, capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def install(site, *packages):
    run(
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        site,
        *packages,
    )


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """The example, a fresh scaffold of each kind, and one that cannot be imported, installed in `site`."""
    folder = tmp_path_factory.mktemp("packages")
    shutil.copytree(ROOT / "examples/barkid-haralick", folder / "barkid-haralick")
    for name in "edge_steps", "broken":
        cli("plugins", "new", name, "--in", folder)
    for kind in OTHER_KINDS:
        cli("plugins", "new", f"my-{kind}", "--kind", kind, "--in", folder)
    (folder / "barkid-edge-steps/barkid_edge_steps/cli.py").write_text(COMMANDS)
    with (folder / "barkid-edge-steps/pyproject.toml").open("a") as file:
        file.write(ENTRY_POINTS)
    (folder / "barkid-broken/barkid_broken/__init__.py").write_text("import no_such_module")
    install(folder / "site", *sorted(folder.glob("barkid-*")))
    return folder


def test_the_packages_pass_their_own_tests(packages):
    tests = set(packages.glob("barkid-*/tests")) - {packages / "barkid-broken/tests"}
    assert (
        "12 passed" in run("-m", "pytest", "-q", *sorted(tests), site=packages / "site", cwd=packages).stdout
    )


def test_each_kind_of_scaffold_passes_the_check(packages):
    kinds = {"edge-steps": "descriptor"} | {f"my-{kind}": kind for kind in OTHER_KINDS}
    lines = run("-m", "barkid", "plugins", "check", *kinds, site=packages / "site").stdout.splitlines()
    assert lines == [f"{name} ({kind}, from barkid-{name}): ok" for name, kind in kinds.items()]


def test_an_added_command_is_imported_only_to_run_and_breaks_no_other(packages):
    def command(*arguments, status=0):
        return run("-m", "barkid", *arguments, site=packages / "site", status=status)

    assert command("greet", "oak").stdout == "Hello, oak\n"
    helped = command("--help")
    assert re.search(r"greet +From the plugin barkid-edge-steps", helped.stdout)
    assert helped.stderr == command("cache", "--help").stderr == ""
    assert "Did you mean 'greet'?" in command("gret", status=2).stderr
    assert "'lost' (from barkid-edge-steps): ModuleNotFoundError" in command("lost", status=2).stderr
    assert "is no click command" in command("plain", status=2).stderr


def test_a_broken_package_is_named_and_the_others_work(packages):
    listed = run("-m", "barkid", "plugins", "list", site=packages / "site")
    assert "barkid-edge-steps" in listed.stdout
    assert "The plugin barkid-broken failed to load" in listed.stderr
    assert re.search(r"command +greet +barkid-edge-steps +Greet a tree", listed.stdout)
    assert "barkid-edge-steps repeats the name of the command 'cache'" in listed.stderr


def test_a_model_says_which_package_to_install(packages, drawn, tmp_path):
    run("-m", "barkid", "train", drawn, "-r", "haralick", "-o", tmp_path / "m.barkid", site=packages / "site")
    with pytest.raises(barkid.ModelError, match="Install the package barkid-haralick"):
        barkid.load(tmp_path / "m.barkid")


def test_scaffolds_overwrite_nothing_and_start_out_valid(tmp_path):
    cli("recipes", "new", tmp_path / "mine")
    assert barkid.load_recipe(tmp_path / "mine.toml").about
    assert "exists already" in cli("recipes", "new", tmp_path / "mine.toml", status=2).stderr
    assert "is taken" in cli("plugins", "new", "lbp", "--in", tmp_path, status=2).stderr

    cli("recipes", "new", after := tmp_path / "after.toml", "--from", "bark")
    commented, _, settings = after.read_text("utf-8").partition("edit the value.")
    after.write_text(commented + settings.replace("\n# ", "\n"), "utf-8")
    assert barkid.load_recipe(after).chains == barkid.load_recipe("bark").chains


def test_a_wheel_built_from_the_sdist_runs_outside_the_checkout(tmp_path):
    run("-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path, cwd=ROOT)
    install(tmp_path / "site", *tmp_path.glob("*.tar.gz"))
    code = """
        import barkid, barkid_plugins, numpy
        from barkid.ready import ready_file
        barkid.load(ready_file("subjects-trunk")).identify(numpy.zeros((64, 64, 3), numpy.uint8))
        assert ready_file("europe-trees").is_file()
        print(barkid.__file__, barkid_plugins.__file__, sep="\\n")
    """
    locations = run_python(code, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path / "site")}).splitlines()
    assert [Path(location).parents[1] for location in locations] == [tmp_path / "site"] * 2
    run("-m", "barkid", "plugins", "new", "mine", site=tmp_path / "site", cwd=tmp_path)
    assert (tmp_path / "barkid-mine/tests/test_mine.py").exists()


def test_the_example_recipe_and_the_example_app(drawn, tmp_path):
    barkid.train(drawn, ROOT / "examples/my-recipe.toml").save(tmp_path / "m.barkid")
    run(ROOT / "examples/field_log.py", drawn / SPECIES[1], tmp_path / "log.sqlite", tmp_path / "m.barkid")
    with closing(sqlite3.connect(tmp_path / "log.sqlite")) as database:
        rows = database.execute("SELECT details FROM trees").fetchall()
    assert [json.loads(details)["candidates"][0]["species"] for (details,) in rows] == [SPECIES[1]] * 4


def test_the_shell_completes_commands_and_recipes():
    def completions(line):
        words = {
            "_BARKID_COMPLETE": "bash_complete",
            "COMP_WORDS": line,
            "COMP_CWORD": str(len(line.split()) - 1),
        }
        return run_python("from barkid.cli import main; main()", env=words).split()

    assert completions("barkid ide") == ["plain,identify"]
    assert completions("barkid train -r rataj") == ["plain,ratajczak2019"]

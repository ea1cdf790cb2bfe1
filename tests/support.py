"""Ways to run barkid from tests."""

import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

from click.testing import CliRunner

from barkid.cli import barkid as command

SMALL_MODEL = Path(__file__).parent / "saved_models" / "grown.barkid"
"""Of bark and leaves, with a tiny network inside it."""

ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}


def cli(*arguments, status=0):
    """Run the command in this process. The result has `stdout` and `stderr`."""
    result = CliRunner().invoke(command, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run_python(code, *arguments, **options):
    """Run Python code in a new process, and give its standard output. It must succeed."""
    options["env"] = os.environ | ONE_THREAD | options.get("env", {})
    call = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(call, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def run_capped(code, *arguments, megabytes=1500, seconds=20):
    """`run_python`, killed past this much address space or CPU time."""
    caps = (
        "import resource\n"
        f"resource.setrlimit(resource.RLIMIT_AS, ({megabytes * 2**20},) * 2)\n"
        f"resource.setrlimit(resource.RLIMIT_CPU, ({seconds},) * 2)\n"
    )
    return run_python(caps + textwrap.dedent(code), *arguments, timeout=30 * seconds)


@contextmanager
def reviewing(*arguments):
    """The address of `barkid review`. It is killed at the end, with no chance to tidy up."""
    call = [sys.executable, "-m", "barkid", "review", *arguments, "--no-browser"]
    with subprocess.Popen(call, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[2]
        finally:
            process.kill()

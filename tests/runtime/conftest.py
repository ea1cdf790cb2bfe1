from pathlib import Path

import attrs
import pytest

import barkid

WITNESS = '''
import os
import time

import attrs
import numpy as np

import barkid


@attrs.frozen(kw_only=True)
class Witness(barkid.Descriptor):
    """The mean colour. It notes which process worked it out."""

    log: str
    seconds: float = 0.0

    def describe(self, image, mask):
        print("a plugin's chatter")
        with open(self.log, "a") as file:
            file.write(f"{os.getpid()}\\n")
        time.sleep(self.seconds)
        return image[mask].mean(axis=0)
'''


@attrs.frozen
class Witnessed:
    """A third party's descriptor in a loose file, and the processes in which it has run."""

    file: Path
    log: Path
    registry: barkid.Registry

    def recipe(self, seconds=0.0, **more):
        descriptor = {"use": "witness", "log": str(self.log), "seconds": seconds}
        table = {"extends": "bark-tiny", "size": 64, "features": {"seen": {"descriptor": descriptor}}}
        return barkid.load_recipe(table | more, registry=self.registry)

    def take(self):
        """A process id for each call since the last time."""
        pids = list(map(int, self.log.read_text().split()))
        self.log.write_text("")
        return pids


@pytest.fixture
def witness(tmp_path):
    made = Witnessed(tmp_path / "witness.py", tmp_path / "pids", barkid.Registry.installed())
    made.file.write_text(WITNESS)
    made.log.touch()
    barkid.register_file(made.file, registry=made.registry)
    return made

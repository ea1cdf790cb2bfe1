"""`identify_many` with its defaults beside `barkid identify`, each as a whole process in a user's environment."""

import resource
from functools import partial

import numpy as np
from workshop import print_table

ROUNDS = 3
SCRIPT = """
import json, pathlib, sys
import barkid
for result in barkid.load(sys.argv[1]).identify_many(pathlib.Path(sys.argv[2]).rglob("*.jpg")):
    print(json.dumps(result.to_dict()))
"""


def spent(run):
    """Seconds by the clock and of the processors, workers included."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return run().seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def measure(shop, recipe):
    model, photos = shop.model(recipe), shop.data / "bark101"
    runs = (
        partial(shop.barkid, "identify", "-m", model, photos, "--format=jsonl"),
        partial(shop.python, "-c", SCRIPT, model, photos, BARKID_KEEP_COMPILED=""),
    )
    command, call = np.min([[spent(run) for run in runs] for _ in range(ROUNDS)], axis=0)
    return f"`{recipe}`", command[0], call[0], *(call / command)


def report(shop):
    print_table(
        ["recipe", "s, command line", "s, Python", "ratio", "ratio of processor time"],
        (measure(shop, recipe) for recipe in ("bark-tiny", "bark")),
    )

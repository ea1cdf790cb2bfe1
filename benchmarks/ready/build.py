"""Rebuild the models in barkid/ready. The subject models come first, as the others take them along.

python benchmarks/ready/build.py ../shared/data [NAME]...
"""

import argparse
import logging
from pathlib import Path

import attrs

import barkid
import photos
from barkid.ready import ready_file

NAMES = (
    "subjects-plain",
    "subjects-trunk",
    "subjects-base",
    "subjects-large",
    "europe-trees",
    "europe-trees-large",
)


def recipe(name):
    return ready_file(name).with_suffix(".toml")


def subject_model(name, rows, **options):
    """With no more than it needs to score a photo."""
    model = barkid.train(barkid.DataSet(tuple(rows)), recipe(name), **options)
    organs = {key: attrs.evolve(organ, growth={}) for key, organ in model.organs.items()}
    return attrs.evolve(model, organs=organs, extras={}, photos=None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=NAMES)
    arguments = parser.parse_args()
    logging.basicConfig(level="INFO", format="%(message)s")
    for name in arguments.names:
        large = name.endswith("large")
        if name.startswith("subjects"):
            model = subject_model(name, photos.subjects(arguments.data, few=large))
        else:
            model = barkid.train(barkid.DataSet(tuple(photos.trees(arguments.data, few=large))), recipe(name))
        model.save(ready_file(name))
        print(name, len(model.species), "classes;", model.accuracy)


if __name__ == "__main__":
    main()

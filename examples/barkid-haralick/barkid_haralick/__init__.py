"""What this package brings to barkid."""

import tomllib
from pathlib import Path

import barkid


@barkid.hookimpl
def barkid_descriptors():
    # Naming the class as text puts off its imports until a recipe uses it.
    return {"haralick": "barkid_haralick.descriptor:Haralick"}


@barkid.hookimpl
def barkid_recipes():
    return {"haralick": tomllib.loads(Path(__file__).with_name("recipe.toml").read_text("utf-8"))}

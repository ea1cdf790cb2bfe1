"""The hooks by which a plugin announces what it brings. Recipes decide what runs.

A component hook returns {name: class}. In place of a class, "module:Class" puts off the import until a recipe
needs it.
"""

from collections.abc import Mapping
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("barkid")
hookimpl = pluggy.HookimplMarker("barkid")

Announced = Mapping[str, type | str]


@hookspec
def barkid_segmenters() -> Announced | None:
    """Subclasses of `barkid.Segmenter`."""


@hookspec
def barkid_descriptors() -> Announced | None:
    """Subclasses of `barkid.Descriptor`."""


@hookspec
def barkid_encoders() -> Announced | None:
    """Subclasses of `barkid.Encoder`."""


@hookspec
def barkid_classifiers() -> Announced | None:
    """Subclasses of `barkid.Classifier`."""


@hookspec
def barkid_fusions() -> Announced | None:
    """Subclasses of `barkid.Fusion`."""


@hookspec
def barkid_recipes() -> Mapping[str, Mapping[str, Any]] | None:
    """Named recipes, each the table that its TOML would parse to."""

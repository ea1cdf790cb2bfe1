"""A component's documentation, read off its class."""

import inspect
import json

import attrs

from barkid.contracts.components import Classifier, Component, Encoder, Fusion
from barkid.recipes.parameters import as_table, parameters, type_in_words
from barkid.recipes.registry import Registry


@attrs.frozen
class Parameter:
    name: str
    type: str
    default: str


def summary(component: type[Component]) -> str:
    """The first paragraph of the docstring, on one line."""
    return " ".join((inspect.getdoc(component) or "").partition("\n\n")[0].split())


def parameter_table(component: type[Component], registry: Registry) -> list[Parameter]:
    rows = []
    for field in parameters(component):
        default = field.default
        if isinstance(default, attrs.Factory):  # type: ignore[arg-type]
            default = None if default.takes_self else default.factory()  # type: ignore[union-attr]
        shown = (
            "needed"
            if default is attrs.NOTHING
            else ""
            if default is None
            else json.dumps(as_table(default, registry))
        )
        rows.append(Parameter(field.name, type_in_words(field.type), shown))
    return rows


def wiring(component: type[Component]) -> str:
    """What a component declares that it takes and gives, where its kind leaves that open."""
    if issubclass(component, Encoder):
        learning = " It learns from labels." if component.supervised else ""
        gives = f"a {component.gives}" if component.gives else "the same"
        return f"Takes a {' or a '.join(component.takes)}, and gives {gives}.{learning}"
    if issubclass(component, Classifier):
        return f"Each score is a {component.scores}."
    if issubclass(component, Fusion):
        return f"Joins {component.joins}."
    return ""

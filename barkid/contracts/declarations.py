"""What is wrong with a component's class, as far as that shows without running it."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import attrs

from barkid.contracts.components import KINDS

_Rule = tuple[Callable[[Any], bool], str]
"""Whether a value will do, and what to write if not."""

_UNSET = object()


def _one_of(*choices: Any) -> _Rule:
    words = [f'"{choice}"' if isinstance(choice, str) else str(choice) for choice in choices]
    return (lambda value: value in choices), " or ".join(words)


def _are_forms(value: Any) -> bool:
    return (
        isinstance(value, tuple | list) and bool(value) and all(form in ("vector", "set") for form in value)
    )


_SWITCH = _one_of(True, False)
_COMMON: dict[str, _Rule] = {
    "version": (lambda value: isinstance(value, int), "a whole number"),
    "saveable": _SWITCH,
    "light": _SWITCH,
}
_RULES: dict[str, dict[str, _Rule]] = {
    "descriptor": {
        "gives": _one_of("vector", "set"),
        "cached": _SWITCH,
        "batch_size": (lambda value: isinstance(value, int) and value > 0, "a whole number from 1"),
    },
    "encoder": {
        "takes": (_are_forms, 'a tuple: ("set",) or ("vector",) or ("set", "vector")'),
        "gives": _one_of("vector", "set", None),
        "supervised": _SWITCH,
    },
    "classifier": {"scores": _one_of("margin", "probability", "log-probability")},
    "fusion": {"joins": _one_of("features", "scores"), "supervised": _SWITCH},
}


def mistakes(found: object, kind: str) -> Iterator[str]:
    """Sentences that name the class, say why it cannot serve as this kind, and give the remedy."""
    base = KINDS[kind]
    if not (isinstance(found, type) and issubclass(found, base)):
        if isinstance(found, base):
            yield f"It is an instance of {type(found).__name__}. Announce the class itself."
        else:
            yield f"{getattr(found, '__name__', repr(found))} is no subclass of barkid.{base.__name__}."
        return
    name = f"The class {found.__name__}"
    if inspect.isabstract(found):
        missing = ", ".join(sorted(vars(found)["__abstractmethods__"]))
        yield f"{name} does not define {missing}. Add that, as barkid.{base.__name__} has it."
    defaults = {field.name: field.default for field in attrs.fields(found)}
    for key, (will_do, remedy) in (_COMMON | _RULES.get(kind, {})).items():
        value = defaults.get(key, getattr(found, key, _UNSET))
        if value is _UNSET:
            yield f"{name} does not set `{key}`. Set it to {remedy}."
        elif inspect.isfunction(value):
            yield f"{name} has `{key}` as a method. Set it to {remedy}."
        elif not (_depends_on_instance(value) or will_do(value)):
            yield f"{name} has `{key} = {value!r:.60}`. Set it to {remedy}."


def _depends_on_instance(value: Any) -> bool:
    return hasattr(value, "__get__") or value is attrs.NOTHING or hasattr(value, "factory")

"""The built-in classifiers."""

from barkid import hookimpl
from barkid_plugins import methods_in


@hookimpl
def barkid_classifiers() -> dict[str, str]:
    return methods_in(__name__)

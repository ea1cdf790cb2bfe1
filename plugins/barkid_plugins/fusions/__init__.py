"""The built-in fusions."""

from barkid import hookimpl
from barkid_plugins import methods_in


@hookimpl
def barkid_fusions() -> dict[str, str]:
    return methods_in(__name__)

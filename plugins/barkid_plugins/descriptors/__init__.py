"""The built-in descriptors."""

from barkid import hookimpl
from barkid_plugins import methods_in


@hookimpl
def barkid_descriptors() -> dict[str, str]:
    return methods_in(__name__)

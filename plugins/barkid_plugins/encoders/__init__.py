"""The built-in encoders."""

from barkid import hookimpl
from barkid_plugins import methods_in


@hookimpl
def barkid_encoders() -> dict[str, str]:
    return methods_in(__name__)

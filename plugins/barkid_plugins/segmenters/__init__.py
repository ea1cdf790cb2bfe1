"""The built-in segmenters."""

from barkid import hookimpl
from barkid_plugins import methods_in


@hookimpl
def barkid_segmenters() -> dict[str, str]:
    return methods_in(__name__)

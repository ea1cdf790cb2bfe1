"""The errors that barkid raises on purpose. Each message says what is wrong, where, and what to do."""

from collections.abc import Iterable
from difflib import get_close_matches


class BarkidError(Exception):
    """Base of every error that bad input causes.

    `code` is for programs, and stays the same when a message is reworded. Each class has a general one.
    """

    code = "error"

    def __init__(self, *args: object, code: str | None = None) -> None:
        super().__init__(*args)
        if code:
            self.code = code

    def to_dict(self) -> dict[str, str]:
        """The error as JSON has it."""
        return {"code": self.code, "message": str(self)}


class PhotoError(BarkidError):
    """A photo cannot be read; or several, which the message lists."""

    code = "photo_error"


class DataError(BarkidError):
    """A data set, manifest or sheet is wrong, or cannot serve what was asked of it."""

    code = "data_error"


class RecipeError(BarkidError):
    """A recipe is wrong."""

    code = "recipe_error"


class PluginError(BarkidError):
    """A component is missing, cannot be loaded, or broke its contract."""

    code = "plugin_error"


class ModelError(BarkidError):
    """A model file cannot be used, or not in the way that was asked."""

    code = "model_error"


class ClusterError(BarkidError):
    """A Dask cluster cannot be reached, or cannot do the work."""

    code = "cluster_error"


class OutputError(BarkidError):
    """A file cannot be written."""

    code = "output_error"


def suggest(word: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to `word`, or else lists some."""
    names = sorted(valid)
    if nearest := get_close_matches(word.lower(), names, n=1) or get_close_matches(word, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    if not names:
        return "It takes none."
    return f"Choose from: {', '.join(names[:20])}{', …' if len(names) > 20 else '.'}"

"""Get weights ahead of their first use."""

from contextlib import nullcontext
from pathlib import Path

from barkid.model import READY_MODEL, load, names_a_model
from barkid.progress_log import relaying_progress
from barkid.recipes.parsing import RecipeSource, load_recipe
from barkid.runtime.pool import Progress


def fetch(*sources: RecipeSource, progress: Progress | None = None) -> None:
    """Download and convert the networks that these models or recipes need, so that they work offline.

    Each is a model file, a ready model's name, or a recipe. With none, the default ready model is meant.
    """
    with relaying_progress(progress) if progress else nullcontext():
        for source in sources or (READY_MODEL,):
            if isinstance(source, str | Path) and names_a_model(Path(source)):
                load(source)
            else:
                load_recipe(source).pinned()

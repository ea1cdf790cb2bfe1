"""Names of species and organs, however they are spelled."""

from barkid.data.records import ORGANS
from barkid.errors import DataError, suggest


def species_key(name: str) -> str:
    """Equal for all spellings of one species."""
    return " ".join(name.replace("_", " ").casefold().split())


def organ_named(word: str) -> str:
    """The one of `ORGANS` that a user's word stands for."""
    if word.casefold() not in ORGANS:
        raise DataError(f"There is no organ {word!r}. {suggest(word, ORGANS)}")
    return word.casefold()

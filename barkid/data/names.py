"""Names of species, organs and splits, however they are spelled."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

from barkid.data.records import ORGANS
from barkid.errors import DataError, suggest

VALIDATION = "validation"
NO_ORGAN = ("other", "auto")  # Pl@ntNet's words

_NO_VALUE = {"na", "n/a", "#n/a", "nan", "null", "-", "?", "\u2013", "\u2014"}
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_HYPHEN_IN_A_NAME = re.compile(r"(?<=[^\W\d])[-\u2010-\u2014](?=[^\W\d])")
_CAMERA_FOLDER = re.compile(
    r"DCIM|[1-9]\d\d(?!_?(?i:tree|plot))[A-Z_][A-Z\d_]{4}|(Open)?Camera( Roll| Uploads)?"
)
_ORGAN_OF_WORD = {organ: organ for organ in ORGANS} | {
    "barks": "bark",
    "stem": "bark",
    "trunk": "bark",
    "leaves": "leaf",
    "leafscan": "leaf",
    "dead leaf": "leaf",
    "foliage": "leaf",
    "flowers": "flower",
    "fruits": "fruit",
    "branches": "branch",
    "habit": "entire",
}
_SPLIT_OF_WORD = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
    "val": VALIDATION,
    "valid": VALIDATION,
    "validation": VALIDATION,
    "eval": VALIDATION,
    "evaluation": VALIDATION,
    "holdout": VALIDATION,
}


def trimmed(text: str) -> str:
    """Without the differences that nobody can see: spaces at the ends, and how an accent is encoded."""
    return text.strip() if text.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).strip()


def tidy(name: str) -> str:
    """A name with single spaces between its words."""
    return " ".join(trimmed(name).replace("_", " ").split())


def word_key(word: str) -> str:
    """Equal for all spellings of one heading or keyword."""
    return tidy(unicodedata.normalize("NFKC", word)).casefold()


def species_key(name: str) -> str:
    """Equal for all spellings of one species."""
    plain = trimmed(name).replace("×", " x ").replace("’", "'").replace("\u2018", "'")
    return word_key(_HYPHEN_IN_A_NAME.sub(" ", plain))


def is_missing(text: str) -> bool:
    """R, pandas and people all have their ways to write that there is none."""
    return not text or text.casefold() in _NO_VALUE


def with_genus(genus: str, name: str) -> str:
    """The whole name of a species, from its epithet or from the whole name."""
    if not genus or species_key(name).split()[:1] == [species_key(genus)]:
        return name
    return f"{genus} {name}"


def completed(genus: str, cell: str) -> str:
    """A sheet's species, whose cell may hold the epithet alone if the genus has a column."""
    return with_genus(genus, cell) if cell[:1].islower() or cell[:1] == "×" else cell


def shown_spellings(names: Iterable[str]) -> dict[str, str]:
    """For each name, the one spelling of its species that is shown: the likest to `Quercus robur`."""
    counts = Counter(names)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for name, count in counts.items():
        spellings[species_key(name)][tidy(name)] += count
    best = {key: _best_spelling(used) for key, used in spellings.items()}
    return {name: best[species_key(name)] for name in counts}


def _best_spelling(used: Counter[str]) -> str:
    return min(
        used, key=lambda name: (name.isupper(), not name[:1].isupper(), name.istitle(), -used[name], name)
    )


def organ_in(word: str) -> str | None:
    """The one of `ORGANS` that a word stands for, if any."""
    return _ORGAN_OF_WORD.get(word_key(word))


def organ_named(word: str) -> str:
    """The one of `ORGANS` that a user's word stands for."""
    if organ := organ_in(word):
        return organ
    raise DataError(f"There is no organ {word!r}. {suggest(word, ORGANS)}")


def is_camera_folder(name: str) -> bool:
    """Whether a camera or phone made a folder of this name, such as `100APPLE`."""
    return bool(_CAMERA_FOLDER.fullmatch(name))


def split_in(word: str) -> str | None:
    """`train`, `test` or `VALIDATION`, if the word stands for one."""
    return _SPLIT_OF_WORD.get(word_key(word))

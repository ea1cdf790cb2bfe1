"""The parts of a scientific name, without its authority."""

import re
from typing import NamedTuple

from barkid.data.names import tidy

_BRACKETS = re.compile(r"\([^()]*\)")
_CULTIVAR = re.compile("(?:^|(?<= ))['\"\u2018“„].*")
_WORD = re.compile(r"[a-zë]{2,}(?:-[a-z]+)*", re.IGNORECASE)
_AUTHOR_OR_YEAR = re.compile(r"&|[12]\d{3}|d['’].+")
_IN_AUTHORITIES = {"ex", "et", "al", "in", "de", "du", "van", "von", "der", "fil", "hort", "auct", "emend"}
# Authors of trees' names who are written in full. Any other word with a capital may be the user's own.
_AUTHORS = re.compile(
    r"\b(?:L|Aiton|Arnold|Blume|Carri[eè]re|Chaix|Crantz|Dode|Douglas|Franco|Koehne|Kuntze|Link|Linnaeus|Loudon"
    r"|Makino|Marshall|Miller|Moench|Nakai|Pierre|Rehder|Roth|Schott|Siebold|Spach|Sweet|Swingle|Walter)\b"
)
_RANKS = {"subsp", "ssp", "var", "subvar", "f", "forma", "cv"}
_ANY_SPECIES = {"sp", "spp", "spec", "species"}

_GENUS = re.compile(r"[a-z]{2,}(?:a|us|um|is|on|ys|[aeiy]x|[ao]s|ops|[dthl]es|[cnrlpb]e)")
_EPITHET = re.compile(
    r"(?:[a-z]+-)?[a-z]{2,}(?:a|i|us|um|is|ys|ae|[ae]ns|[aeiy]x|[cdpt]es|ior|olor|ajor|inor|[fg]er"
    r"|ense|[ai]le|are|orme|stre|erme|(?:dr|t|p|ll|ur)on|[hpl]os|ps)"
)


class LatinName(NamedTuple):
    """In small letters. `below` has what narrows the species: a subspecies, a cultivar or any other word."""

    genus: str
    epithet: str = ""
    below: tuple[str, ...] = ()

    @property
    def species(self) -> str:
        """The genus alone, where the name has no epithet or is that of a cross between two species."""
        return self.genus if "x" in self.below else f"{self.genus} {self.epithet}".rstrip()

    @property
    def has_latin_endings(self) -> bool:
        return bool(_GENUS.fullmatch(self.genus) and _EPITHET.fullmatch(self.epithet))


def parse(name: str) -> LatinName:
    """`Tilia ×europaea L. 'Pallida'` is `("tilia", "europaea", ("pallida",))`. Any text gives something."""
    text = tidy(_BRACKETS.sub(" ", name).replace("×", " x ").replace(",", " "))
    cultivar = _CULTIVAR.search(text)
    words = _CULTIVAR.sub("", text.lower() if text.isupper() else text).split()
    genus, *words = _without_hybrid_sign(words) or [""]
    epithet, *rest = _without_hybrid_sign(words) or [""]
    if not _WORD.fullmatch(epithet) or epithet.lower() in _ANY_SPECIES:
        epithet, rest = "", [] if epithet.lower().rstrip(".") in _ANY_SPECIES else words
    below = [word for word in rest if not _is_rank_or_author(word, text.isupper())]
    below += re.findall(r"\w+", cultivar[0]) if cultivar else []
    return LatinName(genus.lower(), epithet.lower(), tuple(word.lower() for word in below))


def is_only_a_name(name: str) -> bool:
    """Whether all that `parse` leaves out is ranks and authorities, and no remark such as `(young)` or `2024`."""
    latin = parse(name)
    parsed = {latin.genus, latin.epithet, *latin.below, *_RANKS, *_ANY_SPECIES, "x"}
    words = re.findall(r"[\w-]+\.?", tidy(name))
    rest = [word for word in words if word.lower().rstrip(".") not in parsed]
    authors = [word for word in rest if word.rstrip(".") not in _IN_AUTHORITIES | {"d"}]
    plain = all(word[0].isupper() or re.fullmatch(r"1[789]\d\d", word) for word in authors)
    return not rest or (plain and any("." in word or _AUTHORS.match(word) for word in authors))


def _without_hybrid_sign(words: list[str]) -> list[str]:
    return words[1:] if words and words[0] in ("x", "X") else words


def _is_rank_or_author(word: str, in_capitals: bool) -> bool:
    if word.rstrip(".") in _RANKS | _IN_AUTHORITIES or _AUTHOR_OR_YEAR.fullmatch(word):
        return True
    return "." in word or (word == "l" if in_capitals else word[0].isupper() and word != "X")

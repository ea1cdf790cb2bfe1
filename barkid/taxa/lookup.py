"""What is known about a name: its genus, its family, and what people call it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache

import attrs

from barkid.data.names import species_key
from barkid.taxa.latin import LatinName, parse
from barkid.taxa.table import Entry, languages_of, names_in, shipped

_SINGLE = ("name", "family")


@attrs.frozen(slots=False)
class Taxa:
    """The shipped table, under a user's `own` entries. Names may have any spelling, authority or synonym."""

    own: tuple[Entry, ...] = attrs.field(default=(), hash=False)

    def __or__(self, other: Taxa) -> Taxa:
        """The own entries of both, as one for each taxon. Where both have a name, the other's is the usual one."""
        merged: dict[str, dict[str, str]] = {}
        for entry in (*other.own, *self.own):
            both = merged.setdefault(other.lineage(entry["name"])[0], {})
            for column in entry:
                names = dict.fromkeys(names_in(both, column) + names_in(entry, column))
                both[column] = both.get(column, entry[column]) if column in _SINGLE else "|".join(names)
        return Taxa(tuple(merged.values()))

    def genus(self, name: str) -> str | None:
        """The genus that a name states, or None where it is no Latin name, as "Red oak" is none."""
        latin = latin_in(name) or latin_in(self._own_name(name))
        return latin.genus.capitalize() if latin else None

    def family(self, name: str) -> str | None:
        """The family of a species or genus, in Latin."""
        entries = self._entries(name)
        for each in (name, *[entry["name"] for entry in entries]):
            entries += self._entries(self.genus(each) or "")
        return next((entry["family"] for entry in entries if entry.get("family")), None)

    def common_name(self, name: str, lang: str = "en") -> str | None:
        """The usual name of a species, genus or family, as it is written within a sentence."""
        return next((names[0] for entry in self._entries(name) if (names := names_in(entry, lang))), None)

    def shown(self, name: str, lang: str = "en") -> str:
        """`Quercus robur (English oak)`, or the name alone if it has no other."""
        common = self.common_name(name, lang)
        return f"{name} ({common})" if common and common_key(common) != common_key(name) else name

    def names_of(self, name: str) -> list[str]:
        """A name, and all the others of its taxon: Latin and common, in every language."""
        others = (
            other
            for entry in self._entries(name)
            for column in ("name", "synonyms", *languages_of(entry))
            for other in names_in(entry, column)
        )
        return list(dict.fromkeys([name, *others]))

    def lineage(self, name: str) -> tuple[str, ...]:
        """A key that is equal for all names of one taxon; and below a species, that of the species too."""
        return _lineage(self._own_name(name))

    def called(self, common_name: str) -> list[str]:
        """The taxa that go by a common name, in any language. A user's names hide the shipped ones."""
        key = common_key(common_name)
        return list(self._own_by_common_name.get(key) or _shipped_by_common_name().get(key, {}))

    def knows(self, name: str) -> bool:
        """Whether the table has a taxon of this Latin or common name."""
        return bool(self._entries(name) or self.called(name))

    def is_own(self, name: str) -> bool:
        """Whether the user's entries have this name or synonym."""
        return _lineage(name)[0] in self._own_by_key

    def is_group(self, name: str) -> bool:
        """Whether a name is that of a whole genus or family."""
        return name.lower().endswith("aceae") or self.genus(name) == name

    @cached_property
    def languages(self) -> list[str]:
        return list(
            dict.fromkeys(lang for entry in (shipped()[0], *self.own) for lang in languages_of(entry))
        )

    def _own_name(self, name: str) -> str:
        return self._own_by_key.get(_lineage(name)[0], {}).get("name", name)

    def _entries(self, name: str) -> list[Entry]:
        tables = (self._own_by_key, _shipped_by_key())
        return [table[key] for key in self.lineage(name) for table in tables if key in table]

    @cached_property
    def _own_by_key(self) -> dict[str, Entry]:
        synonyms = {_lineage(name)[0]: entry for entry in self.own for name in names_in(entry, "synonyms")}
        return synonyms | {_lineage(entry["name"])[0]: entry for entry in self.own}

    @cached_property
    def _own_by_common_name(self) -> dict[str, dict[str, None]]:
        return _by_common_name(self.own)


@lru_cache(2**14)
def latin_in(name: str) -> LatinName | None:
    """The parts of a name that begins with a known genus, or else looks Latin and has no common word."""
    latin = parse(name)
    if latin.genus in _shipped_by_key() or latin.species in _shipped_by_key():
        return None if latin.genus.endswith("aceae") else latin
    if latin.has_latin_endings and latin.genus not in _common_words():
        epithets = (key.partition(" ")[2] for key in _shipped_by_key())
        if latin.epithet not in _common_words() or latin.epithet in epithets:
            return latin
    return None


@lru_cache(2**14)
def _lineage(name: str) -> tuple[str, ...]:
    if not (latin := latin_in(name)):
        return (species_key(name),)
    if latin.below and f"{latin.species} {latin.below[0]}" in _shipped_by_key():  # a hyphen was left out
        latin = LatinName(latin.genus, f"{latin.epithet} {latin.below[0]}", latin.below[1:])
    species = _key(f"{latin.genus} {latin.epithet}".rstrip())
    if accepted := _shipped_by_key().get(species):
        species = _key(accepted["name"])
    whole = " ".join((species, *latin.below))
    return (whole, species) if latin.below and " " in latin.species else (whole,)


def _key(name: str) -> str:
    """For the shipped names, which need no tidying."""
    return name.lower().replace(" x ", " ").replace("-", " ")


@cache
def _shipped_by_key() -> dict[str, Entry]:
    found = {_key(entry["name"]): entry for entry in shipped()}
    for entry in shipped():
        if entry["synonyms"]:
            found.update(dict.fromkeys(_key(entry["synonyms"]).split("|"), entry))
    return found


def common_key(name: str) -> str:
    """Without case, accents, hyphens and spaces: `Stiel-Eiche` is `Stieleiche`, and `chêne` is `chene`."""
    return re.sub(r"[\s_'’.\u2010-\u2014\u0300-\u036f-]", "", unicodedata.normalize("NFKD", name.casefold()))


def _by_common_name(entries: Iterable[Entry]) -> dict[str, dict[str, None]]:
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for entry in entries:
        for lang in languages_of(entry):
            for name in names_in(entry, lang):
                found[common_key(name)][entry["name"]] = None
    return dict(found)


@cache
def _shipped_by_common_name() -> dict[str, dict[str, None]]:
    return _by_common_name(shipped())


@cache
def _common_words() -> set[str]:
    """The words of all common names, some of which end as Latin does: `encina`, `negra`, `Virginia`."""
    text = " ".join(entry[lang] for lang in languages_of(shipped()[0]) for entry in shipped())
    return set(text.lower().replace("|", " ").split())

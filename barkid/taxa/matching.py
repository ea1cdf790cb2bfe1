"""Which of a list of species a typed name stands for."""

import re
from collections import defaultdict
from collections.abc import Iterable

from barkid.data.names import species_key
from barkid.errors import DataError
from barkid.taxa.lookup import Taxa, latin_in

_ABBREVIATED = re.compile(r"([A-Z][a-z]?)\. ?((?:[x×] ?)?[a-z]{3}.*)")
_TWO_NAMES = re.compile(r"([^()]+)\(([^()]+)\)")


class Matcher:
    """Matches through spellings, authorities, synonyms, common names, and whole genera and families."""

    def __init__(self, species: Iterable[str], taxa: Taxa) -> None:
        self._taxa = taxa
        self._spelled = {species_key(label): label for label in species}
        self._members: dict[str, list[str]] = defaultdict(list)
        for label in self._spelled.values():
            for key in self._keys_above(label):
                self._members[key].append(label)

    def match(self, typed: str) -> list[str]:
        """The species that a name stands for, which may be none. An ambiguous name raises `DataError`."""
        typed = typed.strip()
        if exact := self._spelled.get(species_key(typed)) or self._spelled.get(
            species_key(typed.rstrip("."))
        ):
            return [exact]
        if short := _ABBREVIATED.fullmatch(typed):
            genera = {self._taxa.genus(label) or "" for label in self._spelled.values()}
            whole = [f"{genus} {short[2]}" for genus in sorted(genera) if genus.startswith(short[1])]
            return _one_of(typed, [self.match(name) for name in whole])
        if not latin_in(typed) and (both := _TWO_NAMES.fullmatch(typed)):  # holm oak (Quercus ilex)
            return self.match(both[2] if latin_in(both[2]) else both[1])
        key, *species = self._taxa.lineage(typed)
        if members := self._members.get(key):
            return list(members)
        if species and (members := self._members.get(species[0])):
            # A subspecies or cultivar that the list lacks stands for its species, not for its siblings.
            return [label for label in members if self._taxa.lineage(label) == (species[0],)]
        return self._called(typed)

    def _called(self, typed: str) -> list[str]:
        called = self._taxa.called(typed) or self._taxa.called(typed.removesuffix("s"))
        return _one_of(typed, [self._members.get(self._taxa.lineage(name)[0], []) for name in called])

    def _keys_above(self, label: str) -> set[str]:
        """A label's own key, and those of its species, genus and family."""
        taxa, names = self._taxa, [label]
        if not latin_in(label) and len(called := taxa.called(label)) == 1:
            names += called
        above = [rank(name) for name in names for rank in (taxa.genus, taxa.family)]
        return {key for name in (*names, *above) if name for key in taxa.lineage(name)}


def _one_of(typed: str, choices: list[list[str]]) -> list[str]:
    """`Hainbuche` is a species and its genus, which is no conflict. `Sycamore` is a maple or a plane."""
    every = list(dict.fromkeys(label for members in choices for label in members))
    if every and all(len(members) < len(every) for members in choices):
        raise DataError(
            f"{typed!r} could be {' or '.join(every)}. Write the one that you mean.", code="ambiguous_name"
        )
    return every

"""Which labels of a data set are names of one species."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import attrs

from barkid.data.names import shown_spellings, species_key
from barkid.errors import DataError
from barkid.taxa.latin import is_only_a_name, parse
from barkid.taxa.lookup import Taxa, latin_in

_TWO_NAMES = re.compile(r"(.+) \(([^()]+)\)")


@attrs.frozen
class LabelMatches:
    """`mapping` takes each label to its species, and `added` has those of them that were not known."""

    mapping: Mapping[str, str]
    added: tuple[str, ...]

    @property
    def notes(self) -> list[str]:
        """A line for each label that differs from its species by more than case or spacing."""
        return [
            f"{label!r} is taken as {species}."
            for label, species in sorted(self.mapping.items())
            if species_key(label) != species_key(species)
        ]


def match_labels(labels: Iterable[str], known: Iterable[str], taxa: Taxa) -> LabelMatches:
    """Match labels to `known` species and to each other: by spelling, authority, synonym and common name.

    A label that matches nothing stays as it is. Of several that match, the known or else the plainest Latin one
    stands for all. A common name that may or may not be one of the Latin ones raises `DataError`.
    """
    counts = Counter(labels)
    spelled = shown_spellings(counts.elements())
    old = {species_key(name): name for name in known}
    names = list(dict.fromkeys([*old.values(), *(n for n in spelled.values() if species_key(n) not in old)]))
    latin = {name: key for name in names if (key := _latin_key(name, taxa))}
    keys, alike = {}, defaultdict(list)
    for name in names:
        rivals = {} if species_key(name) in old else latin  # what a model has learned is not in doubt
        keys[name] = latin.get(name) or _common_key(name, rivals, taxa) or f"label {species_key(name)}"
        alike[keys[name]].append(name)

    def rank(name: str) -> tuple[object, ...]:
        if name not in latin:
            return species_key(name) not in old, True, -counts[name], name
        return species_key(name) not in old, False, parse(name).species != latin[name], len(name), name

    mapping = {
        label: old.get(species_key(name)) or min(alike[keys[name]], key=rank)
        for label, name in spelled.items()
    }
    return LabelMatches(mapping, tuple(sorted(set(mapping.values()) - set(old.values()))))


def _latin_key(label: str, taxa: Taxa) -> str | None:
    """None for a label that says more than a name, as `Quercus robur (young)` and `Quercus sp. 2` do."""
    if both := _TWO_NAMES.fullmatch(label):
        for name, common in (both.groups(), both.groups()[::-1]):
            if taxa.lineage(name) in map(taxa.lineage, taxa.called(common)):
                return _latin_key(name, taxa)
    named = is_only_a_name(label) if latin_in(label) else taxa.is_own(label)
    return taxa.lineage(label)[0] if named else None


def _common_key(label: str, latin: Mapping[str, str], taxa: Taxa) -> str | None:
    """The key of the one species that goes by this name."""
    if not (called := {taxa.lineage(name)[0]: name for name in taxa.called(label)}):
        return None
    species = {key: name for key, name in called.items() if not taxa.is_group(name)}
    meant = [name for name, key in latin.items() if key in called]
    meant += [name for name in latin if taxa.genus(name) in called.values() and name not in meant]
    if len(species) == 1 and (next(iter(species)) in latin.values() or len(called) == 1):
        return next(iter(species))
    if len(called) == 1 and next(iter(called)) in latin.values():
        return next(iter(called))
    if meant:
        others = [name for key, name in species.items() if key not in latin.values()]
        whole = [f"{name} sp." for key, name in called.items() if key not in species]
        raise DataError(
            f"The label {label!r} could be {' or '.join(dict.fromkeys([*meant, *others, *whole]))}: "
            "write the one that you mean.",
            code="ambiguous_name",
        )
    return None

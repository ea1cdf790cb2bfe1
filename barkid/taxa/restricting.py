"""The species that a user's list leaves a model to choose from."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from barkid.data.names import species_key
from barkid.errors import ModelError, suggest
from barkid.taxa.latin import parse
from barkid.taxa.lookup import Taxa, common_key, latin_in
from barkid.taxa.matching import Matcher

_BETWEEN = re.compile(r"[;\r\n]|,(?! ?(?:1[789]|20)\d\d\b)")  # an authority may end in a year
_MOST_TYPED = 20  # a longer list is a flora, where Malva sylvestris is no slip for Malus sylvestris
_LETTERS_PER_SLIP = 4
_LONGEST_NAME = 60


class Restriction(NamedTuple):
    allowed: frozenset[str]
    absent: tuple[str, ...]  # the listed names that stand for none of the model's species


def allowed_species(
    listed: Iterable[str] | None, species: Sequence[str], taxa: Taxa
) -> frozenset[str] | None:
    """Those of `species` that a list, or a text with commas, stands for. None allows all."""
    return None if listed is None else restrict(listed, species, taxa).allowed


def restrict(listed: Iterable[str], species: Sequence[str], taxa: Taxa) -> Restriction:
    """A name that the model lacks is passed over, unless it looks like a slip for one that it has."""
    texts = (listed,) if isinstance(listed, str) else tuple(listed)
    if odd := [text for text in texts if not isinstance(text, str)]:
        raise ModelError(f"The list of species holds {odd[0]!r}, which is no name.", code="unknown_species")
    return _restrict(texts, tuple(species), taxa)


@lru_cache(8)  # a list is given again with each tree
def _restrict(texts: tuple[str, ...], species: tuple[str, ...], taxa: Taxa) -> Restriction:
    parts = (part for text in texts for part in ([text] if text in species else _BETWEEN.split(text)))
    names = list(filter(None, map(str.strip, parts)))
    matcher = Matcher(species, taxa)
    matches = {name: matcher.match(name) for name in names}
    allowed = frozenset(label for labels in matches.values() for label in labels)
    absent = tuple(name for name, labels in matches.items() if not labels)
    # To drop a species that was meant would hand its confidence to the others.
    left = [label for label in species if label not in allowed]
    _refuse_buried(names, left)
    if strange := [name for name in absent if not taxa.knows(name)]:
        _refuse_slips(strange, left, taxa, slips=2 if len(names) <= _MOST_TYPED else 1)
    if not allowed:
        offer = suggest(names[0], species) if names else "The list is empty."
        raise ModelError(f"The model knows none of the listed species. {offer}", code="unknown_species")
    return Restriction(allowed, absent)


def _refuse_buried(names: Iterable[str], left: Sequence[str]) -> None:
    """As in `Quercus ilex Celtis australis` and `1. Quercus ilex`."""
    labels = {(latin.genus, latin.epithet): label for label in left if (latin := latin_in(label))}
    for name in names:
        words = re.findall(r"\w+", species_key(re.sub(r"\(.*\)", "", name)))
        for pair in pairwise(words[1:] if latin_in(name) else words) if "x" not in words else ():
            if pair in labels:
                raise ModelError(
                    f"{name!r} holds {labels[pair]!r} and more. Write one name at a time, with commas between.",
                    code="unknown_species",
                )


def _refuse_slips(names: Iterable[str], left: Sequence[str], taxa: Taxa, slips: int) -> None:
    """Two words are a slip apart if they are equal once a letter is dropped from one or both."""
    meant = {
        variant: name
        for label in left
        for name in (*taxa.names_of(taxa.genus(label) or label), *taxa.names_of(label))
        for variant in _shortened(name, slips)
    }
    epithets = {parse(label).epithet: label for label in left}
    for name in names:
        typed = _shortened(name, slips) | _shortened(
            parse(name).species if parse(name).epithet else "", slips
        )
        nearest = max(sorted(typed & meant.keys()), key=len, default="")
        if offer := meant.get(nearest) or epithets.get(name.lower()):
            raise ModelError(
                f"The model does not know {name!r}. Did you mean {offer!r}? Mend it, or take it off the list.",
                code="unknown_species",
            )


def _shortened(name: str, slips: int) -> set[str]:
    key = common_key(name)[:_LONGEST_NAME]
    variants = {key} - {""}
    for _ in range(min(slips, (len(key) + 1) // _LETTERS_PER_SLIP)):
        variants |= {
            word[:at] + word[at + 1 :] for word in variants for at in range(len(word)) if word[at].isalpha()
        }
    return variants

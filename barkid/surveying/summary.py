"""What each tree is taken to be, and how many there are of each species, genus and family."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from barkid.errors import DataError
from barkid.pipeline.verdict import RANKS
from barkid.surveying.columns import Cells, Counts, is_tree, text_in
from barkid.taxa.labels import match_labels
from barkid.taxa.lookup import Taxa

UNDETERMINED = "(not determined)"


@lru_cache(2**12)
def lineage(name: str, known: tuple[str, ...], taxa: Taxa) -> tuple[str | None, str | None, str | None]:
    """The species, genus and family that a name in a sheet stands for, as far as it tells them."""
    if not name:
        return None, None, None
    with suppress(DataError):  # a name that may mean several species
        name = match_labels([name], known, taxa).mapping[name]
    if name not in known and not taxa.genus(name) and (called := taxa.called(name)):
        name = called[0] if len(called) == 1 else next(filter(taxa.is_group, called), name)
    return None if name not in known and taxa.is_group(name) else name, taxa.genus(name), taxa.family(name)


def name_in(cells: Cells) -> str:
    """The user's name for a tree, or else as much as barkid is sure of."""
    return text_in(cells, "species") or text_in(cells, "verdict")


def count_trees(rows: Iterable[Cells], known: tuple[str, ...], taxa: Taxa, lang: str) -> Counts:
    lineages = [lineage(name_in(cells), known, taxa) for cells in rows if is_tree(cells)]
    counts: Counts = {}
    for at, rank in enumerate(RANKS):
        tally = Counter(each[at] for each in lineages)
        names = sorted(tally, key=lambda name: (not name, -tally[name], name))
        counts[rank] = [(n or UNDETERMINED, n and taxa.common_name(n, lang), tally[n]) for n in names]
    return counts

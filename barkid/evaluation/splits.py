"""Divide photos into rows to train on and rows to score."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.contracts.folds import assign_folds
from barkid.data.records import Photo
from barkid.errors import DataError, suggest
from barkid.pipeline.grouped import GroupedPhotos

DEFAULT_FOLDS = 5
_SHARES_OF_TREES = 3


@attrs.frozen(kw_only=True)
class Protocol:
    """How to split. By default: the data's own split, or else 5 folds by tree.

    Asking for cross-validation on data with a split uses its `train` rows alone, unless `ignore_split` is set.
    `by` is `tree`, a column's name, or `photo`, which leaks and is only for comparing with papers. By `dataset`
    or `source`, each is left out in turn unless `folds` is given. A photo's source is by default its data set.
    """

    folds: int | None = None
    repeats: int = 1
    by: str = "tree"
    leave_one_out: bool = False
    ignore_split: bool = False

    def __attrs_post_init__(self) -> None:
        if (self.folds is not None and self.folds < 2) or self.repeats < 1:
            raise DataError("Cross-validation needs at least 2 folds and 1 repeat.")
        if self.leave_one_out and (self.folds or self.repeats > 1):
            raise DataError("Leave-one-out has only one set of folds: drop --folds and --repeats.")

    @property
    def across_collections(self) -> bool:
        """Collections differ in their species, so only those that a fold has learned are scored."""
        return self.by.casefold() in ("dataset", "source")


@attrs.frozen(eq=False)
class Fold:
    """`number` counts from 1 in each repeat. `left_out` is the column's value, if the fold has just one."""

    number: int
    left_out: str | None
    learn: Array
    scored: Array


@attrs.frozen(eq=False)
class Plan:
    """`rounds[repeat, row]` is the fold that scores a row, or -1 if it only trains.

    Each of `kept_apart` numbers the rows, as by tree. No fold trains on a number that it scores.
    A fold may be scored in several `parts`, which `rounds` then numbers in a row.
    `leaking` marks the rows that are scored with their own tree in training, in a split that leaks.
    """

    description: str
    rounds: Array
    kept_apart: tuple[Array, ...]
    notes: tuple[str, ...] = ()
    leaking: Array | None = None
    names: tuple[str, ...] = ()
    parts: int = 1

    def __len__(self) -> int:
        return sum(len(np.unique(folds[folds >= 0])) for folds in self.rounds)

    def __iter__(self) -> Iterator[Fold]:
        for folds in self.rounds:
            for fold in np.unique(folds[folds >= 0]):
                scored = np.flatnonzero(folds == fold)
                barred = [np.isin(numbers, numbers[scored]) for numbers in self.kept_apart]
                whole = int(fold) // self.parts
                name = self.names[whole] if self.names else None
                yield Fold(whole + 1, name, np.flatnonzero(~np.any(barred, axis=0)), scored)


def photos_in_play(photos: tuple[Photo, ...], protocol: Protocol) -> tuple[tuple[Photo, ...], list[str]]:
    """Cross-validation is for choosing, so it never sees the test rows."""
    if protocol == Protocol() or protocol.ignore_split:
        return photos, []
    kept = tuple(photo for photo in photos if photo.split != "test")
    if not kept:
        raise DataError("Every photo is marked test. To cross-validate on them, pass --ignore-split.")
    note = f"Cross-validating on the {len(kept)} train rows alone; --ignore-split would add the test rows."
    return kept, [note] if len(kept) < len(photos) else []


def surely_learned(photos: Sequence[Photo], protocol: Protocol) -> tuple[list[Photo], Fraction]:
    """Photos, and a share of them that some fold will train on, as far as that is known without reading any."""
    if protocol == Protocol() and any(photo.split == "test" for photo in photos):
        return [photo for photo in photos if photo.split != "test"], Fraction(1)
    if protocol.by not in ("tree", "photo"):  # trees that span its values leave less to train on
        return [], Fraction(0)
    trees = {(photo.species, photo.tree) for photo in photos}
    folds = min(len(trees), len(photos) if protocol.leave_one_out else protocol.folds or DEFAULT_FOLDS)
    return list(photos), 1 - Fraction(1, max(folds, 2))


def make_plan(grouped: GroupedPhotos, protocol: Protocol, seed: int) -> Plan:
    is_test = np.array([photo.split == "test" for photo in grouped.photos])
    if protocol == Protocol() and is_test.any():
        return _given_split(grouped, is_test)
    each_alone = np.arange(len(grouped.photos))
    by = protocol.by
    units = {"tree": grouped.groups, "photo": each_alone}.get(by)
    names: tuple[str, ...] = ()
    if units is None:
        values = [_column(photo, by) for photo in grouped.photos]
        _, firsts, units = np.unique(
            [each.casefold() for each in values], return_index=True, return_inverse=True
        )
        names = tuple(values[row] for row in firsts)
    available = len(np.unique(units))
    if available < 2:
        advice = " Name several data sets, or fill in a column `source`." * protocol.across_collections
        raise DataError(f"All photos have the same {by}, so none can be held out.{advice}")
    labels = np.array([photo.species for photo in grouped.photos])
    if protocol.leave_one_out or (
        protocol.across_collections and not protocol.folds and protocol.repeats == 1
    ):
        rounds, description = units[None], f"leave one {by} out"
    else:
        count, names = min(protocol.folds or DEFAULT_FOLDS, available), ()
        rounds = np.array(
            [assign_folds(labels, units, count, seed + repeat) for repeat in range(protocol.repeats)]
        )
        description = f"{count} folds by {by}" + (
            f", {protocol.repeats} repeats" if protocol.repeats > 1 else ""
        )
    if by == "photo":
        shared = _in_several(grouped.groups, rounds[0])
        note = (
            f"Splitting by photo is leaky: {shared.sum()} photos are scored with their own tree in training."
        )
        return Plan(description, rounds, (each_alone,), (note,), shared)
    spanning = _in_several(grouped.groups, units)
    if not spanning.any():
        return Plan(description, rounds, (grouped.groups,), names=names)
    # A tree photographed in each season would be on both sides, or else leave nothing to train on.
    share = np.where(spanning, assign_folds(labels, grouped.groups, _SHARES_OF_TREES, seed), 0)
    note = (
        f"{spanning.sum()} photos are of trees with more than one {by}. So each fold is scored in "
        f"{_SHARES_OF_TREES} parts, each trained without its own {by} and without its own trees."
    )
    rounds = rounds * _SHARES_OF_TREES + share
    return Plan(description, rounds, (grouped.groups, units), (note,), names=names, parts=_SHARES_OF_TREES)


def _in_several(groups: Array, units: Array) -> Array:
    """Whether each row's group has rows in more than one unit."""
    distinct = np.unique(np.column_stack([groups, units]), axis=0)
    return np.bincount(distinct[:, 0])[groups] > 1


def _given_split(grouped: GroupedPhotos, is_test: Array) -> Plan:
    training = {(p.species, p.tree) for p in grouped.photos if p.tree and p.split != "test"}
    by_id = is_test & np.array([(photo.species, photo.tree) in training for photo in grouped.photos])
    alike = is_test & ~by_id & np.isin(grouped.groups, grouped.groups[~is_test])
    notes = []
    if training:
        notes.append(f"{by_id.sum()} of {is_test.sum()} test photos share a tree with training.")
    if alike.any():
        notes.append(
            f"{alike.sum()} {'more ' * bool(training)}test photos seem to be of a tree in training, "
            "going by duplicates and bursts."
        )
    rounds = np.where(is_test, 0, -1)[None]
    return Plan(
        "the given split",
        rounds,
        (is_test,),
        tuple(notes),
        shared if (shared := by_id | alike).any() else None,
    )


def _column(photo: Photo, name: str) -> str:
    dataset = photo.dataset or "data set"
    columns = {"dataset": dataset, **{key.casefold(): value for key, value in photo.extra.items()}} | {
        "organ": photo.organ,
        "type": photo.type,
        "author": photo.author,
        "source": photo.collection or dataset,
    }
    if name.casefold() not in columns:
        raise DataError(
            f"The data has no column {name!r} to split by. {suggest(name, ['tree', 'photo', *columns])}"
        )
    if not (value := (columns[name.casefold()] or "").strip()):
        raise DataError(
            f"{photo.name} has no {name}. Fill that column in for every photo, or split by another."
        )
    return value

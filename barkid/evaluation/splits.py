"""Divide photos into rows to train on and rows to score."""

from collections.abc import Iterator

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.contracts.folds import assign_folds
from barkid.data.records import Photo
from barkid.errors import DataError, suggest
from barkid.pipeline.grouped import GroupedPhotos

DEFAULT_FOLDS = 5
_SHARES_OF_TREES = 3
_FIELD_OF_COLUMN = {"organ": "organ", "type": "type", "author": "author", "source": "collection"}


@attrs.frozen(kw_only=True)
class Protocol:
    """How to split. By default: the data's own split, or else 5 folds by tree.

    Asking for cross-validation on data with a split uses its `train` rows alone, unless `ignore_split` is set.
    `by` is `tree`, a column's name, or `photo`, which leaks and is only for comparing with papers.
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


@attrs.frozen(eq=False)
class Plan:
    """`rounds[repeat, row]` is the fold that scores a row, or -1 if it only trains.

    Each of `kept_apart` numbers the rows, as by tree. No fold trains on a number that it scores.
    """

    description: str
    rounds: Array
    kept_apart: tuple[Array, ...]
    leaky: bool
    notes: tuple[str, ...] = ()
    shared_with_training: int = 0

    def __len__(self) -> int:
        return sum(len(np.unique(folds[folds >= 0])) for folds in self.rounds)

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        for folds in self.rounds:
            for fold in np.unique(folds[folds >= 0]):
                scored = np.flatnonzero(folds == fold)
                barred = [np.isin(numbers, numbers[scored]) for numbers in self.kept_apart]
                yield np.flatnonzero(~np.any(barred, axis=0)), scored


def photos_in_play(photos: tuple[Photo, ...], protocol: Protocol) -> tuple[tuple[Photo, ...], list[str]]:
    """Cross-validation is for choosing, so it never sees the test rows."""
    if protocol == Protocol() or protocol.ignore_split:
        return photos, []
    kept = tuple(photo for photo in photos if photo.split != "test")
    if not kept:
        raise DataError("Every photo is marked test. To cross-validate on them, pass --ignore-split.")
    note = f"Cross-validating on the {len(kept)} train rows alone; --ignore-split would add the test rows."
    return kept, [note] if len(kept) < len(photos) else []


def make_plan(grouped: GroupedPhotos, protocol: Protocol, seed: int) -> Plan:
    is_test = np.array([photo.split == "test" for photo in grouped.photos])
    if protocol == Protocol() and is_test.any():
        return _given_split(grouped, is_test)
    each_alone = np.arange(len(grouped.photos))
    by = protocol.by
    units = {"tree": grouped.groups, "photo": each_alone}.get(by)
    if units is None:
        units = np.unique([_column(photo, by) for photo in grouped.photos], return_inverse=True)[1]
    available = len(np.unique(units))
    if available < 2:
        raise DataError(f"All photos have the same {by}, so none can be held out.")
    labels = np.array([photo.species for photo in grouped.photos])
    if protocol.leave_one_out:
        rounds, description = units[None], f"leave one {by} out"
    else:
        count = min(protocol.folds or DEFAULT_FOLDS, available)
        rounds = np.array(
            [assign_folds(labels, units, count, seed + repeat) for repeat in range(protocol.repeats)]
        )
        description = f"{count} folds by {by}" + (
            f", {protocol.repeats} repeats" if protocol.repeats > 1 else ""
        )
    if by == "photo":
        shared = int(_in_several(grouped.groups, rounds[0]).sum())
        note = f"Splitting by photo is leaky: {shared} photos are scored with their own tree in training."
        return Plan(f"{description} (leaky)", rounds, (each_alone,), True, (note,), shared)
    spanning = _in_several(grouped.groups, units)
    if not spanning.any():
        return Plan(description, rounds, (grouped.groups,), False)
    # A tree photographed in each season would be on both sides, or else leave nothing to train on.
    share = np.where(spanning, assign_folds(labels, grouped.groups, _SHARES_OF_TREES, seed), 0)
    note = (
        f"{spanning.sum()} photos are of trees with more than one {by}. So each fold is scored in "
        f"{_SHARES_OF_TREES} parts, each trained without its own {by} and without its own trees."
    )
    return Plan(description, rounds * _SHARES_OF_TREES + share, (grouped.groups, units), False, (note,))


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
    shared = int((by_id | alike).sum())
    description = "the given split" + (" (leaky)" if shared else "")
    rounds = np.where(is_test, 0, -1)[None]
    return Plan(description, rounds, (is_test,), bool(shared), tuple(notes), shared)


def _column(photo: Photo, name: str) -> str:
    columns = {key.casefold(): value for key, value in photo.extra.items()} | {
        column: getattr(photo, field) for column, field in _FIELD_OF_COLUMN.items()
    }
    if name.casefold() not in columns:
        raise DataError(
            f"The data has no column {name!r} to split by. {suggest(name, ['tree', 'photo', *columns])}"
        )
    if not (value := (columns[name.casefold()] or "").strip()):
        raise DataError(
            f"{photo.name} has no {name}. Fill that column in for every photo, or split by another."
        )
    return value.casefold()

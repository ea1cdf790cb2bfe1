"""Read whatever users name as DATA or INPUT."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from barkid.data.records import DataSet, Photo
from barkid.files import StrPath


@attrs.frozen(kw_only=True)
class Layout:
    """What the user says about data that does not speak for itself."""

    organ: str | None = None
    columns: Mapping[str, str] = attrs.field(factory=dict)
    photo_folder: Path | None = None
    tree_pattern: str | None = None


Data = DataSet | StrPath | Sequence[DataSet | StrPath]


def read_data(data: Data, layout: Layout | None = None) -> DataSet:
    """One labelled data set, from one or several."""
    if isinstance(data, DataSet):
        return data
    paths = data if isinstance(data, list | tuple) else [data]
    return DataSet(tuple(photo for path in paths for photo in _read(Path(path))))


def read_inputs(paths: Sequence[StrPath], layout: Layout | None = None) -> Iterator[Photo]:
    """The photos to identify, in the order given."""
    for path in map(Path, paths):
        yield from _read(path) if path.is_dir() or path.suffix == ".csv" else [Photo(path, str(path))]


def _read(path: Path) -> Iterator[Photo]:
    if path.is_dir():
        for file in sorted(path.rglob("*.[jJ][pP][gG]")):
            parts = file.relative_to(path).parts
            split = parts[0] if parts[0] in ("train", "test") else None
            parts = parts[bool(split) :]
            yield Photo(file, str(file), parts[0], parts[1] if len(parts) > 2 else None, split=split)
        return
    for row in csv.DictReader(path.read_text("utf-8-sig").splitlines()):
        file = path.parent / row.pop("path")
        yield Photo(file, str(file), **row)

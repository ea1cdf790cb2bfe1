"""Data that lists its photos by URL, which only `barkid download` fetches."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from barkid.data.layout import Layout
from barkid.data.listing import is_listable, list_files
from barkid.data.names import word_key
from barkid.errors import DataError


def refuse_export_sheet(sheet: str, headings: Sequence[str], layout: Layout) -> None:
    """Unless it has been given a column of paths, or the user says where its photos lie."""
    keys = set(map(word_key, headings))
    if "image url" in keys and "path" not in keys and not layout.columns and not layout.photo_folder:
        raise _needs_download(sheet)


def refuse_only_urls(sheet: str, missing: Sequence[str], photos: int) -> None:
    if len(missing) == photos and all(cell.lower().startswith(("http://", "https://")) for cell in missing):
        raise _needs_download(sheet)


def refuse_export_folders(paths: Iterable[Path]) -> None:
    """For folders and zips in which no photo was found."""
    for path in filter(is_listable, paths):
        for file in next(filter(None, list_files(path, lambda _: None)), []):
            if file.stem + file.suffix == "meta.xml" or (file.stem + file.suffix).startswith("observations"):
                raise _needs_download(str(path))


def _needs_download(name: str) -> DataError:
    return DataError(
        f"{name} lists its photos by URL. Fetch an iNaturalist or GBIF export's photos first, with "
        "`barkid download EXPORT -o FOLDER`. If you have them already, name their folder with --photos.",
        code="needs_download",
    )

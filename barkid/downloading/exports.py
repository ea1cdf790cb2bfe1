"""The photos that an iNaturalist CSV export or a Darwin Core archive offers."""

import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import attrs

from barkid.data.listing import File, Tell, is_listable, list_files
from barkid.data.names import tidy, word_key
from barkid.data.tables import read_table, text_of
from barkid.downloading.darwin_core import ID, Archive, Record
from barkid.errors import DataError
from barkid.taxa.latin import parse

_NEEDED = ("image_url", "scientific_name")
_COLUMNS = (*_NEEDED, "id", "uuid", "url", "user_login", "user_id", "user_name", "license", "quality_grade")
_COLUMNS_ON_TAXA = ("iconic_taxon_name", "taxon_species_name")
_OCCURRENCE_TERMS = {"species", "scientificName", "taxonRank", "kingdom", "basisOfRecord", "recordedBy"}
_MEDIA_TERMS = {"identifier", "accessURI", "type", "format", "creator", "rightsHolder", "license", "rights"}
_NO_PHOTO = re.compile("sound|audio|video|moving|text|pdf|interactive", re.IGNORECASE)
_ABOVE_SPECIES = re.compile("kingdom|phylum|class|order|family|tribe|genus|section", re.IGNORECASE)
_RESERVED_PHOTOS = "://static.inaturalist.org/"

_WHAT_TO_GIVE = (
    "Name iNaturalist's CSV export with the columns image_url and scientific_name, "
    "or GBIF's download in the format Darwin Core Archive."
)


@attrs.frozen
class Offer:
    """One photo. `species` is empty where its observation is named less exactly."""

    url: str
    species: str
    observation: str
    observer: str
    author: str
    licence: str
    is_living_plant: bool = True
    is_confirmed: bool = True


def read_export(path: Path, tell: Tell) -> Iterator[Offer]:
    """From a CSV file, or from a zip or folder that holds one or an archive's `meta.xml`."""
    if not is_listable(path):
        return _inaturalist(File.at(path), tell)
    folders = [folder for folder in list_files(path, tell) if folder]
    for folder in folders:
        files = {Path(file.name).name: file for file in folder}
        if "meta.xml" in files:
            return _darwin_core(Archive(files["meta.xml"], files), path)
    sheets = [file for folder in folders for file in folder if file.suffix == ".csv"]
    if len(sheets) != 1:
        raise DataError(f"{path} holds no meta.xml, and {len(sheets)} CSV files. {_WHAT_TO_GIVE}")
    return _inaturalist(sheets[0], tell)


def _inaturalist(file: File, tell: Tell) -> Iterator[Offer]:
    table = read_table(file, set(map(word_key, _COLUMNS)), tell)
    headings = list(map(word_key, table.headings))
    places = {
        column: headings.index(word_key(column))
        for column in (*_COLUMNS, *_COLUMNS_ON_TAXA)
        if word_key(column) in headings
    }
    if lacking := [column for column in _NEEDED if column not in places]:
        raise DataError(f"{file} has no column {' or '.join(lacking)}. {_WHAT_TO_GIVE}")
    for number, cells in table.body().items():
        if len(cells) > len(headings) and not table.is_workbook:
            raise DataError(f"{file}, row {number}: there are more cells than headings. Download it again.")
        row = {column: text_of(cells[at]) for column, at in places.items() if at < len(cells)}
        if url := row.get("image_url"):
            yield Offer(
                url,
                species=_species(_first(row, "taxon_species_name", "scientific_name")),
                observation=_first(row, "id", "uuid", "url", "image_url"),
                observer=_first(row, "user_login", "user_id", "user_name"),
                author=_first(row, "user_name", "user_login", "user_id"),
                # The column is the observation's licence. Photos that have none are served from their own host.
                licence="" if _RESERVED_PHOTOS in url else _first(row, "license"),
                is_living_plant=word_key(_first(row, "iconic_taxon_name")) in ("plantae", ""),
                is_confirmed=word_key(_first(row, "quality_grade")) in ("research", ""),
            )


def _darwin_core(archive: Archive, path: Path) -> Iterator[Offer]:
    media = [*archive.tables("Multimedia"), *archive.tables("Image")]
    cores = [table for table in archive.tables("Occurrence") if table.tag.endswith("core")]
    if not cores or not media:
        raise DataError(f"{path} has no table of {'multimedia' if cores else 'occurrences'}. {_WHAT_TO_GIVE}")
    occurrences = {each.get(ID): _occurrence(each) for each in archive.records(cores[0], _OCCURRENCE_TERMS)}
    linked = False
    for table in media:
        for record in archive.records(table, _MEDIA_TERMS):
            url = _first(record, "accessURI", "identifier")
            is_photo = url and not _NO_PHOTO.search(_first(record, "type") + _first(record, "format"))
            if is_photo and ID in record and record[ID] in occurrences:
                linked = True
                species, observer, is_living_plant = occurrences[record[ID]]
                author = _first(record, "creator", "rightsHolder") or observer
                # An occurrence's licence is for its data, and says nothing of its photos.
                licence = _first(record, "license", "rights")
                yield Offer(url, species, record[ID], observer or author, author, licence, is_living_plant)
    if not linked:
        raise DataError(
            f"{path} has no photo with the id of one of its occurrences. Download it again, unedited."
        )


def _occurrence(record: Record) -> tuple[str, str, bool]:
    name = "" if _ABOVE_SPECIES.search(_first(record, "taxonRank")) else _first(record, "scientificName")
    is_plant = word_key(_first(record, "kingdom")) in ("plantae", "viridiplantae", "")
    is_dead = re.match("preserved|fossil", _first(record, "basisOfRecord"), re.IGNORECASE)
    species = _species(_first(record, "species") or name)
    return species, _first(record, "recordedBy"), is_plant and not is_dead


def _first(row: Record, *columns: str) -> str:
    """Interned, as a few names and licences fill a million rows."""
    return sys.intern(next(filter(None, map(row.get, columns)), ""))


@lru_cache(4096)
def _species(name: str) -> str:
    """Without authority and subspecies, so that all photos of a species share a label."""
    latin = parse(name)
    if " " not in latin.species:
        return ""
    is_hybrid = tidy(name.replace("×", " x ")).lower().split()[1] == "x"
    return sys.intern(f"{latin.genus.capitalize()} {'x ' if is_hybrid else ''}{latin.epithet}")

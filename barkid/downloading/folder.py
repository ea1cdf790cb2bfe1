"""The folder that a download fills. A rerun adds to it, and keeps what the user changed in the manifest."""

import hashlib
import re
from pathlib import Path

from barkid.data.listing import File, Tell
from barkid.data.names import word_key
from barkid.data.tables import Cells, read_table, text_of
from barkid.data.writing import write_table
from barkid.downloading.exports import Offer
from barkid.errors import OutputError
from barkid.files import check_output, replacing

COLUMNS = ("path", "species", "organ", "tree", "source", "author", "licence", "url")


class Folder:
    """`manifest.csv` and `photos/`, and a hidden record of the photos that the manifest has ever listed."""

    def __init__(self, root: Path, tell: Tell) -> None:
        self.manifest, self._photos, self._record = root / "manifest.csv", root / "photos", root / ".listed"
        self._tell = tell
        self._listed = self._stems_in(*self._read())
        has_record = self.manifest.exists() and self._record.exists()
        self._ever_listed = set(self._record.read_text("ascii", "replace").split() if has_record else ())
        try:
            self._photos.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"Cannot make {self._photos}: {error.strerror}. Choose another.") from error
        check_output(self.manifest)
        self._files = {file.stem: file.name for file in self._photos.iterdir()}
        self._taken: list[Offer] = []

    def has(self, offer: Offer) -> bool:
        return _stem(offer) in self._files

    def was_removed(self, offer: Offer) -> bool:
        """Whether the user deleted the photo's row."""
        return _stem(offer) in self._ever_listed and _stem(offer) not in self._listed

    def save(self, offer: Offer, content: bytes, suffix: str) -> None:
        with replacing(self._photos / (_stem(offer) + suffix)) as file:
            file.write(content)
        self._files[_stem(offer)] = _stem(offer) + suffix

    def take(self, offer: Offer) -> None:
        """Mark a saved photo for the manifest."""
        self._taken.append(offer)

    def write_manifest(self) -> None:
        """Add the new photos' rows below those that are there now."""
        new = [offer for offer in self._taken if _stem(offer) not in self._listed]
        if not new:
            return
        headings, rows = self._read()
        headings += [column for column in COLUMNS if column not in map(word_key, headings)]
        added = [[row.get(word_key(heading), "") for heading in headings] for row in map(self._row, new)]
        with replacing(self.manifest) as file:
            write_table(file, ".csv", headings, [*rows, *added])
        with replacing(self._record) as file:
            file.write("\n".join(sorted(self._ever_listed | set(map(_stem, self._taken)))).encode())

    def _row(self, offer: Offer) -> dict[str, str]:
        path = f"{self._photos.name}/{self._files[_stem(offer)]}"
        cells = path, offer.species, "", offer.observation, offer.observer, offer.author, offer.licence
        return dict(zip(COLUMNS, (*cells, offer.url), strict=True))

    def _read(self) -> tuple[list[str], list[Cells]]:
        if not self.manifest.exists():
            return [], []
        table = read_table(File.at(self.manifest), set(COLUMNS), self._tell)
        if not {"path", "url"} <= set(map(word_key, table.headings)) or min(table.rows) < table.header:
            raise OutputError(f"{self.manifest} is not as a download wrote it. Choose another folder.")
        return list(table.headings), list(table.body().values())

    @staticmethod
    def _stems_in(headings: list[str], rows: list[Cells]) -> set[str]:
        at = list(map(word_key, headings)).index("path") if headings else 0
        return {Path(text_of(row[at]).replace("\\", "/")).stem for row in rows if at < len(row)}


def _stem(offer: Offer) -> str:
    """No text of the export reaches the disk. iNaturalist's queries change between exports."""
    url = re.sub(r"\?\d+$", "", offer.url)
    return hashlib.sha256(url.encode(errors="replace")).hexdigest()[:20]

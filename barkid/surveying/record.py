"""What a rerun must know and the sheet cannot say, in a hidden file beside it. It holds no position."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import attrs
import cattrs

from barkid.data.names import trimmed
from barkid.errors import ModelError
from barkid.files import StrPath, replacing
from barkid.model import READY_MODEL, Model, load

_OWN_ID = re.compile(r"T(\d{1,9})")


@attrs.define
class Record:
    """`photos` has the mark and the clock of each that was surveyed, even if its row has since been deleted."""

    model: str | None = None
    lang: str | None = None
    species: list[str] | None = None
    last_number: int = 0
    photos: dict[str, tuple[str, float | None]] = attrs.field(factory=dict)

    @classmethod
    def of(cls, sheet: Path) -> Record:
        """Empty if it is lost, as when the sheet was sent on alone."""
        with suppress(OSError, ValueError, TypeError, cattrs.BaseValidationError):
            return cattrs.structure(json.loads(_place(sheet).read_bytes()), cls)
        return cls()

    def save(self, sheet: Path) -> None:
        with replacing(_place(sheet)) as file:
            file.write(json.dumps(attrs.asdict(self, recurse=False)).encode())

    def load_model(self, given: Model | StrPath | None, sheet: Path) -> Model:
        """The `given` model, which is noted for next time; or else that of last time."""
        if isinstance(given, Model):
            return given
        if given:
            is_file = Path(given).is_file()
            self.model = relative_name(given, sheet) if is_file else str(given)
            return load(given)
        beside = sheet.parent / (self.model or READY_MODEL)
        try:
            return load(beside if self.model and beside.is_file() else self.model or READY_MODEL)
        except ModelError as error:
            raise ModelError(f"{sheet} was made with {self.model}. Name a model with -m. {error}") from error

    def pass_over(self, ids: Iterable[str]) -> None:
        """So that no id is given twice."""
        numbers = (int(found[1]) for each in ids if (found := _OWN_ID.fullmatch(each)))
        self.last_number = max(self.last_number, max(numbers, default=0))

    def new_id(self) -> str:
        """With a letter, so that no spreadsheet takes it for a number or a date."""
        self.last_number += 1
        return f"T{self.last_number:04}"


def relative_name(path: StrPath, sheet: Path) -> str:
    """A file's path from the sheet's folder, so that the two can be moved together."""
    try:
        name = os.path.relpath(path, sheet.parent)
        if name.startswith(os.pardir):  # which leads up from where a link points, not from the link
            name = os.path.relpath(Path(path).parent.resolve() / Path(path).name, sheet.parent.resolve())
    except ValueError:  # on another drive
        name = str(Path(path).resolve())
    return trimmed(name.replace(os.sep, "/"))  # as a cell is read back


def _place(sheet: Path) -> Path:
    return sheet.with_name(f".{sheet.name}.json")

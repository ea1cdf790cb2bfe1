"""Surveys as CSV and as GeoJSON."""

import codecs
import csv
import io
import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from barkid.data.answer_sheets import KNOWN_HEADINGS, names_in
from barkid.data.geojson import read_features
from barkid.data.tables import MAX_SHEET_BYTES, csv_table, decode, table_of_features
from barkid.data.writing import csv_line, guarded
from barkid.surveying.columns import WIDTHS, Cells, position_in
from barkid.surveying.sheet import Sheet


def _plain(value: object) -> object:
    return value.isoformat() if isinstance(value, datetime) else value


class CsvSheet(Sheet):
    """It keeps the separator, decimal mark and line ends that a spreadsheet gave it."""

    def __init__(self, path: Path, content: bytes) -> None:
        super().__init__(
            path, content, table := csv_table(str(path), content, KNOWN_HEADINGS, lambda _note: None)
        )
        text, self._delimiter = decode(str(path), content, lambda _note: None), table.delimiter or ","
        self._ending = "\r\n" if "\r\n" in text else "\n"
        self._encoding = (
            "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        )
        self._declared = text.lstrip('"').lower().startswith("sep=")
        longest = csv.field_size_limit(MAX_SHEET_BYTES)
        try:
            lines = csv.reader(
                io.StringIO(text, newline=""), delimiter=self._delimiter, skipinitialspace=True
            )
            self._lines: list[list[Any]] = list(lines)[self._declared :]
        finally:
            csv.field_size_limit(longest)
        del self._lines[max(table.rows) :]
        numbers = (str(row.get(key)) for row in self.rows.values() for key in ("confidence", "latitude"))
        self._decimal = "," if any("," in number for number in numbers) else "."

    @staticmethod
    def blank(headings: Sequence[str]) -> bytes:
        return csv_line(headings).encode()

    def _put(self, number: int, cells: Cells) -> None:
        self._lines += [[] for _ in range(number - len(self._lines))]
        line = self._lines[number - 1]
        line += [""] * (self.width - len(line))
        for heading, value in cells.items():
            if isinstance(value, float):
                value = f"{value:.7f}".rstrip("0").rstrip(".").replace(".", self._decimal)
            line[self.columns[heading]] = guarded(value) if isinstance(value, str) else _plain(value)

    def _next_row(self) -> int:
        return len(self._lines) + 1

    def remove(self, number: int) -> bool:
        del self._lines[number - 1]
        return True

    def content(self) -> bytes:
        text = io.StringIO(newline="")
        text.write(f"sep={self._delimiter}{self._ending}" * self._declared)
        lines = (line and line + [""] * (self.width - len(line)) for line in self._lines)
        csv.writer(text, delimiter=self._delimiter, lineterminator=self._ending).writerows(lines)
        return text.getvalue().encode(self._encoding, "backslashreplace")


class GeoJsonSheet(Sheet):
    """Row 2 is the first feature, as if the properties' names stood in row 1."""

    def __init__(self, path: Path, content: bytes) -> None:
        self._collection = read_features(str(path), content, for_writing=True)
        self._features = self._collection["features"]
        super().__init__(path, content, table := table_of_features(str(path), self._collection))
        self._spelled = list(table.headings)

    @staticmethod
    def blank() -> bytes:
        return b'{"type": "FeatureCollection", "features": []}'

    def add_column(self, heading: str) -> None:
        if heading not in self.columns:
            self.columns[heading] = len(self._spelled)
            self._spelled.append(heading)

    def _put(self, number: int, cells: Cells) -> None:
        if number == self._next_row():
            self._features.append(
                {"type": "Feature", "geometry": None, "properties": dict.fromkeys(self._spelled)}
            )
        feature = self._features[number - 2]
        for heading, value in cells.items():
            value = names_in(str(value or "")) if heading == "photos" else _plain(value)
            feature["properties"][self._spelled[self.columns[heading]]] = None if value == "" else value
        if "latitude" in cells:
            position = position_in(cells)
            feature["geometry"] = position and {"type": "Point", "coordinates": position[::-1]}

    def has_own_cells(self, number: int) -> bool:
        properties = self._features[number - 2]["properties"]
        return any(value is not None for key, value in properties.items() if key not in WIDTHS)

    def _next_row(self) -> int:
        return len(self._features) + 2

    def remove(self, number: int) -> bool:
        del self._features[number - 2]
        return True

    def content(self) -> bytes:
        """A feature on each line."""
        others = {key: value for key, value in self._collection.items() if key not in ("features", "bbox")}
        features = ",\n".join(json.dumps(each, ensure_ascii=False) for each in self._features)
        text = f'{json.dumps(others, ensure_ascii=False)[:-1]}, "features": [\n{features}\n]}}\n'
        return text.encode(errors="backslashreplace")

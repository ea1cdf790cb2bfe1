"""From photos to the cells of their trees."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from barkid.data.answer_sheets import file_at, in_one_cell, names_in
from barkid.data.names import organ_in
from barkid.data.records import Photo
from barkid.model import Model, Outcome
from barkid.pipeline.prediction import PhotoPrediction
from barkid.surveying.columns import (
    TIME_AND_PLACE,
    Cells,
    Counts,
    answer_cells,
    capture_cells,
    photos_in,
    text_in,
)
from barkid.surveying.grouping import Limits, Sighting, find_trees
from barkid.surveying.roll import Entry
from barkid.surveying.sheet import Sheet
from barkid.surveying.summary import count_trees

MOST_PHOTOS = 100  # of one row: a workbook's cell holds no more names

_OF_NO_TREE = ("blank", "not_a_plant", "garden_flower")


@attrs.frozen
class Namer:
    """A model, with the species that it may choose from and the language of its answers."""

    model: Model
    species: Sequence[str] | None
    lang: str

    def cells(self, entries: Sequence[Entry], outcomes: Sequence[Outcome]) -> Cells:
        """All of barkid's cells for a tree, but its id. `left_out` are photos that training must not see."""
        cells = capture_cells([entry.capture for entry in entries])
        if any(isinstance(each, PhotoPrediction) for each in outcomes):
            cells |= answer_cells(self.model.aggregate(outcomes, species=self.species, lang=self.lang))
        else:
            cells |= dict.fromkeys(("suggested", "common_name", "confidence", "verdict", "candidates"))
            cells["needs_review"] = "unknown: no photo can be read"
        if len({entry.capture.camera for entry in entries} - {""}) > 1 and not entries[0].tree:
            cells["needs_review"] = cells["needs_review"] or "not sure that two cameras took the same tree"
        useless = [
            entry.name for entry, outcome in zip(entries, outcomes, strict=True) if _is_useless(outcome)
        ]
        return cells | {
            "photos": in_one_cell(entry.name for entry in entries),
            "organs": _organs(entries),
            "left_out": in_one_cell(useless),
        }

    def fresh(self, cells: Cells, old: Cells) -> Cells:
        """For a row whose photos have changed. It keeps a time and place that they do not give, and `left_out`."""
        kept = {heading: old.get(heading) for heading in TIME_AND_PLACE if cells[heading] is None}
        left_out = {name for each in (cells, old) for name in names_in(text_in(each, "left_out"))}
        kept["left_out"] = in_one_cell(name for name in photos_in(cells) if name in left_out)
        return cells | kept | ({"needs_review": None} if text_in(old, "species") else {})

    def counts(self, sheet: Sheet) -> Counts:
        return count_trees(sheet.rows.values(), self.model.species, self.model.taxa, self.lang)

    @property
    def names(self) -> list[tuple[str, str | None]]:
        return [(name, self.model.taxa.common_name(name, self.lang)) for name in self.model.species]

    def sighting(self, entry: Entry, outcome: Outcome) -> Sighting:
        known = self.model.species
        result = self.model.aggregate([outcome], species=self.species, top_k=len(known))
        shares = {each.species: each.confidence for each in result.candidates}
        confidences = np.array([shares.get(name, 0) for name in known]) if result.status == "ok" else None
        return Sighting(entry.name, entry.capture, confidences)

    def group(self, outcomes: dict[Entry, Outcome], limits: Limits) -> Iterator[list[Entry]]:
        """Trees with an id first. A photo that has none and cannot be read is left for a later run."""
        given = {entry.tree: entry.tree.entries for entry in outcomes if entry.tree}
        trees = [[entry for entry in entries if entry in outcomes] for entries in given.values()]
        loose = [each for each in outcomes if not each.tree and isinstance(outcomes[each], PhotoPrediction)]
        sightings = [self.sighting(entry, outcomes[entry]) for entry in loose]
        trees += [[loose[at] for at in tree] for tree in find_trees(sightings, limits)]
        return (tree[at : at + MOST_PHOTOS] for tree in trees for at in range(0, len(tree), MOST_PHOTOS))


def entries_of(sheet: Sheet, number: int) -> list[Entry]:
    """The photos that a row lists."""
    names, organs = photos_in(cells := sheet.rows[number]), text_in(cells, "organs").split(";")
    organs = organs if len(organs) == len(names) else [""] * len(names)
    files = (file_at(name, sheet.path.parent) for name in names)
    return [
        Entry(Photo(file.source, file.name, organ=organ_in(organ)), name)
        for file, name, organ in zip(files, names, organs, strict=True)
    ]


def rename_photos(sheet: Sheet, number: int, moved: dict[str, str | None]) -> None:
    kept = [entry for entry in entries_of(sheet, number) if moved.get(entry.name, entry.name)]
    left_out = (moved.get(name, name) for name in names_in(text_in(sheet.rows[number], "left_out")))
    cells: Cells = {
        "photos": in_one_cell(moved.get(entry.name) or entry.name for entry in kept),
        "left_out": in_one_cell(filter(None, left_out)),
    }
    if len(kept) < len(photos_in(sheet.rows[number])):
        cells["barkid_note"] = "a photo's file was replaced by another"
        cells["organs"] = _organs(kept)
    sheet.put(number, cells)


def _organs(entries: Sequence[Entry]) -> str | None:
    """Only those that the user declared, as training takes them for true."""
    organs = [entry.photo.organ or "" for entry in entries]
    return "; ".join(organs).strip() if any(organs) else None


def _is_useless(outcome: Outcome) -> bool:
    """A photo that is merely unlike those that the model knows is what it has most to learn from."""
    return not isinstance(outcome, PhotoPrediction) or bool(
        outcome.doubt and outcome.doubt.code in _OF_NO_TREE
    )

"""A survey in another format, with no photo read."""

from pathlib import Path

from barkid.data.answer_sheets import file_at, in_one_cell, names_in
from barkid.data.problems import refuse
from barkid.surveying.columns import (
    LINKS,
    WIDTHS,
    Cells,
    has_unread_position,
    is_tree,
    number_in,
    photos_in,
    text_in,
    time_in,
)
from barkid.surveying.opening import new_survey
from barkid.surveying.record import relative_name
from barkid.surveying.sheet import Sheet
from barkid.surveying.trees import Namer


def refuse_losses(source: Sheet, *, darwin_core: bool) -> None:
    """A position that cannot be read would be lost. So would a time, but only Darwin Core cannot keep it as text."""
    problems = []
    for number, cells in source.rows.items():
        if not is_tree(cells):
            continue
        if has_unread_position(cells):
            problems.append(
                f"Row {number}: {text_in(cells, 'latitude')!r}, {text_in(cells, 'longitude')!r} is no position. "
                "Write decimal degrees, such as 51.4789 and -0.2957."
            )
        if darwin_core and (time := text_in(cells, "time")) and not time_in(cells):
            problems.append(
                f"Row {number}: the time {time!r} does not start with the year. "
                "Give the column the format yyyy-mm-dd hh:mm:ss, and save it again."
            )
    refuse(str(source.path), problems)


def convert(source: Sheet, path: Path, namer: Namer) -> Sheet:
    """Formulas give their results."""
    sheet = new_survey(path, namer.names, [heading for heading in source.columns if heading not in WIDTHS])
    for cells in filter(is_tree, source.rows.values()):
        lists: Cells = {
            heading: in_one_cell(
                relative_name(file_at(name, source.path.parent).name, path)
                for name in names_in(text_in(cells, heading))
            )
            for heading in ("photos", "left_out")
        }
        sheet.append(tree_values(cells) | lists)
    return sheet


def tree_values(cells: Cells) -> Cells:
    """A row with the same types, whichever format it was read from."""
    values: Cells = {heading: text_in(cells, heading) or None for heading in WIDTHS if heading not in LINKS}
    values |= {heading: number_in(cells, heading) for heading in ("confidence", "latitude", "longitude")}
    values |= {"time": time_in(cells) or values["time"], "photos": photos_in(cells)}
    return values | {heading: cell for heading, cell in cells.items() if heading not in WIDTHS}

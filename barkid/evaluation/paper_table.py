"""Recipes against classifiers, all on the same folds, as papers print them."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import attrs

from barkid.data.reading import Data
from barkid.errors import RecipeError
from barkid.evaluation.comparing import Comparison, Difference, difference
from barkid.evaluation.running import evaluate
from barkid.evaluation.scores import Score
from barkid.evaluation.splits import Protocol
from barkid.evaluation.summaries import GAP_COLUMNS, comparisons, gap_cells
from barkid.evaluation.tables import Cell, Line, Table, interval, percent
from barkid.recipes.catalogue import default
from barkid.recipes.parsing import RecipeSource, listed, load_recipes, split_override
from barkid.recipes.registry import default_registry


@attrs.frozen
class Row:
    """A recipe, the length of its vectors, and with each classifier: its top-1 per photo, from 0 to 1, that
    figure's interval, and its difference from the table's best, which itself has none."""

    recipe: str
    features: int
    top1: tuple[float, ...]
    intervals: tuple[tuple[float, float], ...]
    from_best: tuple[Difference | None, ...]


@attrs.frozen
class PaperTable:
    """`protocol` says how the photos were split, and whether that leaks."""

    classifiers: tuple[str, ...]
    rows: tuple[Row, ...]
    protocol: str

    def cells(self) -> list[list[str]]:
        """The heading, then each row's top-1, as text."""
        body = [[row.recipe, str(row.features), *(percent(x).text for x in row.top1)] for row in self.rows]
        return [["recipe", "features", *self.classifiers], *body]

    def tables(self) -> list[Table]:
        """Top-1; and, of several, the best's lead over each of the rest."""
        cells = [(row, at) for row in self.rows for at in range(len(self.classifiers))]

        def name(row: Row, at: int) -> str:
            return f"{row.recipe}, {self.classifiers[at]}"

        def cell(row: Row, at: int) -> Cell:
            text = f"{percent(row.top1[at]).text} ({interval(row.intervals[at]).text})"
            return Cell(text, best=len(cells) > 1 and row.top1[at] == self._highest)

        rows: list[Line] = [
            [row.recipe, row.features, *(cell(row, at) for at in range(len(row.top1)))] for row in self.rows
        ]
        caption = f"Top-1 accuracy in percent (95% interval), on {self.protocol}."
        best = name(*max(cells, key=lambda each: each[0].top1[each[1]]))
        leads = [Comparison((best, name(row, at)), -gap) for row, at in cells if (gap := row.from_best[at])]
        tables = [Table(caption, self.cells()[0], rows), comparisons(leads, math.comb(len(cells), 2))]
        return [table for table in tables if table.rows]

    def to_csv(self) -> str:
        heading, *body = self.cells()
        more = [f"{name}_{key}" for name in self.classifiers for key in ("low", "high", "best", *GAP_COLUMNS)]
        rows: list[Line] = [[*cells, self.protocol] for cells in body]
        for cells, row in zip(rows, self.rows, strict=True):
            for top1, bounds, gap in zip(row.top1, row.intervals, row.from_best, strict=True):
                cells += [interval(bounds), int(top1 == self._highest), *gap_cells(gap)]
        return Table("", [*heading, "protocol", *more], rows).to_csv()

    def to_latex(self) -> str:
        return "\n".join(table.to_latex() for table in self.tables())

    @property
    def _highest(self) -> float:
        return max(top1 for row in self.rows for top1 in row.top1)


def paper_table(
    data: Data,
    recipes: Sequence[RecipeSource] = (),
    classifiers: Sequence[str] = (),
    *,
    overrides: Iterable[str] = (),
    protocol: Protocol | None = None,
    **work: Any,
) -> PaperTable:
    """Score each recipe with each classifier, which is a name or an inline TOML table.

    The defaults are the rows and columns of Ratajczak 2019: `knn` and `svm`, or for leave-one-out, which
    would tune an SVM for every photo, `knn` alone. `work` is passed on to `evaluate`.
    """
    overrides = listed(overrides)
    for assignment in overrides:
        if re.match(r"\s*classifier\b", split_override(assignment)[1]):
            raise RecipeError(
                f"--set {assignment}: each column has its own classifier. "
                "Give it whole, as in --classifier '{use=\"knn\", k=3}'."
            )
    usual = "leave_one_out_classifiers" if protocol and protocol.leave_one_out else "table_classifiers"
    columns = tuple(listed(classifiers) or default(usual))
    sources = listed(recipes) or default_registry().tables[default("table")]
    by_column = [load_recipes(sources, [*overrides, f"classifier={classifier}"]) for classifier in columns]
    entrants = [recipe for row in zip(*by_column, strict=True) for recipe in row]
    evaluation = evaluate(data, entrants, protocol=protocol, calibrate=False, **work)
    best = max(evaluation.results, key=lambda score: score.per_photo.top1)
    pairs = math.comb(len(entrants), 2)  # any two could have been compared, as the best is chosen afterwards

    def row(scores: Sequence[Score]) -> Row:
        return Row(
            scores[0].name,
            scores[0].features,
            tuple(each.per_photo.top1 for each in scores),
            tuple(each.per_photo.interval for each in scores),
            tuple(
                None
                if each is best
                else difference(each.predictions, best.predictions, evaluation.seed, pairs)
                for each in scores
            ),
        )

    groups = (evaluation.results[at : at + len(columns)] for at in range(0, len(entrants), len(columns)))
    return PaperTable(columns, tuple(map(row, groups)), evaluation.protocol)

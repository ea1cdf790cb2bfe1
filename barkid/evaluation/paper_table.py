"""Recipes against classifiers, all on the same folds, as papers print them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import attrs

from barkid.data.reading import Data
from barkid.data.writing import csv_line
from barkid.errors import RecipeError
from barkid.evaluation.running import evaluate
from barkid.evaluation.splits import Protocol
from barkid.recipes.catalogue import default
from barkid.recipes.parsing import RecipeSource, listed, load_recipe
from barkid.recipes.registry import default_registry

_LATEX_WORDS = {
    "\\": "textbackslash",
    "^": "textasciicircum",
    "~": "textasciitilde",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"\\{word}{{}}" for sign, word in _LATEX_WORDS.items()}
    | {sign: f"{{{sign}}}" for sign in "[*"}  # at the start of a row, the \\ before would take these
    | dict.fromkeys(map(chr, [*range(32), 127]), " ")
)


@attrs.frozen
class Row:
    """A recipe, the length of its vectors, and its top-1 per photo with each classifier, from 0 to 1."""

    recipe: str
    features: int
    top1: tuple[float, ...]


@attrs.frozen
class PaperTable:
    """`protocol` says how the photos were split, and whether that leaks."""

    classifiers: tuple[str, ...]
    rows: tuple[Row, ...]
    protocol: str

    @property
    def caption(self) -> str:
        return f"Top-1 accuracy in percent, on {self.protocol}."

    def cells(self) -> list[list[str]]:
        """The heading, then each row, as text."""
        body = [[row.recipe, str(row.features), *(f"{100 * x:.1f}" for x in row.top1)] for row in self.rows]
        return [["recipe", "features", *self.classifiers], *body]

    def to_csv(self) -> str:
        heading, *body = self.cells()
        return "".join(map(csv_line, [[*heading, "protocol"], *([*row, self.protocol] for row in body)]))

    def to_latex(self) -> str:
        """A `table` that needs no package."""
        heading, *body = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in self.cells())
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{self.caption.translate(_LATEX)}}}",
            rf"\begin{{tabular}}{{lr{'r' * len(self.classifiers)}}}",
            *(r"\hline", heading, r"\hline", *body, r"\hline"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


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
        if re.match(r"\s*classifier\b", assignment):
            raise RecipeError(
                f"--set {assignment}: each column has its own classifier. "
                "Give it whole, as in --classifier '{use=\"knn\", k=3}'."
            )
    usual = "leave_one_out_classifiers" if protocol and protocol.leave_one_out else "table_classifiers"
    columns = tuple(listed(classifiers) or default(usual))
    entrants = [
        load_recipe(source, [*overrides, f"classifier={classifier}"])
        for source in listed(recipes) or default_registry().tables[default("table")]
        for classifier in columns
    ]
    evaluation = evaluate(data, entrants, protocol=protocol, calibrate=False, **work)
    groups = (evaluation.results[at : at + len(columns)] for at in range(0, len(entrants), len(columns)))
    rows = (
        Row(scores[0].name, scores[0].features, tuple(s.per_photo.top1 for s in scores)) for scores in groups
    )
    return PaperTable(columns, tuple(rows), evaluation.protocol)

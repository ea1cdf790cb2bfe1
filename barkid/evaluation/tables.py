"""A table of figures, which the terminal, CSV, LaTeX and the report all show."""

from collections.abc import Iterable, Sequence

import attrs

from barkid.data.writing import csv_line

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
    | {"–": "--", "−": "$-$"}
    | dict.fromkeys(map(chr, [*range(32), 127]), " ")
)
_SMALLEST_P = 0.001


@attrs.frozen
class Cell:
    """`values` stand for the text in CSV, where an interval is two columns."""

    text: str
    values: tuple[object, ...] = ()
    best: bool = False


Line = list[Cell | str | int]


@attrs.frozen
class Table:
    """The first `names` columns hold text, and the rest figures."""

    caption: str
    headings: Sequence[Cell | str]
    rows: Sequence[Sequence[Cell | str | int]]
    names: int = 1

    def cells(self) -> list[list[Cell]]:
        """The headings, then each row."""
        rows = (self.headings, *self.rows)
        return [[each if isinstance(each, Cell) else Cell(str(each)) for each in row] for row in rows]

    def to_csv(self) -> str:
        return "".join(
            csv_line(v for cell in row for v in cell.values or [cell.text]) for row in self.cells()
        )

    def to_latex(self) -> str:
        """A `table` that needs no package, with the best in bold."""
        heading, *body = (" & ".join(map(_latex, row)) + r" \\" for row in self.cells())
        lines = [
            r"\begin{table}",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{self.caption.translate(_LATEX)}}}",
            rf"\begin{{tabular}}{{{('l' * self.names).ljust(len(self.headings), 'r')}}}",
            *(r"\hline", heading, r"\hline", *body, r"\hline"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def _latex(cell: Cell) -> str:
    text = cell.text.translate(_LATEX)
    return rf"\textbf{{{text}}}" if cell.best else text


INTERVAL = Cell("95% interval", ("low", "high"))


def percent(share: float | None, *, best: bool = False) -> Cell:
    return Cell("–", (None,)) if share is None else Cell(f"{100 * share:.1f}", best=best)


def points(lead: float) -> Cell:
    """A difference of two shares."""
    rounded = round(100 * lead, 1) + 0.0  # which is never minus zero
    return Cell(f"{rounded:+.1f}".replace("-", "−"), (rounded,))


def interval(bounds: Iterable[float] | None) -> Cell:
    if bounds is None:
        return Cell("–", (None, None))
    texts = tuple(percent(bound).text for bound in bounds)
    return Cell(" – ".join(texts), texts)


def interval_of_points(bounds: Iterable[float]) -> Cell:
    low, high = map(points, bounds)
    return Cell(f"{low.text} to {high.text}", (*low.values, *high.values))


def p_value(p: float) -> Cell:
    return Cell(f"<{_SMALLEST_P}" if p < _SMALLEST_P else f"{p:.3f}", (float(f"{p:.3g}"),))

"""The charts, each drawn on a matplotlib figure that is a journal's column wide unless it needs more."""

import io
import logging
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from barkid.report.analysis import Study, useful_ranks

Chart = Callable[[Figure], None]

# Okabe and Ito's colours, which stay apart for the colour-blind. Markers repeat what they say.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f7f7f")
_MARKERS = "os^DvPX*"
_DASHES = ("-", "--", ":", "-.")
_INK, _FAINT = "#24292b", "#e4e4df"
_ON_DARK = {_INK: "#e3e5e1", _FAINT: "#363c3d", "#ffffff": "none"}
_COLUMN_INCHES, _PAGE_INCHES = 3.5, 7.2
_LONGEST_LABEL = 36
_COUNTS_UP_TO = 30
_STEADY_ANSWERS = 10  # a line through fewer would show only chance
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 8,
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "barkid",  # or its ids are random
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "grid.color": _FAINT,
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    **dict.fromkeys(["xtick.major.width", "ytick.major.width"], 0.6),
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], _INK),
}


def render(chart: Chart, format_: Literal["pdf", "svg"]) -> bytes:
    """The same bytes every time, whatever the user's matplotlib settings."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        chart(figure := Figure((_COLUMN_INCHES, 2.6), layout="constrained"))
        undated = {"CreationDate" if format_ == "pdf" else "Date": None}
        figure.savefig(file := io.BytesIO(), format=format_, metadata=undated)
    if format_ == "pdf" and any("missing from font" in str(warning.message) for warning in caught):
        logging.getLogger("barkid").info("The PDF figures' font lacks some letters. The SVG files have them.")
    return file.getvalue()


def darkened(svg: bytes) -> bytes:
    """A rendered chart, for a dark background."""
    for light, dark in _ON_DARK.items():
        svg = svg.replace(f": {light}".encode(), f": {dark}".encode())
    return svg


def colour_of(study: Study) -> str:
    return _COLOURS[(study.number - 1) % len(_COLOURS)]


def accuracy(studies: Sequence[Study], figure: Figure) -> None:
    figure.set_figheight(0.7 + 0.22 * len(studies))
    axes = figure.subplots()
    for row, study in enumerate(studies):
        metrics = study.score.per_photo
        axes.plot(100 * np.array(metrics.interval), [row, row], color=colour_of(study), clip_on=False)
        axes.plot(100 * metrics.top1, row, **_look(study))
    axes.set_yticks(range(len(studies)), [_label(study.label) for study in studies])
    axes.set(xlabel="Top-1 (%), 95% interval", xlim=(0, 100), ylim=(len(studies) - 0.5, -0.5))
    axes.grid(axis="x")


def top_k(studies: Sequence[Study], figure: Figure) -> None:
    axes, ranks = _percent_axes(figure, "Candidates considered (k)", "Top-k (%)"), useful_ranks(studies)
    for study in studies:
        axes.plot(ranks, 100 * np.array(study.score.per_photo.top_k[: len(ranks)]), **_look(study))
    axes.set_xticks(ranks)
    _legend(figure, studies)


def calibration(studies: Sequence[Study], figure: Figure) -> None:
    axes = _percent_axes(figure, "Confidence (%)", "Right (%)")
    axes.plot([0, 100], [0, 100], color="#8a8f8c", linewidth=0.7, linestyle=(0, (4, 3)))
    for study in studies:
        claimed, achieved, counts = study.reliability()
        look, steady = _look(study), counts >= _STEADY_ANSWERS
        axes.plot(100 * claimed[steady], 100 * achieved[steady], **look, markersize=0, linewidth=0.8)
        areas = 6 + 70 * counts / counts.sum()
        axes.scatter(100 * claimed, 100 * achieved, areas, **look, linewidths=0, zorder=3)
    axes.set_xlim(0, 100)
    _legend(figure, studies)


def learning(studies: Sequence[Study], figure: Figure) -> None:
    axes = _percent_axes(figure, "Training trees a species, on average", "Top-1 (%), 95% interval")
    for study in studies:
        trees = [point.mean_trees for point in study.score.curve]
        figures = 100 * np.array([(point.top1, *point.interval) for point in study.score.curve])
        axes.fill_between(
            trees, figures[:, 1], figures[:, 2], color=colour_of(study), alpha=0.15, linewidth=0
        )
        axes.plot(trees, figures[:, 0], **_look(study))
    points = [point for study in studies for point in study.score.curve]
    _count_trees(axes, 1 / 1.1, 1.1 * max(point.mean_trees for point in points))
    axes.set_ylim(0, min(100, 110 * max(point.interval[1] for point in points)))
    _legend(figure, studies)


def species(study: Study, figure: Figure) -> None:
    tallies = study.tallies().values()
    axes = _percent_axes(figure, "Trees of the species", "Top-1 of the species (%)")
    trees, top1 = [each.trees for each in tallies], [100 * each.top1 for each in tallies]
    axes.scatter(trees, top1, 18, **_look(study), alpha=0.55, linewidths=0)
    _count_trees(axes, min(trees) / 1.7, max(trees) * 1.7)
    axes.set_title(_label(study.label))


def _count_trees(axes: Axes, least: float, most: float) -> None:
    steps = (1, 2, 3, 5) if most < 30 * least else (1, 2, 5)
    ticks = [step * 10**power for power in range(6) for step in steps]
    axes.set_xscale("log")
    axes.set_xticks(ticks, map(str, ticks))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlim(least, most)


def confusion(study: Study, figure: Figure) -> None:
    matrix = study.matrix()
    count = len(matrix.species)
    side = float(np.clip(2.6 + 0.15 * count, _COLUMN_INCHES, max(_PAGE_INCHES, 2.6 + 0.11 * count)))
    points = float(np.clip(0.8 * 72 * (side - 2) / count, 7, 8))
    figure.set_size_inches(side, side - 0.5)
    axes = figure.subplots()
    shades = LinearSegmentedColormap.from_list("shares", ["white", _COLOURS[0], "#04263b"])
    # Squares, as some PDF viewers blur an image.
    filled, shares = np.argwhere(matrix.counts), matrix.shares
    squares = filled[:, None, ::-1] + np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
    cells = PolyCollection(list(squares), cmap=shades, norm=PowerNorm(0.5, 0, 100), linewidths=0)
    cells.set_array(100 * shares[matrix.counts > 0])
    axes.add_collection(cells)
    axes.axline((0, 0), slope=1, color=_FAINT, linewidth=0.6, zorder=0)
    axes.set(xlim=(-0.5, len(matrix.columns) - 0.5), ylim=(count - 0.5, -0.5), aspect="equal")
    names: dict[str, Any] = {"fontsize": points, "fontstyle": "italic"}
    axes.set_xticks(range(len(matrix.columns)), map(_label, matrix.columns), rotation=90, **names)
    axes.set_yticks(range(count), map(_label, matrix.species), **names)
    axes.tick_params(length=0)
    axes.spines[:].set(visible=True, color="#b5b8b3")
    part = f": the {count} most confused of {matrix.among} species" * (count < matrix.among)
    axes.set(xlabel="Named as", ylabel="True species", title=_label(study.label) + part)
    if count <= _COUNTS_UP_TO:
        for row, column in filled:
            ink = "white" if shares[row, column] > 0.15 else _INK
            text = str(matrix.counts[row, column])
            axes.text(column, row, text, color=ink, fontsize=points - 1, ha="center", va="center")
    else:
        for edge in np.arange(4.5, count - 1, 5):
            axes.axhline(edge, color=_FAINT, linewidth=0.4)
            axes.axvline(edge, color=_FAINT, linewidth=0.4)
    figure.colorbar(cells, label="Share of the row (%)", shrink=min(1, 2 / side), ticks=[0, 10, 25, 50, 100])


def _percent_axes(figure: Figure, across: str, up: str) -> Axes:
    axes = figure.subplots()
    axes.set(xlabel=across, ylabel=up, ylim=(0, 100))
    axes.grid(axis="y")
    return axes


def _look(study: Study) -> dict[str, Any]:
    at = study.number - 1
    dashes = _DASHES[at // len(_COLOURS) % len(_DASHES)]
    marker = _MARKERS[at % len(_MARKERS)]
    return {"color": colour_of(study), "marker": marker, "linestyle": dashes, "clip_on": False}


def _legend(figure: Figure, studies: Sequence[Study]) -> None:
    labels = [_label(study.label) for study in studies]
    columns = max(1, 62 // (max(map(len, labels)) + 7))
    figure.set_figheight(figure.get_figheight() + 0.17 * -(-len(labels) // columns))
    handles = [Line2D([], [], **_look(study)) for study in studies]
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, columnspacing=1.2)


def _label(name: str) -> str:
    """A name that fits beside an axis, in characters that a file can hold."""
    if len(name) > _LONGEST_LABEL:
        name = f"{name[: _LONGEST_LABEL - 12]}…{name[-11:]}"
    return "".join(letter if letter.isprintable() else " " for letter in name)

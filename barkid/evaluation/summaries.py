"""The tables that sum up an evaluation."""

from collections.abc import Iterable, Iterator

from barkid.evaluation.comparing import Comparison, Difference
from barkid.evaluation.scores import Evaluation, Score
from barkid.evaluation.tables import (
    INTERVAL,
    Cell,
    Line,
    Table,
    interval,
    interval_of_points,
    p_value,
    percent,
    points,
)

_RANKS = (3, 5, 10)
GAP_COLUMNS = ("difference", "difference_low", "difference_high", "p")


def accuracy(evaluation: Evaluation) -> Table:
    rows: list[Line] = [
        [
            *(label, level, metrics.n_test),
            percent(metrics.top1, best=level == "photo" and is_best(score, evaluation)),
            interval(metrics.interval),
            *(percent(metrics.top_k[k - 1]) for k in _RANKS),
            percent(metrics.balanced),
        ]
        for label, score in _labelled(evaluation)
        for level, metrics in score.levels.items()
    ]
    headings: list[Cell | str] = [
        "recipe",
        "per",
        "n",
        "top-1",
        INTERVAL,
        *(f"top-{k}" for k in _RANKS),
        "balanced",
    ]
    return Table(f"Accuracy in percent, on {evaluation.protocol}.", headings, rows, names=2)


def is_best(score: Score, evaluation: Evaluation) -> bool:
    """Whether it has the highest top-1 of several, none of which was scored on other photos altogether."""
    comparable = evaluation.comparisons and all(each.difference for each in evaluation.comparisons)
    return bool(comparable) and score.per_photo.top1 == max(
        each.per_photo.top1 for each in evaluation.results
    )


def comparisons(compared: Iterable[Comparison], pairs: int) -> Table:
    """The leader of each pair comes first."""
    rows: list[Line] = [
        [*each.recipes, *gap_cells(each.difference)] for each in map(Comparison.leader_first, compared)
    ]
    caption = "Leads in top-1, in points, tested by tree" + f" and corrected for {pairs} pairs" * (pairs > 1)
    return Table(f"{caption}.", ["recipe", "over", "lead", INTERVAL, "p"], rows, names=2)


def gap_cells(gap: Difference | None) -> list[Cell]:
    if gap is None:
        return [percent(None), interval(None), percent(None)]
    return [points(gap.lead), interval_of_points(gap.interval), p_value(gap.p)]


def left_out(evaluation: Evaluation) -> Table:
    rows: list[Line] = [
        [
            *(label, name, each.per_photo.n_test if each.per_photo else 0),
            percent(each.per_photo.top1 if each.per_photo else None),
            interval(each.per_photo.interval if each.per_photo else None),
            len(each.not_scored),
        ]
        for label, score in _labelled(evaluation)
        for name, each in score.left_out.items()
    ]
    caption = "Top-1 in percent on each that was left out, for the species that the others taught."
    return Table(caption, ["recipe", "left out", "n", "top-1", INTERVAL, "not scored"], rows, names=2)


def curves(evaluation: Evaluation) -> Table:
    rows: list[Line] = [
        [label, point.trees, f"{point.mean_trees:.1f}", percent(point.top1), interval(point.interval)]
        for label, score in _labelled(evaluation)
        for point in score.curve
    ]
    headings: list[Cell | str] = ["recipe", "trees at most", "trees on average", "top-1", INTERVAL]
    return Table("Top-1 in percent, by the training trees a species.", headings, rows)


def trust(evaluation: Evaluation) -> Table:
    rows: list[Line] = [
        [
            *(label, score.features, f"{metrics.calibration_error:.3f}", percent(metrics.shortlist_coverage)),
            *(f"{metrics.shortlist_length:.1f}", percent(metrics.unknown)),
        ]
        for label, score in _labelled(evaluation)
        if (metrics := score.per_photo).calibration_error is not None
    ]
    headings = ["recipe", "features", "calibration error", "in shortlist", "shortlist length", "unknown"]
    return Table("Confidence.", headings, rows)


def clef(evaluation: Evaluation) -> Table:
    rows: list[Line] = [
        [label, each.type, each.photos, f"{each.first:.3f}", f"{each.inverse_rank:.3f}"]
        for label, score in _labelled(evaluation)
        for each in score.clef
    ]
    headings = ["recipe", "image type", "n", "CLEF S (first answer)", "CLEF S (1/rank)"]
    return Table("ImageCLEF's score.", headings, rows, names=2)


def all_tables(evaluation: Evaluation, *, curve: bool) -> list[Table]:
    """Those that have rows."""
    tables = [accuracy(evaluation), comparisons(evaluation.comparisons, len(evaluation.comparisons))]
    tables += [left_out(evaluation), *[curves(evaluation)] * curve, trust(evaluation), clef(evaluation)]
    return [table for table in tables if table.rows]


def flat(evaluation: Evaluation) -> Table:
    """For CSV, which holds one table: a row for each recipe, and then one for each pair."""
    headings = ["recipe", "versus", "n", "top1", "low", "high", "best", *GAP_COLUMNS, "protocol"]
    rows: list[Line] = []
    for label, score in _labelled(evaluation):
        metrics = score.per_photo
        figures = metrics.n_test, percent(metrics.top1), interval(metrics.interval)
        rows.append([label, "", *figures, int(is_best(score, evaluation)), *gap_cells(None)])
    rows += [[*each.recipes, *[""] * 5, *gap_cells(each.difference)] for each in evaluation.comparisons]
    return Table("", headings, [[*row, evaluation.protocol] for row in rows])


def _labelled(evaluation: Evaluation) -> Iterator[tuple[str, Score]]:
    return zip(evaluation.labels, evaluation.results, strict=True)

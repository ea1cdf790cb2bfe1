"""The page's tables. Each is a plain grid, so that it can be copied, and saved as CSV."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

import attrs
from jinja2.filters import do_filesizeformat

from barkid.evaluation import summaries
from barkid.evaluation.comparing import Comparison
from barkid.evaluation.scores import Evaluation
from barkid.evaluation.tables import (
    INTERVAL,
    Cell,
    Line,
    Table,
    interval,
    interval_of_points,
    percent,
    points,
)
from barkid.report.analysis import Matrix, Study, best_first, useful_ranks
from barkid.report.charts import colour_of
from barkid.report.species import Advice, Roster

_ALL_PAIRS = 6
_SPECIES = Cell("Species", ("Species", "Common name"))


@attrs.frozen
class Styled(Cell):
    """`look` is a class of the style sheet, and `style` its variables."""

    look: str = ""
    style: str = ""


@attrs.frozen
class Named(Cell):
    """A species, which the page shows with its common name and a link to its card."""

    look = "species"


@attrs.frozen
class Tables:
    evaluation: Evaluation
    studies: Sequence[Study]
    common_name: Callable[[str], str | None]

    def recipes(self) -> Table:
        ranks = [k for k in (3, 5, 10) if k in useful_ranks(self.studies)]
        headings: list[Cell | str] = [
            "Recipe",
            "Top-1",
            INTERVAL,
            *(f"Top-{k}" for k in ranks),
            "Balanced",
            "Features",
        ]
        if any(study.score.cost for study in self.studies):
            headings += [Cell("Model size", ("Model bytes",)), Cell("CPU a photo", ("CPU ms a photo",))]
        rows = []
        for study in self.studies:
            metrics, cost = study.score.per_photo, study.score.cost
            row: Line = [
                _recipe(study),
                percent(metrics.top1, best=summaries.is_best(study.score, self.evaluation)),
            ]
            row += [_whisker(interval(metrics.interval), metrics.top1, metrics.interval, colour_of(study))]
            row += [
                *(percent(metrics.top_k[k - 1]) for k in ranks),
                percent(metrics.balanced),
                study.score.features,
            ]
            if cost:
                size, time = cost.model_bytes, round(1000 * cost.seconds_a_photo, 1)
                row += [Cell(do_filesizeformat(size) if size else "–", (size,)), Cell(f"{time} ms", (time,))]
            rows.append(row)
        return Table("Recipes side by side", headings, rows)

    def differences(self) -> Table:
        """Every pair; or, of many recipes, the best against each of the rest."""
        pairs = [each.leader_first() for each in self.evaluation.comparisons]
        if len(self.studies) > _ALL_PAIRS:
            pairs = [each for each in pairs if best_first(self.studies)[0].label in each.recipes]
        reach = 2 * max(
            [0.01, *(abs(x) for each in pairs if each.difference for x in each.difference.interval)]
        )

        def row(each: Comparison) -> Line:
            lead, bounds, p = summaries.gap_cells(gap := each.difference)
            verdict = Cell("No photo in common")
            if gap:
                at, *ends = (0.5 + x / reach for x in (gap.lead, *gap.interval))
                bounds = _whisker(bounds, at, ends, "var(--ink)", "zero")
                verdict = Cell("More than noise", best=True) if gap.beyond_noise else Cell("Could be noise")
            return [" over ".join(each.recipes), lead, bounds, p, verdict]

        return Table(
            "Differences between recipes",
            ["Recipes", "Lead", INTERVAL, "p", "Verdict"],
            list(map(row, pairs)),
        )

    def levels(self) -> Table:
        several = any(len(study.score.levels) > 1 for study in self.studies)
        rows: list[Line] = [
            [
                _recipe(study),
                level,
                m.n_test,
                percent(m.top1),
                interval(m.interval),
                percent(m.top5),
                percent(m.balanced),
            ]
            for study in self.studies
            for level, m in study.score.levels.items()
            if several
        ]
        headings: list[Cell | str] = ["Recipe", "Per", "Number", "Top-1", INTERVAL, "Top-5", "Balanced"]
        return Table("Accuracy per photo, organ and tree", headings, rows, names=2)

    def left_out(self) -> Table:
        return summaries.left_out(self.evaluation)

    def clef(self) -> Table:
        return summaries.clef(self.evaluation)

    def curves(self) -> Table:
        return summaries.curves(self.evaluation)

    def ranks(self) -> Table:
        ranks = useful_ranks(self.studies)
        rows = [[_recipe(s), *(percent(s.score.per_photo.top_k[k - 1]) for k in ranks)] for s in self.studies]
        return Table("Ranks", ["Recipe", *(f"Top-{k}" for k in ranks)], rows)

    def calibration(self) -> Table:
        return summaries.trust(self.evaluation)

    def species(self) -> Table:
        """In alphabetical order, with the best recipe's column first, where a phone shows it."""
        ranked = best_first(self.studies)
        tallies = [study.tallies() for study in ranked]
        rows = []
        for name in sorted({name for each in tallies for name in each}, key=str.casefold):
            own = [each.get(name) for each in tallies]
            fullest = max(filter(None, own), key=lambda tally: tally.photos)
            shares = (_shaded(tally.top1) if tally else percent(None) for tally in own)
            row: Line = [self._named(name), *shares, fullest.trees, fullest.photos]
            rows.append(row)
        headings: list[Cell | str] = [_SPECIES, *(study.label for study in ranked), "Trees", "Photos scored"]
        return Table("Accuracy for each species", headings, rows)

    def confusions(self, roster: Roster) -> Table:
        rows: list[Line] = [
            [each.truth, each.named, len(each.answers), each.trees] for each in roster.confusions
        ]
        return Table("Every confusion", ["Species", "Taken for", "Answers", "Trees"], rows, names=2)

    def advice(self, advice: Sequence[Advice]) -> Table:
        headings: list[Cell | str] = [_SPECIES, "Training trees", Cell("Right", ("Right", "Of"))]
        if promising := any(each.gain for each in advice):
            headings += ["Aim for", "Gain"]
        rows: list[Line] = []
        for each in advice:
            card = each.card
            right = Cell(f"{card.right} of {len(card.answers)}", (card.right, len(card.answers)))
            rows.append([self._named(card.name), card.training_trees or percent(None), right])
            if promising:
                rows[-1] += [each.aim, points(each.gain.difference.lead) if each.gain else percent(None)]
        return Table("Species to photograph next", headings, rows)

    def bands(self, roster: Roster) -> Table:
        rows: list[Line] = []
        for least, cards in roster.bands().items():
            trees = f"{least} to {2 * least - 1}" if least > 1 else least
            rows.append([trees, len(cards), percent(fmean(card.top1 for card in cards))])
        return Table("Accuracy by training trees", ["Training trees", "Species", "Top-1"], rows)

    def gains(self, study: Study) -> Table:
        rows: list[Line] = [
            [
                *(
                    f"{point.trees // 2} to {point.trees}",
                    gain.species,
                    percent(gain.before),
                    percent(gain.after),
                ),
                *(points(gain.difference.lead), interval_of_points(gain.difference.interval)),
            ]
            for point in study.score.curve
            if (gain := point.gain)
        ]
        return Table(
            "What doubling the trees gave", ["Trees", "Species", "Before", "After", "Gain", INTERVAL], rows
        )

    def matrix(self, matrix: Matrix) -> Table:
        rows: list[Line] = [
            [name, *counts] for name, counts in zip(matrix.species, matrix.counts.tolist(), strict=True)
        ]
        return Table("Confusion matrix", ["Species", *matrix.columns], rows)

    def _named(self, species: str) -> Cell:
        return Named(species, (species, self.common_name(species)))


def _recipe(study: Study) -> Cell:
    return Styled(study.label, look="recipe", style=f"--colour: {colour_of(study)}")


def _shaded(share: float) -> Cell:
    return Styled(percent(share).text, look="shaded", style=_variables({"at": share}))


def _whisker(cell: Cell, at: float, ends: Sequence[float], colour: str, look: str = "") -> Cell:
    """The cell with a dot and its interval beside it, on a track from 0 to 1."""
    style = f"{_variables({'low': ends[0], 'at': at, 'high': ends[1]})}; --colour: {colour}"
    return Styled(cell.text, cell.values, look=f"whisker {look}", style=style)


def _variables(shares: Mapping[str, float]) -> str:
    return "; ".join(f"--{name}: {share:.1%}" for name, share in shares.items())

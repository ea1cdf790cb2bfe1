"""From the predictions for a tree's photos to one answer."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.pipeline.calibration import COVERAGE, log_softmax
from barkid.pipeline.combining import Combination
from barkid.pipeline.organ import OrganModel
from barkid.pipeline.prediction import Failure, PhotoPrediction
from barkid.pipeline.results import Candidate, Genus, Result


@attrs.frozen(eq=False)
class Ranking:
    """The numbers among `known` of the allowed species, best first, with their confidences."""

    known: tuple[str, ...]
    order: Array
    confidences: Array

    @classmethod
    def of(cls, species: tuple[str, ...], logs: Array, allowed: Collection[str] | None) -> "Ranking":
        order = np.argsort(-logs, kind="stable")
        if allowed is not None:
            order = order[np.array([name in allowed for name in species])[order]]
        return cls(species, order, np.exp(log_softmax(logs[order])) if len(order) else np.zeros(0))

    def names(self, count: int) -> tuple[str, ...]:
        return tuple(map(self.known.__getitem__, self.order[:count].tolist()))

    def top(self, count: int) -> tuple[Candidate, ...]:
        return tuple(map(Candidate, self.names(count), self.confidences[:count].tolist()))

    def genus(self) -> Genus | None:
        names, numbers = _genera(self.known)
        totals = np.bincount(numbers[self.order], self.confidences)
        total = float(totals.max())
        return (
            Genus(names[totals.argmax()], min(total, 1.0))
            if total >= COVERAGE > self.confidences[0]
            else None
        )


@lru_cache(32)
def _genera(species: tuple[str, ...]) -> tuple[list[str], Array]:
    """The genera, and the number of each species' own."""
    own = [next(iter(name.replace("_", " ").lstrip("× ").split()), name) for name in species]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(own))}
    return list(numbers), np.array([numbers[name] for name in own])


def aggregate(
    outcomes: Sequence[PhotoPrediction | Failure],
    organs: Mapping[str, OrganModel],
    combinations: Mapping[tuple[str, ...], Combination],
    top_k: int,
    allowed: Collection[str] | None,
) -> Result:
    """The answer for the photos of one tree, limited to the `allowed` species."""
    predicted = [outcome for outcome in outcomes if isinstance(outcome, PhotoPrediction)]
    errors = tuple(str(outcome.error) for outcome in outcomes if isinstance(outcome, Failure))
    result = Result(
        photos=tuple(outcome.photo for outcome in outcomes),
        tree=outcomes[0].tree,
        status="error",
        reason=" ".join(errors),
        organs=tuple(each.organ for each in outcomes),
        errors=errors,
    )
    if not predicted:
        return result
    used = [each for each in predicted if not each.useless] or predicted
    by_key = {key: mine for key in organs if (mine := [each for each in used if each.key == key])}
    # Photos of one organ share their errors, so they are averaged: repeating one adds no certainty.
    logs = {key: log_softmax(np.mean([each.logs for each in mine], axis=0)) for key, mine in by_key.items()}
    rankings = {key: Ranking.of(organs[key].species, logs[key], allowed) for key in logs}
    if len(logs) == 1:
        ((key, ranking),) = rankings.items()
        calibration = organs[key].classifier.calibration
    else:
        combination = combinations[tuple(logs)]
        vectors = {key: np.array([each.vector for each in mine]) for key, mine in by_key.items()}
        joined = combination.log_confidences(organs, logs, vectors)
        ranking, calibration = Ranking.of(combination.species, joined, allowed), combination.calibration
    if not len(ranking.order):
        reason = "The model knows none of the listed species by this organ."
        return attrs.evolve(result, status="unknown", reason=reason)
    doubted = all(each.doubt for each in used)
    notes = _notes(predicted, used, doubted)
    if not calibration.photos:
        notes.append(
            "The confidences are not calibrated: training had too few trees of a species to test them on."
        )
    return attrs.evolve(
        result,
        status="unknown" if doubted else "ok",
        reason=" ".join(dict.fromkeys(str(each.doubt) for each in used)) if doubted else None,
        candidates=ranking.top(top_k),
        among=len(ranking.order),
        shortlist=ranking.names(max(1, int((ranking.confidences >= calibration.threshold).sum()))),
        genus=None if doubted else ranking.genus(),
        by_organ={key: each.top(top_k) for key, each in rankings.items()} if len(rankings) > 1 else {},
        notes=tuple(notes),
    )


def _notes(predicted: Sequence[PhotoPrediction], used: Sequence[PhotoPrediction], doubted: bool) -> list[str]:
    notes = []
    for each in predicted:
        whose = f"{each.photo}: " if len(predicted) > 1 else ""
        if each not in used:
            notes.append(f"{whose}{each.doubt} It was left out.")
        elif each.doubt and not doubted:
            notes.append(f"{whose}{each.doubt}")
        if each.empty_mask:
            notes.append(f"{whose}The mask came out empty, so the whole photo was used.")
    return notes

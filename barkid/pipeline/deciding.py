"""From the evidence of a tree's photos to one answer."""

from collections.abc import Collection, Sequence
from functools import lru_cache

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.pipeline.bench import Bench
from barkid.pipeline.calibration import COVERAGE, log_softmax
from barkid.pipeline.observing import Evidence, Failure
from barkid.pipeline.results import Candidate, Genus, Result
from barkid.pipeline.trained import Trained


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


def decide(
    trained: Trained,
    outcomes: Sequence[Evidence | Failure],
    bench: Bench,
    top_k: int,
    allowed: Collection[str] | None = None,
) -> Result:
    """The answer for the photos of one tree, limited to the `allowed` species."""
    return decide_and_rank(trained, outcomes, bench, top_k, allowed)[0]


def decide_and_rank(
    trained: Trained,
    outcomes: Sequence[Evidence | Failure],
    bench: Bench,
    top_k: int,
    allowed: Collection[str] | None = None,
) -> tuple[Result, tuple[str, ...]]:
    """`decide`, and all the species in its order."""
    evidence = [outcome for outcome in outcomes if isinstance(outcome, Evidence)]
    errors = tuple(str(outcome.error) for outcome in outcomes if isinstance(outcome, Failure))
    result = Result(
        photos=tuple(outcome.photo.name for outcome in outcomes),
        tree=outcomes[0].photo.tree,
        status="error",
        reason=" ".join(errors),
        organs=tuple(each.organ if isinstance(each, Evidence) else each.photo.organ for each in outcomes),
        errors=errors,
    )
    if not evidence:
        return result, ()
    used = [each for each in evidence if not each.useless] or evidence
    by_key = {key: mine for key in trained.experts if (mine := [each for each in used if each.key == key])}
    # Photos of one organ share their errors, so they are averaged: repeating one adds no certainty.
    logs = {key: log_softmax(np.mean([each.logs for each in mine], axis=0)) for key, mine in by_key.items()}
    rankings = {key: Ranking.of(trained.experts[key].species, logs[key], allowed) for key in logs}
    if len(logs) == 1:
        ((key, ranking),) = rankings.items()
        calibration = trained.experts[key].scorer.calibration
    else:
        combination = trained.combinations[tuple(logs)]
        vectors = {key: np.array([each.vector for each in mine]) for key, mine in by_key.items()}
        joined = combination.log_confidences(trained.experts, logs, vectors, bench)
        ranking, calibration = Ranking.of(combination.species, joined, allowed), combination.calibration
    if not len(ranking.order):
        reason = "The model knows none of the listed species by this organ."
        return attrs.evolve(result, status="unknown", reason=reason), ()
    doubted = all(each.doubt for each in used)
    notes = _notes(evidence, used, doubted)
    if not calibration.photos:
        notes.append(
            "The confidences are not calibrated: training had too few trees of a species to test them on."
        )
    ranked = ranking.names(len(ranking.order))
    result = attrs.evolve(
        result,
        status="unknown" if doubted else "ok",
        reason=" ".join(dict.fromkeys(str(each.doubt) for each in used)) if doubted else None,
        candidates=ranking.top(top_k),
        among=len(ranked),
        shortlist=ranked[: max(1, int((ranking.confidences >= calibration.threshold).sum()))],
        genus=None if doubted else ranking.genus(),
        by_organ={key: each.top(top_k) for key, each in rankings.items()} if len(rankings) > 1 else {},
        notes=tuple(notes),
    )
    return result, ranked


def decide_or_raise(
    trained: Trained,
    outcomes: Sequence[Evidence | Failure],
    bench: Bench,
    top_k: int,
    allowed: Collection[str] | None = None,
) -> Result:
    """`decide`, for a lone call: if no photo could be used, the first one's error is raised."""
    if isinstance(outcomes[0], Failure) and all(isinstance(outcome, Failure) for outcome in outcomes):
        raise outcomes[0].error
    return decide(trained, outcomes, bench, top_k, allowed)


def _notes(evidence: Sequence[Evidence], used: Sequence[Evidence], doubted: bool) -> list[str]:
    notes = []
    for each in evidence:
        whose = f"{each.photo.name}: " if len(evidence) > 1 else ""
        if each not in used:
            notes.append(f"{whose}{each.doubt} It was left out.")
        elif each.doubt and not doubted:
            notes.append(f"{whose}{each.doubt}")
        if each.empty_mask:
            notes.append(f"{whose}The mask came out empty, so the whole photo was used.")
    return notes

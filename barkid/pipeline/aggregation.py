"""From the predictions for a tree's photos to one answer."""

from collections.abc import Collection, Mapping, Sequence

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.pipeline.calibration import COVERAGE, Calibration, log_softmax
from barkid.pipeline.combining import Combination, align
from barkid.pipeline.organ import OrganModel
from barkid.pipeline.prediction import Doubt, Failure, PhotoPrediction
from barkid.pipeline.results import Candidate, Genus, Result
from barkid.pipeline.routing import organ_of
from barkid.pipeline.verdict import PRIOR_LOG_ODDS, likeliest
from barkid.pipeline.wording import Wording, not_sure
from barkid.recipes.recipe import ANY_ORGAN

UNCALIBRATED = "The confidences are not calibrated: training had too few trees of a species to test them on."
SPECIES_LACKED = Doubt("species_lacked", "The model knows none of the listed species by this organ.")
_MIXED = "The photos disagree strongly, and may be of two trees. Identify them one at a time."
MOST_TELLING_FIRST = ("leaf", "fruit", "flower", "bark", "branch", "entire")


@attrs.frozen
class Query:
    """What the caller wants of an answer: so many candidates, among the `allowed` species, in these words."""

    top_k: int = 5
    allowed: Collection[str] | None = None
    wording: Wording = attrs.field(factory=Wording)


@attrs.frozen(eq=False)
class Ranking:
    """Confidences over all of `species`, 0 for those not allowed; and the allowed ones' numbers, best first.

    `support` is the log of how much likelier the photos make the allowed species than any so many.
    """

    species: tuple[str, ...]
    confidences: Array
    order: Array
    support: float

    @classmethod
    def of(cls, species: tuple[str, ...], logs: Array, allowed: Collection[str] | None) -> Ranking:
        order, confidences = np.argsort(-logs, kind="stable"), np.zeros(len(species))
        if allowed is not None:
            order = order[np.array([name in allowed for name in species])[order]]
        if not len(order):
            return cls(species, confidences, order, 0.0)
        total = np.logaddexp.reduce(logs[order])
        confidences[order] = np.exp(logs[order] - total)
        return cls(species, confidences, order, float(total + np.log(len(species) / len(order))))

    def names(self, count: int) -> tuple[str, ...]:
        return tuple(map(self.species.__getitem__, self.order[:count].tolist()))

    def top(self, count: int, wording: Wording) -> tuple[Candidate, ...]:
        return tuple(
            map(
                wording.candidate,
                self.names(count),
                self.confidences[self.order[:count]].tolist(),
                strict=True,
            )
        )

    def shortlist(self, threshold: float, unlearned: Sequence[str]) -> tuple[str, ...]:
        """Nothing speaks against the `unlearned` species, so they count as a blind guess would."""
        likely = self.names(max(1, int((self.confidences[self.order] >= threshold).sum())))
        return (*likely, *unlearned) if 1 / (len(self.order) + len(unlearned)) >= threshold else likely

    def genus(self, wording: Wording) -> Genus | None:
        (_, of_species), (name, total), _ = likeliest(self.confidences, self.species, wording.taxa)
        return Genus(name, min(total, 1.0)) if name and total >= COVERAGE > of_species else None


def aggregate(
    outcomes: Sequence[PhotoPrediction | Failure],
    organs: Mapping[str, OrganModel],
    combinations: Mapping[tuple[str, ...], Combination],
    query: Query,
) -> Result:
    """The answer for the photos of one tree."""
    predicted = [outcome for outcome in outcomes if isinstance(outcome, PhotoPrediction)]
    errors = [outcome.error for outcome in outcomes if isinstance(outcome, Failure)]
    result = Result(
        photos=tuple(outcome.photo for outcome in outcomes),
        tree=outcomes[0].tree,
        status="ok",
        organs=tuple(each.organ for each in outcomes),
        errors=tuple(map(str, errors)),
    )
    if not predicted:
        reason = " ".join(result.errors)
        return attrs.evolve(result, status="error", reason=reason, code=errors[0].code, headline="not read")

    used = [each for each in predicted if not each.doubt or each.doubt.votes] or predicted
    by_key = {key: mine for key in organs if (mine := [each for each in used if each.key == key])}
    # Photos of one organ share their errors, so they are averaged: repeating one adds no certainty.
    logs = {key: log_softmax(np.mean([each.logs for each in mine], axis=0)) for key, mine in by_key.items()}
    rankings = {key: Ranking.of(organs[key].species, logs[key], query.allowed) for key in logs}
    if len(logs) == 1:
        ((key, ranking),) = rankings.items()
        calibration = organs[key].classifier.calibration
    else:
        combination = combinations[tuple(logs)]
        vectors = {key: np.array([each.vector for each in mine]) for key, mine in by_key.items()}
        joined = combination.log_confidences(organs, logs, vectors)
        ranking, calibration = Ranking.of(combination.species, joined, query.allowed), combination.calibration
    if not len(ranking.order):
        reason, code = SPECIES_LACKED.reason, SPECIES_LACKED.code
        return attrs.evolve(result, status="unknown", reason=reason, code=code, headline="unknown")

    result = attrs.evolve(
        result,
        candidates=ranking.top(query.top_k, query.wording),
        among=len(ranking.order),
        shortlist=ranking.shortlist(calibration.threshold, _unlearned(organs, ranking, query.allowed)),
        by_organ={
            key: each.top(query.top_k, query.wording) for key, each in rankings.items() if len(logs) > 1
        },
        notes=(*_notes(predicted, used), *[UNCALIBRATED] * (not calibration.photos)),
    )
    if len(doubts := [each.doubt for each in used if each.doubt]) == len(used):
        reason = " ".join(dict.fromkeys(doubt.reason for doubt in doubts))
        return attrs.evolve(result, status="unknown", reason=reason, code=doubts[0].code, headline="unknown")
    return _with_verdict(result, by_key, ranking, calibration, organs, query.wording)


def _unlearned(
    organs: Mapping[str, OrganModel], ranking: Ranking, allowed: Collection[str] | None
) -> list[str]:
    """The allowed species that the model knows only by organs that these photos do not show."""
    known = {name for organ in organs.values() if organ.shortlists_unlearned for name in organ.species}
    return sorted(name for name in known.difference(ranking.species) if allowed is None or name in allowed)


def _with_verdict(
    result: Result,
    by_key: Mapping[str, Sequence[PhotoPrediction]],
    ranking: Ranking,
    calibration: Calibration,
    organs: Mapping[str, OrganModel],
    wording: Wording,
) -> Result:
    used = [each for mine in by_key.values() for each in mine]
    seen = {each.organ for each in used}
    offered = seen if ANY_ORGAN in organs else set(map(organ_of, organs))
    helpful = [organ for organ in MOST_TELLING_FIRST if organ in offered]
    would_help = next(iter([organ for organ in helpful if organ not in seen] or helpful), None)

    open_set = organs[next(iter(by_key))].classifier.calibration.open_set
    if calibration.photos and len(used) > 1:
        aligned = [align(each.logs[None], organs[each.key].species, ranking.species) for each in used]
        if open_set.disagree(np.vstack(aligned)):
            headline, notes = "not sure: these may be two trees", (*result.notes, _MIXED)
            return attrs.evolve(result, headline=headline, mixed=True, notes=notes)

    evidence = sum(np.mean([each.known for each in mine]) - PRIOR_LOG_ODDS for mine in by_key.values())
    log_odds = PRIOR_LOG_ODDS + evidence + ranking.support
    verdict = open_set.verdict(ranking.confidences, log_odds, ranking.species, wording.taxa)
    result = attrs.evolve(result, genus=ranking.genus(wording), would_help=would_help)
    if not (verdict and calibration.photos):
        return attrs.evolve(result, headline=not_sure(would_help, again=would_help in seen))
    verdict = wording.named(verdict)
    return attrs.evolve(
        result,
        verdict=verdict,
        headline=wording.headline(verdict, ranking.top(1 if verdict.rank == "species" else 50, wording)),
        would_help=None if verdict.rank == "species" else would_help,
    )


def _notes(predicted: Sequence[PhotoPrediction], used: Sequence[PhotoPrediction]) -> list[str]:
    notes = []
    for each in predicted:
        whose = f"{each.photo}: " if len(predicted) > 1 else ""
        if each.doubt and each not in used:
            notes.append(f"{whose}{each.doubt.reason} It was left out.")
        elif each.doubt and not all(other.doubt for other in used):
            notes.append(f"{whose}{each.doubt.reason}")
        notes += [f"{whose}{note}" for note in each.notes]
    return notes

"""Join what several organs of one tree say."""

from collections.abc import Mapping, Sequence
from itertools import islice, product

import attrs
import numpy as np

from barkid.contracts.components import Fusion
from barkid.contracts.features import Array, State
from barkid.contracts.folds import assign_folds
from barkid.contracts.learning import Labelled
from barkid.pipeline.bench import Bench
from barkid.pipeline.calibration import FEWEST_TO_CALIBRATE, Calibration, calibrate, log_softmax
from barkid.pipeline.describing import checked_state
from barkid.pipeline.expert import Expert, Fitted
from barkid.pipeline.pairing import Pairs, pair_within_species
from barkid.pipeline.scoring import Scorer, fit_scorer
from barkid.recipes.recipe import Recipe

_FOLDS = 3
_MAX_PAIRS_OF_A_TREE = 256


@attrs.frozen(eq=False)
class Combination:
    """How one set of organs is joined, over all the `species` that any of them knows.

    Where features are joined, `joint` scores them over `paired`, the species that all the organs know.
    """

    organs: tuple[str, ...]
    species: tuple[str, ...]
    fusion: Fusion
    state: State
    calibration: Calibration
    joint: Scorer | None = None
    paired: tuple[str, ...] = ()

    def log_confidences(
        self,
        experts: Mapping[str, Expert],
        logs: Mapping[str, Array],
        vectors: Mapping[str, Array],
        bench: Bench,
    ) -> Array:
        """One tree's answer, from each organ's log-confidences and the vectors of its photos."""
        parts = {
            organ: align(logs[organ][None], experts[organ].species, self.species) for organ in self.organs
        }
        if self.fusion.joins == "scores":
            return self.calibration.log_confidences(_join(self.fusion, parts, self.state, bench))[0]
        # Species that cannot be paired keep the share that the organs' own classifiers give them.
        combined = log_softmax(np.sum(list(parts.values()), axis=0))[0]
        if self.joint:
            counts = (range(len(vectors[organ])) for organ in self.organs)
            pairs = np.array(list(islice(product(*counts), _MAX_PAIRS_OF_A_TREE))).T
            paired = {organ: vectors[organ][rows] for organ, rows in zip(self.organs, pairs, strict=True)}
            joint = self.joint.log_confidences(_join(self.fusion, paired, self.state, bench), bench)
            columns = _columns(self.paired, self.species)
            combined[columns] = np.logaddexp.reduce(combined[columns]) + log_softmax(joint.mean(axis=0))
        return combined


def align(logs: Array, known: Sequence[str], species: Sequence[str]) -> Array:
    """Log-confidences over `known`, spread over `species`. The others get what a blind guess would give."""
    aligned = np.full((len(logs), len(species)), -np.log(len(known)))
    aligned[:, _columns(known, species)] = logs
    return log_softmax(aligned)


def _columns(some: Sequence[str], species: Sequence[str]) -> Array:
    column = {name: at for at, name in enumerate(species)}
    return np.array([column[name] for name in some], dtype=int)


def fit_combination(recipe: Recipe, fitted: Mapping[str, Fitted], bench: Bench) -> Combination:
    fusion = recipe.fusion
    assert fusion
    species = tuple(sorted({name for each in fitted.values() for name in each.expert.species}))
    labels = []
    for each in fitted.values():
        usable = ~np.isnan(each.held_out[:, 0]) if fusion.joins == "scores" else each.training.original
        labels.append(np.where(usable, _columns(each.expert.species, species)[each.training.labels], -1))
    pairs = pair_within_species(labels, [each.training.trees for each in fitted.values()], bench.seed)
    blank = Combination(tuple(fitted), species, fusion, {}, Calibration())
    if fusion.joins == "scores":
        return _fit_on_scores(blank, fitted, pairs, bench)
    return _fit_on_features(blank, recipe, fitted, pairs, bench)


def _fit_on_scores(
    blank: Combination, fitted: Mapping[str, Fitted], pairs: Pairs, bench: Bench
) -> Combination:
    parts = {}
    for (organ, each), rows in zip(fitted.items(), pairs.rows, strict=True):
        logs = each.held_out[rows]
        least = np.where(np.isfinite(logs), logs, 0).min(axis=1, keepdims=True)
        parts[organ] = align(np.maximum(logs, least), each.expert.species, blank.species)
    state = _fit(blank.fusion, parts, pairs.labels, bench)
    if len(pairs.labels) < FEWEST_TO_CALIBRATE:
        return attrs.evolve(blank, state=state)
    # The fusion sees labels too, so its own answers are taken out of fold before they are calibrated.
    scores = np.empty((len(pairs.labels), len(blank.species)))
    folds = assign_folds(pairs.labels, pairs.groups, _FOLDS, bench.seed)
    for fold in np.unique(folds):
        inside = folds == fold
        of_fold = _fit(
            blank.fusion, {k: part[~inside] for k, part in parts.items()}, pairs.labels[~inside], bench
        )
        scores[inside] = _join(blank.fusion, {k: part[inside] for k, part in parts.items()}, of_fold, bench)
    return attrs.evolve(blank, state=state, calibration=calibrate(scores, pairs.labels))


def _fit_on_features(
    blank: Combination, recipe: Recipe, fitted: Mapping[str, Fitted], pairs: Pairs, bench: Bench
) -> Combination:
    paired, labels = np.unique(pairs.labels, return_inverse=True)
    if len(paired) < 2:
        return blank
    assert recipe.classifier
    parts = {
        k: each.training.vectors[rows] for (k, each), rows in zip(fitted.items(), pairs.rows, strict=True)
    }
    state = _fit(blank.fusion, parts, labels, bench)
    training = Labelled(
        _join(blank.fusion, parts, state, bench), labels, pairs.groups, seed=bench.seed, pool=bench.pool
    )
    # Vectors that have seen the labels would give flattering out-of-fold scores, so none are taken.
    unspoilt = not blank.fusion.supervised and not any(recipe.chains[organ].supervised for organ in fitted)
    calibrated = unspoilt and any(each.expert.scorer.calibration.photos for each in fitted.values())
    joint, _ = fit_scorer(recipe.classifier, training, bench, calibrated=calibrated)
    names = tuple(blank.species[label] for label in paired)
    return attrs.evolve(blank, state=state, calibration=joint.calibration, joint=joint, paired=names)


def _fit(fusion: Fusion, parts: Mapping[str, Array], labels: Array, bench: Bench) -> State:
    with bench.registry.blaming(fusion):
        return checked_state(fusion.fit(parts, labels))


def _join(fusion: Fusion, parts: Mapping[str, Array], state: State, bench: Bench) -> Array:
    first = next(iter(parts.values()))
    with bench.registry.blaming(fusion):
        joined = np.asarray(fusion.join(parts, state))
        fits = joined.shape == first.shape if fusion.joins == "scores" else joined.shape[:-1] == (len(first),)
        if not fits or not np.isfinite(joined).all():
            raise ValueError(f"it gave an array of shape {joined.shape}, or values that are not finite")
    return joined

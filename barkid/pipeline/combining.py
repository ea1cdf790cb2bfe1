"""Join what several organs of one tree say."""

from collections.abc import Mapping, Sequence
from itertools import combinations, islice, product

import attrs
import numpy as np

from barkid.contracts.components import Fusion
from barkid.contracts.features import Array, State
from barkid.contracts.folds import assign_folds
from barkid.contracts.learning import Labelled
from barkid.pipeline.calibration import (
    FEWEST_TO_CALIBRATE,
    CalibratedClassifier,
    Calibration,
    calibrate,
    log_softmax,
)
from barkid.pipeline.checked import fit_fusion, join
from barkid.pipeline.organ import FittedOrgan, OrganModel
from barkid.pipeline.pairing import Pairs, pair_within_species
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
    joint: CalibratedClassifier | None = None
    paired: tuple[str, ...] = ()

    def log_confidences(
        self, models: Mapping[str, OrganModel], logs: Mapping[str, Array], vectors: Mapping[str, Array]
    ) -> Array:
        """One tree's answer, from each organ's log-confidences and the vectors of its photos."""
        parts = {
            organ: align(logs[organ][None], models[organ].species, self.species) for organ in self.organs
        }
        if self.fusion.joins == "scores":
            return self.calibration.log_confidences(join(self.fusion, parts, self.state))[0]
        # Species that cannot be paired keep the share that the organs' own classifiers give them.
        combined = log_softmax(np.sum(list(parts.values()), axis=0))[0]
        if self.joint:
            counts = (range(len(vectors[organ])) for organ in self.organs)
            pairs = np.array(list(islice(product(*counts), _MAX_PAIRS_OF_A_TREE))).T
            paired = {organ: vectors[organ][rows] for organ, rows in zip(self.organs, pairs, strict=True)}
            joint = self.joint.log_confidences(join(self.fusion, paired, self.state))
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


def fit_combinations(recipe: Recipe, fitted: Mapping[str, FittedOrgan]) -> dict[tuple[str, ...], Combination]:
    """One for every set of two or more organs."""
    return {
        keys: _fit_combination(recipe, {key: fitted[key] for key in keys})
        for count in range(2, len(fitted) + 1)
        for keys in combinations(fitted, count)
    }


def _fit_combination(recipe: Recipe, fitted: Mapping[str, FittedOrgan]) -> Combination:
    fusion, seed = recipe.fusion, next(iter(fitted.values())).training.seed
    assert fusion
    species = tuple(sorted({name for each in fitted.values() for name in each.model.species}))
    labels = []
    for each in fitted.values():
        usable = ~np.isnan(each.held_out[:, 0]) if fusion.joins == "scores" else each.training.original
        labels.append(np.where(usable, _columns(each.model.species, species)[each.training.labels], -1))
    pairs = pair_within_species(labels, [each.training.trees for each in fitted.values()], seed)
    blank = Combination(tuple(fitted), species, fusion, {}, Calibration())
    if fusion.joins == "scores":
        return _fit_on_scores(blank, fitted, pairs, seed)
    return _fit_on_features(blank, recipe, fitted, pairs)


def _fit_on_scores(
    blank: Combination, fitted: Mapping[str, FittedOrgan], pairs: Pairs, seed: int
) -> Combination:
    parts = {}
    for (organ, each), rows in zip(fitted.items(), pairs.rows, strict=True):
        logs = each.model.classifier.calibration.log_confidences(each.held_out[rows])
        least = np.where(np.isfinite(logs), logs, 0).min(axis=1, keepdims=True)
        parts[organ] = align(np.maximum(logs, least), each.model.species, blank.species)
    state = fit_fusion(blank.fusion, parts, pairs.labels)
    if len(pairs.labels) < FEWEST_TO_CALIBRATE:
        return attrs.evolve(blank, state=state)
    # The fusion sees labels too, so its own answers are taken out of fold before they are calibrated.
    scores = np.empty((len(pairs.labels), len(blank.species)))
    folds = assign_folds(pairs.labels, pairs.groups, _FOLDS, seed)
    for fold in np.unique(folds):
        inside = folds == fold
        of_fold = fit_fusion(
            blank.fusion, {k: part[~inside] for k, part in parts.items()}, pairs.labels[~inside]
        )
        scores[inside] = join(blank.fusion, {k: part[inside] for k, part in parts.items()}, of_fold)
    return attrs.evolve(blank, state=state, calibration=calibrate(scores, pairs.labels))


def _fit_on_features(
    blank: Combination, recipe: Recipe, fitted: Mapping[str, FittedOrgan], pairs: Pairs
) -> Combination:
    paired, labels = np.unique(pairs.labels, return_inverse=True)
    if len(paired) < 2:
        return blank
    assert recipe.classifier
    parts = {
        k: each.training.vectors[rows] for (k, each), rows in zip(fitted.items(), pairs.rows, strict=True)
    }
    state, any_organ = fit_fusion(blank.fusion, parts, labels), next(iter(fitted.values())).training
    training = Labelled(
        join(blank.fusion, parts, state), labels, pairs.groups, seed=any_organ.seed, pool=any_organ.pool
    )
    # Vectors that have seen the labels would give flattering out-of-fold scores, so none are taken.
    unspoilt = not blank.fusion.supervised and not any(recipe.chains[organ].supervised for organ in fitted)
    calibrated = unspoilt and any(each.model.classifier.calibration.photos for each in fitted.values())
    joint, _ = CalibratedClassifier.fit(recipe.classifier, training, calibrated=calibrated)
    names = tuple(blank.species[label] for label in paired)
    return attrs.evolve(blank, state=state, calibration=joint.calibration, joint=joint, paired=names)

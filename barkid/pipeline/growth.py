"""Add photos and species to an organ model, without the photos that it first learned from.

`OrganModel.growth` holds the classifier's `summary` of the first training, and `former`, each species' number in
it. A `sample` of that training's scored rows keeps the old species' confidences in check. The `added` rows are all
kept, as vectors, and each growth starts again from the summary: so two growths equal one.
"""

from collections.abc import Collection, Mapping

import attrs
import numpy as np

from barkid.contracts.features import Array, State
from barkid.contracts.folds import assign_folds
from barkid.contracts.learning import Labelled
from barkid.pipeline.calibration import (
    FEWEST_TO_CALIBRATE,
    CalibratedClassifier,
    calibrate,
    scorable,
    shortlist_threshold,
)
from barkid.pipeline.checked import checked_state
from barkid.pipeline.lookalikes import join_lookalikes
from barkid.pipeline.organ import FittedOrgan, OrganModel
from barkid.pipeline.sources import by_source
from barkid.recipes.registry import blaming

_MOST_SAMPLED = 600
_FOLDS = 5
_FEWEST_TO_RECALIBRATE = 30


@attrs.frozen(eq=False)
class AddedRows:
    """A row for each photo, and for each augmented `view` of it from 1. `own` is false for a borrowed photo."""

    vectors: Array
    species: Array
    digests: Array
    views: Array
    trees: Array
    has_id: Array
    sources: Array
    own: Array

    def take(self, rows: Array) -> AddedRows:
        return AddedRows(*(column[rows] for column in attrs.astuple(self, recurse=False)))

    def __add__(self, other: AddedRows) -> AddedRows:
        pairs = zip(attrs.astuple(self, recurse=False), attrs.astuple(other, recurse=False), strict=True)
        return AddedRows(*(np.concatenate(pair) for pair in pairs))


def growable(fitted: FittedOrgan) -> OrganModel:
    """The model with what it needs to be grown, if its classifier can be."""
    model, training = fitted.model, fitted.training
    with blaming(model.classifier.classifier):
        summary = checked_state(model.classifier.classifier.summarize(training))
    if not summary:
        return model
    scored = np.flatnonzero(~np.isnan(fitted.held_out[:, 0]))
    rows = np.sort(np.random.default_rng(training.seed).permutation(scored)[:_MOST_SAMPLED])
    vectors = _compact(training.vectors[rows])
    # What leaving a row out did to its scores is about the same after a growth.
    changes = (
        fitted.held_out[rows] - model.classifier.scores(vectors.astype(np.float32)) if len(rows) else vectors
    )
    sample = {
        "vectors": vectors,
        "labels": training.labels[rows],
        "trees": training.trees[rows],
        "changes": _compact(changes),
    }
    former = {"numbers": np.arange(len(model.species))}
    return attrs.evolve(model, growth={"summary": summary, "sample": sample, "former": former})


def _compact(values: Array) -> Array:
    """In 16 bits where that keeps three digits of the largest."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=1)
    return values.astype(np.float16 if 1e-2 < largest < 1e4 else np.float32)


def added_rows(model: OrganModel) -> AddedRows | None:
    if not (kept := dict(model.growth.get("added", {}))):
        return None
    return AddedRows(species=np.array(model.species)[kept.pop("labels")], **kept)


def grow_organ(
    model: OrganModel, added: AddedRows | None, dropped: Collection[str], seed: int
) -> FittedOrgan | None:
    """From the first training and all the `added` rows, old and new. None if fewer than two species are left."""
    numbers = zip(model.species, model.growth["former"]["numbers"].tolist(), strict=True)
    first = {name: number for name, number in numbers if number >= 0 and name not in dropped}
    species = tuple(sorted({*first, *(added.species.tolist() if added else ())}))
    if len(species) < 2:
        return None
    former = np.array([first.get(name, -1) for name in species])
    sample, summary = model.growth["sample"], model.growth["summary"]
    growth: dict[str, State] = {"summary": summary, "sample": sample, "former": {"numbers": former}}
    training = Labelled(sample["vectors"][:0].astype(np.float32), former[:0], former[:0], seed=seed)
    if added:
        added = added.take(np.lexsort((added.views, added.digests)))
        training = _labelled(added, np.searchsorted(species, added.species), former, model, seed)
        kept = attrs.asdict(added, recurse=False, filter=lambda field, _: field.name != "species")
        growth["added"] = {**kept, "labels": training.labels}

    classifier = _grown(model.classifier, summary, former, training)
    old_scores, old = _sample_scores(classifier, sample, former)
    scores = np.vstack([old_scores, _held_out(model.classifier, summary, former, training)])
    labels = np.concatenate([old.labels, training.labels])
    # Trees only keep rows together from here on, and no added row is of a tree of the sample.
    trees = np.concatenate([-1 - old.trees, training.trees])
    is_old = np.arange(len(labels)) < len(old.labels)
    usable = scorable(scores, labels) & np.concatenate([old.original, training.original])
    classifier = _recalibrated(classifier, scores, labels, usable & is_old, usable & ~is_old, species)
    return FittedOrgan(
        attrs.evolve(model, classifier=classifier, species=species, growth=growth),
        Labelled(np.zeros((len(labels), 0), np.float32), labels, trees, seed=seed),
        np.where(usable[:, None], scores, np.nan),
        0,
    )


def _labelled(added: AddedRows, labels: Array, former: Array, model: OrganModel, seed: int) -> Labelled:
    whole = added.views == 0
    _, groups = np.unique(added.trees, return_inverse=True)
    trees, weights, sources = by_source(labels, groups, added.has_id, added.sources, added.own)
    if sources is None:
        trees = join_lookalikes([added.vectors], labels, trees, added.has_id, whole)
    return Labelled(added.vectors, labels, trees, added.own & whole, seed, weights=weights, sources=sources)


def _grown(
    before: CalibratedClassifier, summary: State, former: Array, added: Labelled
) -> CalibratedClassifier:
    with blaming(before.classifier):
        state = checked_state(before.classifier.grow(summary, former, added))
    return attrs.evolve(before, state=state, species_count=len(former))


def _sample_scores(
    grown: CalibratedClassifier, sample: Mapping[str, Array], former: Array
) -> tuple[Array, Labelled]:
    """The sampled rows of species that are still there, and their scores as if they had been left out."""
    rows, labels = np.nonzero(sample["labels"][:, None] == former)
    vectors = sample["vectors"][rows].astype(np.float32)
    scores = np.zeros((0, len(former)))
    if len(rows):
        scores = grown.scores(vectors) + np.where(former >= 0, sample["changes"][rows][:, former], 0)
    return scores, Labelled(vectors, labels, sample["trees"][rows])


def _held_out(before: CalibratedClassifier, summary: State, former: Array, added: Labelled) -> Array:
    """As `Labelled.held_out`, but a species of the first training is known in every fold."""
    scores = np.full((len(added.labels), len(former)), np.nan, dtype=np.float32)
    folds, movable = np.full(len(added.labels), -1), added.groups >= 0
    folds[movable] = assign_folds(added.labels[movable], added.groups[movable], _FOLDS, added.seed)
    for fold in np.unique(folds[movable & added.original]):
        rest, scored = added.take(np.flatnonzero(folds != fold)), np.flatnonzero(folds == fold)
        known = np.union1d(np.flatnonzero(former >= 0), rest.labels)
        if len(known) > 1 and np.isin(added.labels[scored], known).any():
            rest = attrs.evolve(rest, labels=np.searchsorted(known, rest.labels))
            scores[scored] = -np.inf
            scores[np.ix_(scored, known)] = _grown(before, summary, former[known], rest).scores(
                added.vectors[scored]
            )
    return scores


def _recalibrated(
    grown: CalibratedClassifier,
    scores: Array,
    labels: Array,
    old: Array,
    new: Array,
    species: tuple[str, ...],
) -> CalibratedClassifier:
    """The shortlist must hold for the old rows and the new, each on their own."""
    before = grown.calibration
    # Many easy photos from one camera must not make the model sure of everyone's.
    room = max(int(old.sum()), _FEWEST_TO_RECALIBRATE) if old.sum() >= FEWEST_TO_CALIBRATE else len(labels)
    rows = np.concatenate([np.flatnonzero(old), np.flatnonzero(new)[:room]])
    if len(rows) < (_FEWEST_TO_RECALIBRATE if before.photos else FEWEST_TO_CALIBRATE):
        return grown
    calibration = calibrate(scores[rows], labels[rows])
    thresholds = [
        shortlist_threshold(calibration.log_confidences(scores[each]), labels[each])
        # Rows that were enough to set the first shortlist still have their say.
        for each, fewest in ((old, FEWEST_TO_CALIBRATE), (new, _FEWEST_TO_RECALIBRATE))
        if each.sum() >= fewest
    ]
    calibration = attrs.evolve(
        calibration, threshold=min(thresholds, default=calibration.threshold), left_out=before.left_out
    )
    return attrs.evolve(grown, calibration=calibration).with_open_set(scores[rows], labels[rows], species)

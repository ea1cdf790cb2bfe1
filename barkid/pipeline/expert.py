"""A fitted chain: the judge of one organ's photos."""

from collections.abc import Sequence

import attrs
import numpy as np

from barkid.contracts.features import Array, State
from barkid.contracts.learning import Labelled
from barkid.data.records import Photo
from barkid.pipeline.bench import Bench
from barkid.pipeline.featurizer import Featurizer, Raw, Rows, fit_heads, fit_tails, run_heads_on_all
from barkid.pipeline.novelty import fit_novelty
from barkid.pipeline.scoring import Scorer, fit_scorer
from barkid.recipes.recipe import Chain, Training

_SUPERVISED_FOLDS = 3


@attrs.frozen(eq=False)
class Expert:
    featurizer: Featurizer
    scorer: Scorer
    species: tuple[str, ...]
    novelty: State


@attrs.frozen(eq=False)
class Fitted:
    """An expert, with what it made of its training rows, for joining it to other organs' experts."""

    expert: Expert
    training: Labelled
    held_out: Array
    empty_masks: int


def training_rows(
    settings: Training, photos: Sequence[Photo], names: Sequence[str], trees: Array, seed: int
) -> tuple[Rows, tuple[str, ...]]:
    """The rows to learn from, balanced and augmented as the recipe says, and the species that they number."""
    species = tuple(sorted(set(names)))
    numbers = {name: number for number, name in enumerate(species)}
    labels = np.array([numbers[name] for name in names])
    kept = np.arange(len(photos))
    if settings.balance:
        most = np.bincount(labels).min() if settings.balance is True else settings.balance
        shuffled = np.random.default_rng(seed).permutation(kept)
        kept = np.sort(
            np.concatenate([shuffled[labels[shuffled] == label][:most] for label in numbers.values()])
        )
    views = [None, *dict.fromkeys(settings.augment)]
    rows = np.repeat(kept, len(views))
    return Rows([photos[row] for row in rows.tolist()], views * len(kept), labels[rows], trees[rows]), species


def fit_featurizer(chain: Chain, rows: Rows, bench: Bench) -> tuple[Featurizer, Raw, dict[str, Array]]:
    """The featurizer, and for the training rows the heads' vectors and each branch's finished ones."""
    heads = fit_heads(chain.features, rows, bench)
    raw = run_heads_on_all(heads, rows.photos, rows.views, bench)
    featurizer, parts = fit_tails(chain, heads, raw, rows, bench)
    return featurizer, raw, parts


def fit_expert(
    chain: Chain, rows: Rows, species: tuple[str, ...], bench: Bench, *, calibrated: bool
) -> Fitted:
    with bench.registry.blaming(chain.classifier):
        chain.classifier.check_rows(len(rows.labels))
    featurizer, raw, parts = fit_featurizer(chain, rows, bench)
    originals = np.flatnonzero(rows.original)
    empty_masks = int(raw.empty_mask[originals].sum())
    novelty = fit_novelty(chain.unknown, parts, originals, rows.trees, bench.seed) if calibrated else {}
    training = _labelled(featurizer.join(parts, bench), rows, bench)
    held_out = (
        _Refit(featurizer, raw, rows, bench).held_out(training) if chain.supervised and calibrated else None
    )
    del raw, parts  # each is as large as the vectors that the classifier is about to work on
    scorer, confidences = fit_scorer(
        chain.classifier, training, bench, calibrated=calibrated, held_out=held_out
    )
    return Fitted(Expert(featurizer, scorer, species, novelty), training, confidences, empty_masks)


def _labelled(vectors: Array, rows: Rows, bench: Bench) -> Labelled:
    return Labelled(vectors, rows.labels, rows.trees, rows.original, bench.seed, bench.pool)


@attrs.frozen(eq=False)
class _Refit:
    """Out-of-fold scores for a chain whose features see labels, which are therefore refitted in each fold."""

    featurizer: Featurizer
    raw: Raw
    rows: Rows
    bench: Bench

    def held_out(self, training: Labelled) -> Array:
        return training.held_out(self._score, _SUPERVISED_FOLDS)

    def _score(self, learn: Array, scored: Array) -> Array:
        chain, bench, rows = self.featurizer.chain, self.bench, self.rows.take(learn)
        stale = {
            name: b for name, b in chain.features.items() if any(encoder.supervised for encoder in b.head)
        }
        heads, raw = fit_heads(stale, rows, bench), self.raw
        if heads:
            fresh = run_heads_on_all(heads, self.rows.photos, self.rows.views, bench)
            raw = attrs.evolve(raw, parts={**raw.parts, **fresh.parts})
        featurizer, parts = fit_tails(chain, {**self.featurizer.heads, **heads}, raw.take(learn), rows, bench)
        training = _labelled(featurizer.join(parts, bench), rows, bench)
        scorer, _ = fit_scorer(chain.classifier, training, bench, calibrated=False)
        return scorer.scores(featurizer.join(featurizer.parts(raw.take(scored), bench), bench), bench)

"""Turn photos into the vectors that a classifier takes. No later stage touches the cache or the executor."""

from collections.abc import Iterable, Mapping, Sequence

import attrs
import numpy as np

from barkid.contracts.features import Array, State, Vectors
from barkid.data.records import Photo
from barkid.pipeline.branches import FittedBranch, describe_all
from barkid.pipeline.checked import fit_fusion, join
from barkid.pipeline.grouped import TrainingRows
from barkid.pipeline.lookalikes import with_lookalikes_joined
from barkid.pipeline.photo import LoadedPhoto
from barkid.recipes.recipe import Chain, View
from barkid.runtime.context import RunContext

Parts = Mapping[str, Array]
"""Vectors by branch, with a row for each photo."""


@attrs.frozen(eq=False)
class Features:
    """A row for each photo: the classifier's `vectors`, each branch's own, and what framing noticed."""

    vectors: Array
    parts: Parts
    empty_mask: Array
    blank: Array


@attrs.frozen(eq=False)
class Featurizer:
    """All that a chain learned before its classifier."""

    chain: Chain
    branches: Mapping[str, FittedBranch]
    fusion: State

    @staticmethod
    def fit(chain: Chain, rows: TrainingRows, context: RunContext) -> tuple[Featurizer, Features, Refitter]:
        """The featurizer, the features of its rows, and what gives those again as if some were new."""
        branches = {
            name: FittedBranch(each).fit_local(rows, context) for name, each in chain.features.items()
        }
        described, flags = describe_all(branches, rows.photos, rows.views, context)
        parts = {}
        for name in chain.features:
            branches[name], parts[name] = branches[name].fit_vectors(described[name], rows)
        classified = chain.classified(parts)
        rows = with_lookalikes_joined(rows, list(classified.values()))
        featurizer = Featurizer(
            chain, branches, fit_fusion(chain.fusion, classified, rows.labels, rows.trees)
        )
        features = Features(featurizer.join(parts), parts, *flags.T)
        return featurizer, features, Refitter(featurizer, rows, described, context)

    def transform(
        self, photos: Sequence[Photo | LoadedPhoto], context: RunContext, views: Sequence[View | None] = ()
    ) -> Features:
        described, flags = describe_all(self.branches, photos, views or [None] * len(photos), context)
        parts = {name: each.encode_vectors(described[name]) for name, each in self.branches.items()}
        return Features(self.join(parts), parts, *flags.T)

    def join(self, parts: Parts) -> Array:
        return np.asarray(join(self.chain.fusion, self.chain.classified(parts), self.fusion), np.float32)


@attrs.frozen(eq=False)
class Refitter:
    """Features of a fold: fitted on the rows `learn` alone, and given for those and for the rows `scored`."""

    _featurizer: Featurizer
    rows: TrainingRows
    _described: Mapping[str, Vectors]
    _context: RunContext

    def parts(
        self, names: Iterable[str], learn: Array, scored: Array, *, labels_only: bool = False
    ) -> tuple[Parts, Parts]:
        """With `labels_only`, local encoders that see no labels stay as they are, which spares a pass over photos."""
        rows, learned, new = self.rows.take(learn), {}, {}
        for name in names:
            fitted, described = self._featurizer.branches[name], self._described[name]
            if any(each.supervised if labels_only else each.learns for each in fitted.branch.local_encoders):
                fitted, both = (
                    fitted.fit_local(rows, self._context),
                    self.rows.take(np.append(learn, scored)),
                )
                described = describe_all({name: fitted}, both.photos, both.views, self._context)[0][name]
                old, unseen = np.split(described.values, [len(learn)])
            else:
                old, unseen = described.values[learn], described.values[scored]
            fitted, learned[name] = fitted.fit_vectors(described.with_values(old), rows)
            new[name] = fitted.encode_vectors(described.with_values(unseen))
        return learned, new

    def vectors(self, learn: Array, scored: Array) -> tuple[Array, Array]:
        """The classifier's, where nothing has seen the labels of `scored`."""
        chain = self._featurizer.chain
        learned, new = self.parts(chain.classified(chain.features), learn, scored, labels_only=True)
        rows = self.rows.take(learn)
        fitted = attrs.evolve(
            self._featurizer, fusion=fit_fusion(chain.fusion, learned, rows.labels, rows.trees)
        )
        return fitted.join(learned), fitted.join(new)

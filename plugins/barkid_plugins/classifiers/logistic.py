import warnings

import attrs
import numpy as np
from attrs.validators import ge, le

from barkid import Array, Classifier, Labelled, State, Tensor

_STEPS = 150


@attrs.frozen(kw_only=True)
class Logistic(Classifier):
    """Multinomial logistic regression, on the vectors or on one hidden layer. It suits short, standardised vectors.

    Args:
        hidden: the number of rectified units in the hidden layer, or 0 for none.
        penalty: on the squares of the weights.
        balance: weighs each species by its share of the rows to minus this power. Within a species, a tree
            counts as the root of its number of rows.
    """

    citation = "Pedregosa et al. 2011, Scikit-learn: Machine Learning in Python"
    scores = "log-probability"

    hidden: int = attrs.field(default=0, validator=[ge(0), le(4096)])
    penalty: float = attrs.field(default=10.0, validator=[ge(1e-6), le(1e6)])
    balance: float = attrs.field(default=0.5, validator=[ge(0), le(1)])

    def fit(self, training: Labelled) -> State:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        _, tree, sizes = np.unique(training.trees, return_inverse=True, return_counts=True)
        weights = training.weights * sizes[tree] ** -0.5
        weights *= np.bincount(training.labels, weights)[training.labels] ** -self.balance
        layers = [self.hidden] if self.hidden else []
        network = MLPClassifier(
            layers, solver="lbfgs", alpha=self.penalty, max_iter=_STEPS, random_state=training.seed
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(training.vectors.astype(np.float64), training.labels, weights / weights.mean())
        *first, last = (
            np.vstack(layer, dtype=np.float32)
            for layer in zip(network.coefs_, network.intercepts_, strict=True)
        )
        if training.species_count == 2:  # scikit-learn then fits one column, for the second species
            last = np.hstack([np.zeros_like(last), last])
        return {"output": last, **({"hidden": first[0]} if first else {})}

    def score(self, vectors: Array, state: State) -> Array:
        if self.hidden:
            vectors = np.maximum(_affine(vectors, state["hidden"]), 0)
        scores = _affine(vectors, state["output"])
        return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)

    def graph(self, vectors: Tensor, state: State) -> Tensor:
        if self.hidden:
            vectors = _affine(vectors, state["hidden"]).maximum(0)
        return _affine(vectors, state["output"]).log_softmax()


def _affine[Rows: (Array, Tensor)](vectors: Rows, layer: Array) -> Rows:
    """The layer's last row is its bias."""
    return vectors @ layer[:-1] + layer[-1]

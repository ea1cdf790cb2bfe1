"""What the fusions of scores share: a weight for each organ, set or learned."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import attrs
import numpy as np

from barkid import Array, Fusion, State, Tensor
from barkid_plugins.fusions._weights import check_weights, non_negative

# How far a log-weight is expected to stray from 0. It keeps the weights near equal while rows are few.
_PRIOR_SPREAD = 0.3
_MOST_ROWS = 4000


@attrs.frozen(kw_only=True)
class ScoreFusion(Fusion):
    """Turns each organ's log-confidences into votes, and pools them with weights that average 1."""

    joins = "scores"

    weights: Mapping[str, float] | Literal["learned"] = attrs.field(default="learned")

    @weights.validator
    def _check(self, field: object, weights: Any) -> None:
        if weights != "learned":
            non_negative(self, field, weights)

    def check_parts(self, names: Sequence[str]) -> None:
        if isinstance(self.weights, Mapping):
            check_weights(self.weights, names)
            if not any(self.weights.get(name, 1) for name in names):
                raise ValueError("at least one weight must be above 0")

    def fit(self, parts: Mapping[str, Array], labels: Array) -> State:
        if isinstance(self.weights, Mapping):
            weights = np.array([self.weights.get(name, 1.0) for name in parts], dtype=np.float64)
            # A tree may show only organs of weight 0, and still needs an answer.
            return {"weights": weights / weights.mean() if weights.any() else np.ones(len(parts))}
        if len(labels) == 0:
            return {"weights": np.ones(len(parts))}
        some = slice(None, None, -(-len(labels) // _MOST_ROWS))
        return {"weights": self._learn(stacked({k: part[some] for k, part in parts.items()}), labels[some])}

    def join(self, parts: Mapping[str, Array], state: State) -> Array:
        return self._pool(self._votes(stacked(parts)), state["weights"])

    def _votes(self, logs: Array) -> Array:
        """What `_pool` needs, from log-confidences of shape (rows, species, organs)."""
        return logs

    @abstractmethod
    def _pool(self, votes: Array, weights: Array) -> Array:
        """Scores of shape (rows, species), on the scale of log-probabilities so that they calibrate well."""

    def _learn(self, logs: Array, labels: Array) -> Array:
        """The weights under which the true species are likeliest, at the best temperature."""
        from scipy.optimize import minimize
        from scipy.special import log_softmax, softmax

        votes, organs = self._votes(logs), logs.shape[-1]

        def loss(point: Array) -> float:
            log_sharpness, log_weights = point[0], point[1:]
            scores = np.exp(log_sharpness) * self._pool(votes, organs * softmax(log_weights))
            surprise = -log_softmax(scores, axis=1)[np.arange(len(labels)), labels].sum()
            return (surprise + np.square(log_weights / _PRIOR_SPREAD).sum() / 2) / len(labels)

        best = minimize(loss, np.zeros(organs + 1), bounds=[(-5, 5)] * (organs + 1), tol=1e-7).x
        return organs * softmax(best[1:])


def stacked(parts: Mapping[str, Array]) -> Array:
    return np.stack(list(parts.values()), axis=-1, dtype=np.float64)


def stacked_graph(parts: Mapping[str, Tensor]) -> Tensor:
    return Tensor.join(part.op("Unsqueeze", [2]) for part in parts.values())

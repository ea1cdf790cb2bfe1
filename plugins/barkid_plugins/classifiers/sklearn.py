import pickle
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any, Self

import attrs
import numpy as np

from barkid import Array, Classifier, Labelled, State

# Only ever of what `fit` gave: a model file that names a component which is not saveable is refused.
_unpickled = lru_cache(4)(pickle.loads)


@attrs.frozen(kw_only=True)
class Sklearn(Classifier):
    """Any of scikit-learn's classifiers, to try in `evaluate` and `tune`.

    It cannot be saved in a model file, as that would take a pickle.

    Args:
        estimator: the name of its class, such as "RandomForestClassifier".
        params: arguments for that class. `random_state` is the run's seed unless it is given.
    """

    citation = "Pedregosa et al. 2011, Scikit-learn: Machine Learning in Python"
    saveable = False

    estimator: str = "LogisticRegression"
    params: Mapping[str, bool | int | float | str | tuple[int, ...] | tuple[float, ...]] = attrs.field(
        factory=dict
    )

    def pinned(self) -> Self:
        self._build(seed=0)
        return self

    def fit(self, training: Labelled) -> State:
        estimator = self._build(training.seed).fit(training.vectors, training.labels)
        return {"estimator": np.frombuffer(pickle.dumps(estimator), np.uint8)}

    def score(self, vectors: Array, state: State) -> Array:
        estimator = _unpickled(state["estimator"].tobytes())
        if hasattr(estimator, "decision_function"):
            margins = estimator.decision_function(vectors)
            return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        if hasattr(estimator, "predict_proba"):
            return np.log(np.maximum(estimator.predict_proba(vectors), 1e-3))
        return np.eye(len(estimator.classes_))[estimator.predict(vectors)]

    def _build(self, seed: int) -> Any:
        if self.estimator not in _classifiers():
            raise ValueError(
                f"scikit-learn has no classifier {self.estimator!r}; it has {', '.join(_classifiers())}"
            )
        estimator = _classifiers()[self.estimator]()
        seeded = {"random_state": seed} if "random_state" in estimator.get_params() else {}
        return estimator.set_params(**seeded | dict(self.params))


@cache
def _classifiers() -> dict[str, Any]:
    from sklearn.utils import all_estimators

    return dict(all_estimators("classifier"))

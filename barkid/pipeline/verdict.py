"""The most exact rank at which an answer is likely right, allowing for species that the model lacks."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import get_args

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.pipeline.results import Rank, Verdict
from barkid.taxa.lookup import Taxa

RANKS: tuple[Rank, ...] = get_args(Rank)

_SHARE_LACKED = 0.15
"""Of the photos that users bring, before any is looked at."""

_MOST_WORTH = 0.5
"""A model of oaks and pines alone would otherwise conclude that every tree it lacks is an oak or a pine."""

PRIOR_LOG_ODDS = float(np.log(1 / _SHARE_LACKED - 1))


@attrs.frozen
class OpenSet:
    """How a photo's scores tell whether the model knows its species, and what holds if it does not.

    The log-odds that it does are `bias`, plus `score` times the best tempered score, plus `confidence` times the
    best log-confidence. If it does not, a confidence is worth `genus` or `family` times itself at that rank.
    A verdict needs a confidence of `least`, and photos whose `agreement` (see `disagree`) is no lower than this.
    """

    bias: float = PRIOR_LOG_ODDS
    score: float = 0.0
    confidence: float = 0.0
    genus: float = 0.0
    family: float = 0.0
    least: float = 0.8
    agreement: float = 0.1

    @classmethod
    def fit(cls, known: Array, lacked: Array, labels: Array, species: tuple[str, ...]) -> OpenSet:
        """From tempered out-of-fold scores, and those of rows whose own species, `labels`, is struck out."""
        from scipy.optimize import minimize

        signs = np.vstack([_signs(known), _signs(lacked)])
        mean, spread = signs.mean(axis=0), signs.std(axis=0) + 1e-9
        sides = np.repeat([1, -1], [len(known), len(lacked)])
        weights = np.where(sides > 0, 1 - _SHARE_LACKED, _SHARE_LACKED * len(known) / len(lacked))
        rows = np.column_stack([np.ones(len(signs)), (signs - mean) / spread]) * sides[:, None]

        def loss(terms: Array) -> float:
            return float(weights @ np.logaddexp(0, -rows @ terms) + terms[1:] @ terms[1:] / 2)

        # A logistic regression in which a better score or a surer answer never counts against a photo.
        terms = minimize(loss, np.zeros(3), bounds=[(None, None), (0, None), (0, None)]).x
        slopes = terms[1:] / spread
        confidences = np.exp(lacked - np.logaddexp.reduce(lacked, axis=1, keepdims=True))
        worth = [_worth(confidences, labels, groups) for _, groups in ranks_of(species, Taxa())[1:]]
        return cls(*map(float, [terms[0] - slopes @ mean, *slopes, *worth]))

    def log_odds(self, tempered: Array) -> Array:
        """For each row, that its species is among the model's."""
        return self.bias + _signs(tempered) @ [self.score, self.confidence]

    def verdict(
        self, confidences: Array, log_odds: float, species: tuple[str, ...], taxa: Taxa
    ) -> Verdict | None:
        known = float(np.exp(-np.logaddexp(0, -log_odds)))
        worths = (0.0, self.genus, self.family)
        for rank, worth, (name, total) in zip(
            RANKS, worths, likeliest(confidences, species, taxa), strict=True
        ):
            if name and (confidence := total * (known + (1 - known) * worth)) >= self.least:
                return Verdict(rank, name, min(confidence, 1.0))
        return None

    def disagree(self, logs: Array) -> bool:
        """Whether some photo, by its row of log-confidences, is far likelier to be of another tree than the rest.

        The agreement is the Bayes factor for one species against two. More photos give more chances to fall
        short of it, so the limit falls with their number.
        """
        if len(logs) < 2:
            return False
        rest = (logs.sum(axis=0) - logs) / (len(logs) - 1)
        rest -= np.logaddexp.reduce(rest, axis=1, keepdims=True)
        return bool(logs.shape[1] * np.exp(logs + rest).sum(axis=1).min() < 2 * self.agreement / len(logs))


def likeliest(confidences: Array, species: tuple[str, ...], taxa: Taxa) -> Iterator[tuple[str | None, float]]:
    """At each rank, the name with the most confidence and its total. A label that is not Latin has no genus."""
    for names, groups in ranks_of(species, taxa):
        totals = np.bincount(groups, confidences)
        yield names[int(totals.argmax())], float(totals.max())


@lru_cache(32)
def ranks_of(species: tuple[str, ...], taxa: Taxa) -> list[tuple[Sequence[str | None], Array]]:
    """At each rank, the names and the number of each species' own. Species that have none stay apart."""
    ranks: list[tuple[Sequence[str | None], Array]] = []
    for own in (species, [taxa.genus(name) for name in species], [taxa.family(name) for name in species]):
        numbers: dict[str | int, int] = {}
        groups = [numbers.setdefault(name or at, len(numbers)) for at, name in enumerate(own)]
        ranks.append(([key if isinstance(key, str) else None for key in numbers], np.array(groups)))
    return ranks


def _signs(tempered: Array) -> Array:
    best = tempered.max(axis=1)
    return np.column_stack([best, -np.log(np.exp(tempered - best[:, None]).sum(axis=1))])


def _worth(confidences: Array, labels: Array, groups: Array) -> float:
    """The least-squares factor from the best group's confidence to how often it is the right one."""
    totals = np.array([np.bincount(groups, row) for row in confidences])
    best, right = totals.max(axis=1), totals.argmax(axis=1) == groups[labels]
    return min(_MOST_WORTH, float(best @ right / (best @ best)))

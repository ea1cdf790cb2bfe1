"""Hard assignment: each local vector votes for its nearest word."""

import numpy as np

from barkid import Array
from barkid_plugins.encoders._kmeans import nearest_word


def votes(values: Array, words: Array) -> Array:
    return np.bincount(nearest_word(values, words), minlength=len(words))


def vote_shares(values: Array, words: Array) -> Array:
    """They sum to 1, or to 0 where there is nothing to vote."""
    return votes(values, words) / max(len(values), 1)

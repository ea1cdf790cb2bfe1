"""Learn a vocabulary of visual words, and look vectors up in it."""

import warnings

import numpy as np

from barkid import Array

_ITERATIONS = 15
_SAMPLES_A_WORD_TO_START = 10


def fit_words(samples: Array, count: int, seed: int) -> Array:
    """k-means centres, always of shape (count, length): with too few samples, the samples are repeated."""
    from sklearn.cluster import KMeans, kmeans_plusplus
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    samples = np.asarray(samples, dtype=np.float32)
    if len(samples) <= count:
        return np.resize(samples, (count, samples.shape[1]))
    few = np.random.default_rng(seed).permutation(len(samples))[: _SAMPLES_A_WORD_TO_START * count]
    start, _ = kmeans_plusplus(samples[few], count, random_state=seed, n_local_trials=2)
    # On several threads the order of the sums, and so the result, changes from run to run.
    with threadpool_limits(1, "openmp"), warnings.catch_warnings():
        warnings.simplefilter(
            "ignore", ConvergenceWarning
        )  # flat photos give fewer distinct samples than words
        return KMeans(count, init=start, n_init=1, max_iter=_ITERATIONS).fit(samples).cluster_centers_


def nearest_word(values: Array, words: Array) -> Array:
    """The number of the word nearest to each row of `values`."""
    words = np.asarray(words, dtype=np.float32)
    closeness = np.asarray(values, dtype=np.float32) @ words.T
    closeness -= 0.5 * np.einsum("ij,ij->i", words, words)
    return closeness.argmax(axis=1)

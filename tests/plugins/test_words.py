"""The encoders that look local vectors up in a vocabulary: bag-of-words, dbow and emk."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from barkid import LocalSet, Stream
from barkid_plugins.encoders.bag_of_words import BagOfWords
from barkid_plugins.encoders.dbow import Dbow
from barkid_plugins.encoders.emk import Emk


def on_a_line(*values):
    return LocalSet(np.reshape(values, (-1, 1)), np.full((len(values), 2), 0.5))


def random_sets(count, points, length, seed=0):
    random = np.random.default_rng(seed)
    return [LocalSet(random.normal(size=(points, length)), random.random((points, 2))) for _ in range(count)]


def test_bag_of_words_gives_each_words_share():
    encoder = BagOfWords(words=3)
    state = encoder.fit(Stream.of([on_a_line(0, 1, 10, 11), on_a_line(), on_a_line(20, 21)]))
    order = np.argsort(state["words"].ravel())
    assert state["words"].ravel()[order] == pytest.approx([0.5, 10.5, 20.5])
    assert encoder.encode(on_a_line(-4, 5, 6, 2), state)[order] == pytest.approx([0.75, 0.25, 0])


def test_dbow_weighs_a_word_by_the_share_of_its_votes_from_its_own_species():
    # The words are 2 and 10. The first species' 8 votes for the second species' word.
    photos = [on_a_line(0, 0), on_a_line(9, 10, 11), on_a_line(0, 8)]
    encoder = Dbow(words=1)
    state = encoder.fit(Stream.of(photos, labels=[0, 1, 0]))
    assert state["words"].ravel() == pytest.approx([2, 10])
    assert state["weights"] == pytest.approx([1, 3 / 4])
    assert encoder.encode(on_a_line(1, 7, 9, 30), state) == pytest.approx([1 / 4, 3 / 4 * 3 / 4])


def test_dbow_serves_species_with_fewer_vectors_than_words_or_none():
    encoder = Dbow(words=4)
    state = encoder.fit(
        Stream.of([on_a_line(5, 6), on_a_line(), on_a_line(*range(20, 30))], labels=[0, 1, 2])
    )
    assert state["weights"].tolist() == [1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1]
    assert encoder.encode(on_a_line(5, 6), state).reshape(3, 4).sum(axis=1).tolist() == [1, 0, 0]


@pytest.mark.parametrize(("encoder", "length"), [(BagOfWords(), 100), (Dbow(), 256), (Emk(), 21_000)])
def test_a_photo_with_no_points_gives_zeros(encoder, length):
    state = encoder.fit(Stream.of([on_a_line(), on_a_line()], labels=[0, 1]))
    assert encoder.encode(on_a_line(), state).tolist() == [0] * length
    assert np.isfinite(encoder.encode(on_a_line(1, 2), state)).all()


@pytest.mark.parametrize("gamma", [0.3, 0.001])
def test_emk_equals_its_definition(gamma):
    encoder = Emk(words=30, gamma=gamma)
    state = encoder.fit(Stream.of(random_sets(5, 40, 4)))
    words, whitening = state["words"].astype(float), state["whitening"]
    kernel = rbf_kernel(words, gamma=gamma) + 1e-6 * np.eye(30)
    np.testing.assert_allclose(whitening.T @ kernel @ whitening, np.eye(30), atol=1e-6)

    (photo,) = random_sets(1, 120, 4, seed=1)
    photo.positions[:, 0] *= 0.7  # leaves the last column of cells empty
    likeness = rbf_kernel(photo.values.astype(float), words, gamma=gamma)
    expected = []
    for grid, weight in [(1, 16), (2, 4), (4, 1)]:
        for row, column in np.ndindex(grid, grid):
            inside = likeness[(np.floor(photo.positions * grid) == (column, row)).all(axis=1)]
            closest = {}
            for patch in sorted(inside, key=max):
                closest[patch.argmax()] = patch
            mean = np.mean(list(closest.values()), axis=0) if closest else np.zeros(30)
            expected.append(weight / 16 * mean @ whitening)
    np.testing.assert_allclose(encoder.encode(photo, state), np.concatenate(expected), atol=5e-6)

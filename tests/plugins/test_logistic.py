import numpy as np
from scipy.special import softmax

import barkid
from barkid_plugins.classifiers.logistic import Logistic


def rows(labels_of):
    vectors = np.random.default_rng(0).normal(size=(600, 2)).astype(np.float32)
    return barkid.Labelled(vectors, labels_of(*vectors.T).astype(int), np.arange(600))


def accuracy(classifier, training):
    scores = classifier.score(training.vectors, classifier.fit(training))
    return (softmax(scores, axis=1).argmax(axis=1) == training.labels).mean()


def test_only_a_hidden_layer_parts_what_no_line_can():
    halves, quarters = rows(lambda x, y: x + y > 0), rows(lambda x, y: x * y > 0)
    assert accuracy(Logistic(), halves) > 0.95
    assert accuracy(Logistic(), quarters) < 0.7
    assert accuracy(Logistic(hidden=16), quarters) > 0.9

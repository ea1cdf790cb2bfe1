import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from scipy.stats import rankdata

from barkid.pipeline.calibration import calibrate
from barkid_plugins.fusions.borda import Borda
from barkid_plugins.fusions.confusion import Confusion
from barkid_plugins.fusions.inverse_rank import InverseRank
from barkid_plugins.fusions.product import Product
from barkid_plugins.fusions.sum import Sum

each_fusion = pytest.mark.parametrize("fusion", [Product, Sum, Borda, InverseRank, Confusion])


def organs(rows, species=12, seed=0, **signals):
    """Calibrated log-confidences of independent organs, and the true species."""
    random = np.random.default_rng(seed)
    labels = random.integers(species, size=rows)
    return {
        organ: log_softmax(
            signal * (signal * np.eye(species)[labels] + random.normal(size=(rows, species))), axis=1
        )
        for organ, signal in signals.items()
    }, labels


def untrained(fusion, parts):
    state = fusion.fit({organ: part[:0] for organ, part in parts.items()}, np.zeros(0, dtype=int))
    return fusion.join(parts, state)


def test_product_and_sum_follow_their_formulas():
    parts = {"bark": np.log([[0.5, 0.3, 0.2]]), "leaf": np.log([[0.1, 0.1, 0.8]])}
    assert np.exp(untrained(Product(doubt=0), parts))[0] == pytest.approx([0.05, 0.03, 0.16])
    assert np.exp(untrained(Product(doubt=0.3), parts))[0, 2] == pytest.approx(0.24 * 0.66)
    weighted = Product(weights={"leaf": 3}, doubt=0)
    assert np.exp(untrained(weighted, parts))[0, 2] == pytest.approx(0.2**0.5 * 0.8**1.5)
    assert np.exp(untrained(Sum(weights={"leaf": 3}), parts))[0] == pytest.approx([0.2, 0.15, 0.65])


@pytest.mark.parametrize(("fusion", "points"), [(Borda, np.negative), (InverseRank, np.reciprocal)])
def test_rank_fusions_order_species_by_their_points(fusion, points):
    parts, _ = organs(50, species=5, bark=1, leaf=1)
    parts["bark"] = parts["bark"].round()  # makes ties
    totals = sum(points(rankdata(-part, axis=1)) for part in parts.values())
    order = untrained(fusion(), parts).argsort(axis=1)
    assert (np.diff(np.take_along_axis(totals, order, axis=1)) > -2e-3).all()


@pytest.mark.parametrize("fusion", [Borda, InverseRank])
def test_a_tie_of_ranks_goes_to_the_surer_organ(fusion):
    parts = {"bark": np.log([[0.6, 0.4], [0.9, 0.1]]), "leaf": np.log([[0.1, 0.9], [0.4, 0.6]])}
    assert untrained(fusion(), parts).argmax(axis=1).tolist() == [1, 0]


@each_fusion
def test_the_order_of_the_species_does_not_matter(fusion):
    parts, labels = organs(80, bark=1, leaf=2)
    parts = {organ: part.round() for organ, part in parts.items()}
    backwards = {organ: part[:, ::-1] for organ, part in parts.items()}
    scores = fusion().join(parts, fusion().fit(parts, labels))
    reversed_scores = fusion().join(backwards, fusion().fit(backwards, 11 - labels))
    assert reversed_scores[:, ::-1] == pytest.approx(scores, abs=1e-3)


@each_fusion
def test_two_organs_beat_one_and_calibrate(fusion):
    parts, labels = organs(1000, bark=1.4, leaf=1.7)
    unseen, truth = organs(2000, seed=1, bark=1.4, leaf=1.7)
    scores = fusion().join(unseen, fusion().fit(parts, labels))
    accuracy = (scores.argmax(axis=1) == truth).mean()
    assert accuracy > (unseen["leaf"].argmax(axis=1) == truth).mean() + 0.05
    confidences = softmax(scores / calibrate(scores, truth).temperature, axis=1)
    assert confidences.max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


@each_fusion
def test_a_misleading_organ_loses_weight_as_evidence_grows(fusion):
    parts, labels = organs(600, bark=2, leaf=2)
    parts["bark"] = parts["bark"][::-1]
    none, few, many = (
        fusion().fit({organ: part[:rows] for organ, part in parts.items()}, labels[:rows])["weights"][0]
        for rows in (0, 3, 600)
    )
    assert none == 1
    assert few > 0.5
    assert many < 0.3


@each_fusion
def test_an_organ_of_weight_zero_is_not_heard(fusion):
    parts, _ = organs(20, bark=1, leaf=1)
    scores = untrained(fusion(weights={"bark": 0}), parts)
    assert (scores.argsort(axis=1) == parts["leaf"].argsort(axis=1)).all()


def test_confusion_hands_belief_to_what_an_answer_really_was():
    says_first = np.log(np.tile([0.8, 0.1, 0.1], (4, 1)))
    fusion = Confusion(trust=1, doubt=0)
    state = fusion.fit({"bark": says_first}, np.array([0, 1, 1, 1]))
    # The first answer was right 1 + 1 times in 5, and was the second species 3 times.
    assert np.exp(fusion.join({"bark": says_first}, state))[0] == pytest.approx([0.32, 0.58, 0.1])


def test_confusion_spares_a_species_that_it_has_no_rows_of():
    says_first = np.log(np.tile([0.8, 0.1, 0.1], (2, 1)))
    state = Confusion(trust=1).fit({"bark": says_first}, np.array([1, 2]))
    assert Confusion(doubt=0).join({"bark": says_first}, state) == pytest.approx(says_first)


@pytest.mark.parametrize(
    ("weights", "message"),
    [({"bark": -1}, "negative"), ({"root": 1}, "'root'"), ({"bark": 0, "leaf": 0}, "above 0")],
)
def test_unusable_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        Product(weights=weights).check_parts(["bark", "leaf"])

import csv
import io
import json

import numpy as np
import pytest
from scipy.stats import binomtest, permutation_test, ttest_1samp

from barkid.evaluation.comparing import paired_test
from support import cli

UNEQUAL = [1, 1, 1, 2, 2, 3, 4, 5, 8, 12, 20, 40]


def two_recipes(random, sizes, advantage=0.0):
    """The first's lead on each photo, and its tree. A tree is hard for both, and also suits one of them."""
    trees = np.repeat(np.arange(len(sizes)), sizes)
    shared, own = random.normal(0, 1.5, len(sizes)), random.normal(0, 1.5, (2, len(sizes)))
    odds = (shared + own + [[advantage], [0]])[:, trees]
    right = random.random(odds.shape) < 1 / (1 + np.exp(-odds))
    return right[0].astype(float) - right[1], trees


@pytest.mark.parametrize(
    ("sizes", "runs"),
    [([5] * 8, 3000), ([1, 2, 3, 4, 6, 8, 10, 14], 3000), (UNEQUAL, 1500), ([1, 2, 3, 4, 10] * 6, 800)],
    ids=["8 trees", "8 unequal", "12 very unequal", "30 unequal"],
)
def test_with_no_true_difference_it_rejects_one_time_in_twenty(sizes, runs):
    random = np.random.default_rng(0)
    samples = [two_recipes(random, sizes) for _ in range(runs)]
    assert 0.03 <= np.mean([paired_test(*sample).beyond_noise for sample in samples]) <= 0.07
    # Taking the photos for independent is what goes wrong on such data.
    assert np.mean(ttest_1samp([leads for leads, _ in samples], 0, axis=1).pvalue < 0.05) > 0.1


def test_a_true_difference_is_found_and_covered():
    random, sizes = np.random.default_rng(0), [2, 4, 6] * 20
    truth = two_recipes(random, sizes * 2000, advantage=1.5)[0].mean()
    found = [paired_test(*two_recipes(random, sizes, advantage=1.5)) for _ in range(100)]
    assert np.mean([each.beyond_noise for each in found]) > 0.8
    assert np.mean([each.interval[0] <= truth <= each.interval[1] for each in found]) >= 0.9


@pytest.mark.parametrize("count", [9, 16])
def test_it_agrees_with_scipy_and_the_interval_is_what_it_does_not_reject(count):
    trees = np.repeat(np.arange(count), np.arange(1, count + 1))
    leads = np.random.default_rng(1).normal(0.05, 0.3, len(trees))

    def reference(lead):
        sums = np.bincount(trees, leads - lead)
        exact = permutation_test([sums], np.sum, permutation_type="samples", n_resamples=np.inf).pvalue
        return exact - 1 / 2**count  # half of the data's own flip and its mirror image

    found = paired_test(leads, trees)
    assert found.p == pytest.approx(reference(0), abs=1e-9 if count < 15 else 0.01)
    assert [reference(bound) for bound in found.interval] == pytest.approx([0.05, 0.05], abs=0.005)


def test_with_a_photo_a_tree_it_is_mcnemars_mid_p_test():
    found = paired_test(np.array([1] * 8 + [-1] * 2 + [0] * 3), np.arange(13))
    assert found.p == pytest.approx((binomtest(8, 10).pvalue + binomtest(9, 10).pvalue) / 2)


def test_more_pairs_raise_p_and_widen_the_interval():
    sample = two_recipes(np.random.default_rng(0), [3] * 60, advantage=1.5)
    alone, among = paired_test(*sample), paired_test(*sample, pairs=6)
    assert among.p == pytest.approx(6 * alone.p)
    assert among.interval[0] < alone.interval[0] < alone.lead < alone.interval[1] < among.interval[1]


@pytest.mark.parametrize("trees", [1, 2, 4])
def test_a_handful_of_trees_prove_nothing(trees):
    found = paired_test(np.ones(50 * trees), np.arange(50 * trees) % trees)
    assert (found.beyond_noise, found.interval) == (False, (-1, 1))


def test_equal_answers_are_no_evidence():
    assert paired_test(np.zeros(40), np.arange(40)).p == 1


def test_every_format_has_the_comparisons(drawn):
    call = ["evaluate", drawn, "-rh30", "-rls-clbp", "-rh30", "--set=classifier=knn", "--no-calibrate"]
    call += ["--set=3:features.colour.descriptor.bins=2", "--folds=2"]
    found = json.loads(cli(*call, "--format=json").stdout)
    labels = ["h30 (1)", "ls-clbp", "h30 (3)"]
    top1 = dict(zip(labels, (each["top1"] for each in found["results"]), strict=True))
    assert [each["recipes"] for each in found["comparisons"]] == [labels[:2], labels[::2], labels[1:]]
    rows = list(csv.DictReader(io.StringIO(cli(*call, "--format=csv").stdout)))
    assert [row["best"] for row in rows[:3]] == [str(int(x == max(top1.values()))) for x in top1.values()]
    terminal, latex = cli(*call).stdout, cli(*call, "--format=latex").stdout
    for each, row in zip(found["comparisons"], rows[3:], strict=True):
        assert each["difference"] == pytest.approx(top1[row["recipe"]] - top1[row["versus"]])
        in_csv = [float(row[f"difference{end}"]) for end in ("", "_low", "_high")]
        assert in_csv == pytest.approx([100 * x for x in (each["difference"], *each["interval"])], abs=0.051)
        assert float(row["p"]) == pytest.approx(each["p"], rel=0.01)
        for printed in (terminal, latex):
            (line,) = [line for line in printed.splitlines() if all(name in line for name in each["recipes"])]
            assert f"+{abs(100 * each['difference']):.1f}" in line
            assert f"{max(each['p'], 0.001):.3f}" in line
    assert f"* {100 * max(top1.values()):.1f}" in terminal
    assert "corrected for 3 pairs" in terminal

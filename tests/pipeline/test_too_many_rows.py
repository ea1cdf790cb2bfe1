import pytest

import barkid
import toys
from barkid_plugins.classifiers import knn, ridge

DATA = toys.data(toys.photos(toys.BARKS, trees=2))


@pytest.mark.parametrize(
    ("classifier", "alternative"),
    [("{use='svm', max_rows=11}", "classifier=ridge"), ("{use='ridge', kernel='rbf'}", '"linear"')],
)
def test_a_quadratic_classifier_refuses_before_a_photo_is_described(monkeypatch, classifier, alternative):
    monkeypatch.setattr(ridge, "MOST_KERNEL_ROWS", 11)
    toys.calls.clear()
    with pytest.raises(barkid.DataError, match=f" 12 .*{alternative}"):
        barkid.train(DATA, toys.recipe("toy", f"classifier={classifier}"), cache=False)
    assert not toys.calls


@pytest.mark.parametrize("tested", [0, 3750])
def test_evaluate_refuses_before_it_opens_a_photo(tested):
    """Five folds of 18,751 rows train on 15,001, as does a split that tests 3,750."""
    photos = [
        barkid.Photo(b"no photo", f"{n}", f"s{n % 9}", tree=f"{n}", split="test" if n < tested else None)
        for n in range(18_751)
    ]
    with pytest.raises(barkid.DataError, match="15,001 are over its limit"):
        barkid.evaluate(barkid.DataSet(photos), "lcolbp", cache=False)


@pytest.mark.parametrize(("many", "warnings"), [(11, 1), (12, 0)])
def test_knn_warns_and_goes_on(monkeypatch, caplog, many, warnings):
    monkeypatch.setattr(knn, "_MANY_ROWS", many)
    barkid.train(DATA, toys.recipe("toy", "classifier=knn"), cache=False)
    assert caplog.text.count("all pairs of its 12 training rows") == warnings

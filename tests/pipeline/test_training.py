import logging

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import barkid
import toys
from barkid.contracts.folds import assign_folds
from toys import BARKS


@pytest.mark.parametrize("name", ["toy", "toy-local"])
def test_a_model_names_new_photos(name):
    model = barkid.train(toys.data(toys.photos(BARKS)), toys.recipe(name), cache=False)
    for species, colour in BARKS.items():
        result = model.identify(toys.picture(colour, seed=99))
        assert (result.status, result.candidates[0].species) == ("ok", species)
        assert sum(candidate.confidence for candidate in result.candidates) == pytest.approx(1)


@pytest.mark.parametrize("name", ["bark", "ratajczak2019"])
def test_the_same_seed_gives_the_same_file_at_any_worker_count_and_from_the_cache(drawn, tmp_path, name):
    cold = barkid.train(drawn, name, workers=1, cache=tmp_path).to_bytes()
    assert barkid.train(drawn, name, workers=3, cache=False).to_bytes() == cold
    assert barkid.train(drawn, name, workers=2, cache=tmp_path).to_bytes() == cold


def test_test_rows_play_no_part_in_training(caplog):
    train, test = toys.photos(BARKS, split="train"), toys.photos({"Tilia": (0, 200, 0)}, split="test")
    with caplog.at_level(logging.INFO, "barkid"):
        with_test = barkid.train(toys.data(train, test), toys.recipe("toy-local"), cache=False)
    assert (
        with_test.to_bytes()
        == barkid.train(toys.data(train), toys.recipe("toy-local"), cache=False).to_bytes()
    )
    assert "36 train rows" in caplog.text
    assert (
        "Tilia" in barkid.train(toys.data(train, test), toys.recipe(), ignore_split=True, cache=False).species
    )


def test_extract_fits_on_train_rows_and_describes_all():
    train, test = toys.photos(BARKS, split="train"), toys.photos({"Tilia": (0, 200, 0)}, split="test")
    recipe = toys.recipe("toy", "features.colour.encoders=['standardize']", "augment=['mirror']")
    extracted = barkid.extract(toys.data(test, train), recipe, cache=False)
    means = np.array([photo.source.mean(axis=(0, 1)) for photo in test + train])
    expected = (means - means[len(test) :].mean(axis=0)) / means[len(test) :].std(axis=0)
    np.testing.assert_allclose(extracted.features, expected, atol=1e-4)
    assert list(extracted.split) == ["test"] * len(test) + ["train"] * len(train)
    model = barkid.train(toys.data(train), recipe, cache=False)
    np.testing.assert_allclose(
        barkid.extract(toys.data(test, train), model=model, cache=False).features, expected, atol=1e-4
    )


@pytest.mark.parametrize("classifier", ["centroid", "svm", "knn", "ridge", "gnn"])
@pytest.mark.parametrize(("trees", "each"), [(1, 1), (1, 3)])
def test_species_with_one_photo_or_one_tree_train(classifier, trees, each):
    recipe = toys.recipe("toy", f"classifier={classifier}")
    scarce = toys.photos(BARKS, trees=trees, each=each)
    result = barkid.train(toys.data(scarce), recipe, cache=False).identify(scarce[0])
    assert result.candidates[0].species == scarce[0].species
    assert "not calibrated" in result.notes[0]
    assert set(result.shortlist) == set(BARKS)

    mixed = toys.data(scarce, toys.photos({"Tilia": (0, 200, 0), "Ulmus": (0, 0, 200)}))
    assert barkid.train(mixed, recipe, cache=False).organs["any"].classifier.calibration.photos == 24


def test_one_species_is_refused():
    with pytest.raises(barkid.DataError, match="two species"):
        barkid.train(toys.data(toys.photos({"Tilia": (0, 200, 0)})), toys.recipe(), cache=False)


def test_an_encoder_that_sees_labels_is_refitted_in_each_calibration_fold():
    alike = toys.photos(dict.fromkeys("abcd", (100, 100, 100)), trees=15)
    model = barkid.train(
        toys.data(alike), toys.recipe("toy", "features.colour.encoders=['memorise']"), cache=False
    )
    assert model.accuracy["any"] < 0.5  # chance is a quarter; on rows that it had seen it would be 1


@pytest.mark.parametrize(("balance", "expected"), [("true", [2, 2]), ("5", [2, 5]), ("false", [2, 12])])
def test_balance_caps_each_species_and_views_stay_with_their_tree(balance, expected):
    seen = []

    @attrs.frozen
    class Spy(toys.Centroid):
        def fit_with_held_out(self, training):
            seen.append(training)
            return super().fit_with_held_out(training)

    registry = toys.registry()
    barkid.register(Spy, registry=registry)
    recipe = barkid.load_recipe(
        "toy", ["classifier=spy", f"balance={balance}", "augment=['mirror', 'zoom']"], registry=registry
    )
    barkid.train(
        toys.data(toys.photos({"a": (9, 9, 99)}, trees=1), toys.photos({"b": (99, 9, 9)})),
        recipe,
        cache=False,
    )
    (training,) = seen
    assert np.bincount(training.labels[training.original]).tolist() == expected
    assert np.array_equal(training.trees, np.repeat(training.trees[training.original], 3))


def test_every_unreadable_photo_is_listed_at_once(tmp_path):
    folder = toys.write_folder(tmp_path, toys.photos(BARKS, trees=2))
    (folder / "Acer rubrum/t0/empty.jpg").touch()
    (folder / "Betula alba/t1/text.jpg").write_text("no photo")
    with pytest.raises(barkid.PhotoError, match=r"(?s)2 of 14.*empty\.jpg.*text\.jpg"):
        barkid.train(folder, toys.recipe())
    assert barkid.train(folder, toys.recipe(), skip_unreadable=True).trained_on.photos == 12


def test_an_empty_mask_means_the_whole_photo_and_a_note():
    data = toys.data(toys.photos(BARKS))
    masked = barkid.train(data, toys.recipe("toy", "segmenter={use='bright', crop=true}"), cache=False)
    result = masked.identify(data.photos[0])
    assert (
        result.candidates
        == barkid.train(data, toys.recipe(), cache=False).identify(data.photos[0]).candidates
    )
    assert result.notes == ("The mask came out empty, so the whole photo was used.",)


def test_a_mask_of_the_users_own_takes_the_segmenters_place():
    pixels = np.hstack([toys.picture((20, 20, 20)), np.full((24, 24, 3), 255, np.uint8)])
    left = np.zeros((24, 48, 3), np.uint8)
    left[:, :24] = 1
    rows = [
        barkid.Photo(pixels, "own", species="a", mask=left),
        barkid.Photo(pixels, "segmented", species="b"),
    ]
    features = barkid.extract(toys.data(rows), toys.recipe("toy", "segmenter=bright"), cache=False).features
    np.testing.assert_allclose(features, [pixels[:, :24].mean(axis=(0, 1)), [255] * 3], rtol=1e-5)


@pytest.mark.parametrize(
    ("resize", "size", "shape"),
    [
        ("shrink", 100, (80, 20)),
        ("shrink", 40, (40, 10)),
        ("long-side", 160, (160, 40)),
        ("area", 20, (40, 10)),
        ("square", 32, (32, 32)),
    ],
)
def test_resizing(resize, size, shape):
    wide = toys.picture((90, 90, 90), size=80)[:20]
    assert (
        barkid.inspect([wide], toys.recipe("toy", f"resize={resize}", f"size={size}")).seen[0].size == shape
    )


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=1, max_size=60), st.integers(2, 6))
def test_folds_keep_trees_whole_and_deal_each_species_evenly(rows, count):
    labels = np.array([species for species, _ in rows])
    trees = np.array([10 * species + tree for species, tree in rows])
    folds = assign_folds(labels, trees, count, seed=0)
    assert len(set(zip(trees, folds, strict=True))) == len(set(trees))
    for species in set(labels):
        dealt = [len(set(trees[(labels == species) & (folds == fold)])) for fold in range(count)]
        assert max(dealt) - min(dealt) <= 1

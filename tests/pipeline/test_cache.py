import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import barkid
import toys
from barkid.pipeline import photo as loading
from barkid.runtime.cache import Cache, cache_key
from toys import BARKS

DATA = toys.data(toys.photos(BARKS, trees=2))


def described(data, *overrides, cache):
    toys.calls.clear()
    barkid.train(data, toys.recipe("toy", *overrides), cache=cache, workers=1)
    return toys.calls["mean-colour"]


def test_only_what_changes_a_description_misses_the_cache(tmp_path):
    assert described(DATA, cache=tmp_path) == 12
    assert described(DATA, "classifier=knn", "features.colour.encoders=['standardize']", cache=tmp_path) == 0
    for change in (
        "features.colour.descriptor.scale=2",
        "size=16",
        "segmenter=bright",
        "segmenter={use='bright', above=9}",
    ):
        assert described(DATA, change, cache=tmp_path) == 12


def test_a_new_version_of_a_descriptor_misses_the_cache(tmp_path, monkeypatch):
    described(DATA, cache=tmp_path)
    monkeypatch.setattr(toys.MeanColour, "version", 2)
    assert described(DATA, cache=tmp_path) == 12


def large(species, seed):
    Image.fromarray(toys.picture(BARKS[species], seed, size=600)).save(file := io.BytesIO(), "JPEG")
    return barkid.Photo(file.getvalue(), f"{species} {seed}", species=species, tree=str(seed))


@pytest.fixture
def decoded(monkeypatch):
    names, decode = [], loading.decode
    monkeypatch.setattr(
        loading, "decode", lambda content, name, side: names.append(name) or decode(content, name, side)
    )
    return names


def test_photos_that_outgrow_the_cache_do_not_push_their_own_work_out(tmp_path, monkeypatch, decoded):
    monkeypatch.setenv("BARKID_CACHE_GB", "0.0035")  # room for four reduced pictures
    data = toys.data([large(species, seed) for species in BARKS for seed in range(4)])
    assert described(data, cache=tmp_path) == 12
    decoded.clear()
    assert described(data, cache=tmp_path) == 0
    assert not decoded
    described(data, "size=16", cache=tmp_path)
    assert decoded == [photo.name for photo in data.photos[2:]]


def test_after_photos_are_added_only_the_new_ones_are_decoded(tmp_path, decoded):
    old, new = toys.data([large(species, 0) for species in BARKS]), toys.data([large("Acer rubrum", 1)])
    recipe = toys.recipe("toy-local")  # reads each photo several times, and its descriptor is never cached
    barkid.train(old, recipe, cache=tmp_path, workers=1)
    barkid.train([old, new], recipe, cache=tmp_path, workers=1)
    assert decoded == [photo.name for photo in old.photos + new.photos]


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:-4] + b"!!!!"])
def test_a_damaged_entry_is_recomputed(tmp_path, damage):
    whole = barkid.train(DATA, toys.recipe(), cache=tmp_path).to_bytes()
    for entry in tmp_path.glob("*/*/*"):
        entry.write_bytes(damage(entry.read_bytes()))
    assert described(DATA, cache=tmp_path) == 12
    assert barkid.train(DATA, toys.recipe(), cache=tmp_path).to_bytes() == whole


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    assert described(DATA, cache=tmp_path / "file" / "cache") == 12


def test_runs_can_share_a_cache(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        files = set(
            pool.map(lambda _: barkid.train(DATA, toys.recipe(), cache=tmp_path).to_bytes(), range(4))
        )
    assert files == {barkid.train(DATA, toys.recipe(), cache=False).to_bytes()}


def test_the_cap_drops_the_least_recently_used_and_nothing_of_the_users(tmp_path):
    (tmp_path / "thesis.npz").write_bytes(bytes(500_000))
    cache, entry = Cache(tmp_path, gigabytes=100_000 / 1e9), {"values": np.zeros(10_000, np.uint8)}
    for number in range(30):
        cache.put(cache_key(number), entry)
        assert cache.get(cache_key(0))
        assert cache.size() <= 100_000
    assert cache.get(cache_key(1)) is None
    cache.clear()
    assert (cache.size(), (tmp_path / "thesis.npz").exists()) == (0, True)

import numpy as np
import pytest

import barkid
import toys
from barkid.pipeline.verdict import OpenSet
from barkid.taxa.lookup import Taxa

GENERA = ("Acer", "Betula", "Fagus", "Pinus", "Quercus", "Salix", "Tilia", "Ulmus")
KNOWN = [f"{genus} {epithet}" for genus in GENERA for epithet in ("alba", "nigra")]
SOME = ("Fagus sylvatica", "Quercus petraea", "Quercus robur", "Tilia cordata")


@pytest.fixture(scope="module")
def model():
    return barkid.train(
        toys.data(toys.coded(KNOWN, trees=20, each=1, spread=20)), toys.recipe("toy-lda"), cache=False
    )


@pytest.mark.parametrize(
    ("confidences", "known", "expected"),
    [
        ([0.02, 0.03, 0.9, 0.05], 0.9, ("species", "Quercus robur", 0.9 * 0.9)),
        ([0.02, 0.03, 0.9, 0.05], 0.8, ("genus", "Quercus", 0.93 * (0.8 + 0.2 * 0.5))),
        ([0.4, 0.25, 0.3, 0.05], 0.9, ("family", "Fagaceae", 0.95 * (0.9 + 0.1 * 0.6))),
        ([0.02, 0.03, 0.9, 0.05], 0.3, None),
        ([0.2, 0.2, 0.2, 0.4], 0.99, None),
    ],
)
def test_the_verdict_is_the_most_exact_rank_that_reaches_four_in_five(confidences, known, expected):
    odds = np.log(known / (1 - known))
    verdict = OpenSet(genus=0.5, family=0.6).verdict(np.array(confidences), odds, SOME, Taxa())
    assert (verdict and (verdict.rank, verdict.name, pytest.approx(verdict.confidence))) == expected


def test_verdicts_hold_where_some_species_are_lacked(model):
    lacked = ["Acer rubra", "Quercus rubra", "Juglans regia"]
    right = {"species": [], "genus": [], "family": []}
    for photo in toys.coded(KNOWN + lacked, trees=15, each=1, spread=20, seed=1):
        if verdict := model.identify(photo.source).verdict:
            truth = {"species": str, "genus": Taxa().genus, "family": Taxa().family}[verdict.rank](
                photo.species
            )
            right[verdict.rank].append(verdict.name == truth)
    assert min(len(right["species"]), len(right["genus"])) > 30
    assert min(np.mean(right["species"]), np.mean(right["genus"])) >= 0.8


def test_a_stranger_seldom_gets_a_verdict(model):
    strangers = toys.coded(
        ["Juglans regia", "Ginkgo biloba", "Olea europaea", "Ilex aquifolium"], each=1, spread=20
    )
    assert np.mean([bool(model.identify(photo.source).verdict) for photo in strangers]) < 0.25


def test_photos_of_two_trees_are_not_given_one_name(model):
    maple, same, pine, _ = (
        photo.source for photo in toys.coded(["Acer alba", "Pinus alba"], trees=1, seed=1)
    )
    assert model.identify([maple, same]).verdict.name.startswith("Acer")
    mixed = model.identify([maple, pine])
    assert (mixed.mixed, mixed.verdict, mixed.headline) == (True, None, "not sure: these may be two trees")


def test_with_sources_the_shortlist_holds_on_a_new_source():
    def coverage(keep_sources):
        photos = [each for source in "abcde" for each in toys.coded(KNOWN, trees=4, each=1, source=source)]
        if not keep_sources:
            photos = [barkid.Photo(each.source, each.name, each.species, each.tree) for each in photos]
        model = barkid.train(toys.data(photos), toys.recipe("toy-lda"), cache=False)
        unseen = [
            each for source in "fghijklmnopq" for each in toys.coded(KNOWN, trees=1, each=1, source=source)
        ]
        return np.mean([each.species in model.identify(each.source).shortlist for each in unseen])

    assert coverage(keep_sources=False) < 0.84 < coverage(keep_sources=True)

import csv

import pytest

from barkid import DataError
from barkid.taxa.lookup import Taxa
from barkid.taxa.matching import Matcher

TAXA = Taxa()


@pytest.mark.parametrize(
    ("name", "genus", "family", "english"),
    [
        ("Quercus robur", "Quercus", "Fagaceae", "English oak"),
        ("quercus_robur", "Quercus", "Fagaceae", "English oak"),
        ("QUERCUS ROBUR L.", "Quercus", "Fagaceae", "English oak"),
        ("Quercus Robur", "Quercus", "Fagaceae", "English oak"),
        ("Quercus petraea (Matt.) Liebl., 1784", "Quercus", "Fagaceae", "sessile oak"),
        ("Quercus robur x petraea", "Quercus", "Fagaceae", None),
        ("Quercus sp.", "Quercus", "Fagaceae", "oak"),
        ("Tilia L.", "Tilia", "Malvaceae", "lime"),
        ("Platanus ×acerifolia", "Platanus", "Platanaceae", "London plane"),
        ("× Cupressocyparis leylandii", "Cupressocyparis", "Cupressaceae", None),
        ("Populus nigra 'Italica'", "Populus", "Salicaceae", "black poplar"),
        ("Pinus nigra J.F.Arnold subsp. laricio Maire", "Pinus", "Pinaceae", "black pine"),
        ("Vitex agnus castus", "Vitex", "Lamiaceae", "chaste tree"),
        ("Sophora japonica", "Sophora", "Fabaceae", "Japanese pagoda tree"),
        ("Shorea robusta", "Shorea", None, None),
        ("Swietenia macrophylla King", "Swietenia", None, None),
        ("Fagaceae", None, None, "beech family"),
    ],
)
def test_what_is_known_of_a_name(name, genus, family, english):
    assert (TAXA.genus(name), TAXA.family(name), TAXA.common_name(name)) == (genus, family, english)


@pytest.mark.parametrize(
    "label",
    [
        "Red oak",
        "Red maple",
        "Drawn banded",
        "Drawn plated",
        "Haya común",
        "Morera blanca",
        "Falsa acacia",
        "Virginia pine",
        "Southern magnolia",
        "Chêne vert",
        "tree 1",
        "class_a",
        "007",
        "",
        "x",
    ],
)
def test_a_label_that_is_no_latin_name_has_no_genus(label):
    assert TAXA.genus(label) is None
    assert TAXA.family(label) is None


def test_every_species_of_the_ready_models_has_its_names(shared):
    sources = {}
    for manifest in ("bark101/official.csv", "imageclef2011/manifest.csv", "field/manifest.csv"):
        with (shared / manifest).open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                sources.setdefault(row["species"], set()).update([row["source"]] if "source" in row else "ab")
    assert all(map(TAXA.family, sources))
    species = [name for name, each in sources.items() if len(each) > 1]
    assert len({TAXA.lineage(name) for name in species}) == len(species) > 125
    taxa = {each for name in species for each in (name, TAXA.genus(name), TAXA.family(name))}
    lacking = [(name, lang) for name in taxa for lang in TAXA.languages if not TAXA.common_name(name, lang)]
    assert lacking == []


KNOWN = [
    "Acer pseudoplatanus",
    "Carpinus betulus",
    "Carpinus orientalis",
    "Fagus sylvatica",
    "Frangula dodonei",
    "Pinus nigra",
    "Platanus occidentalis",
    "Quercus ilex",
    "Quercus robur",
    "Red maple",
    "my tree",
]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("quercus_ilex", ["Quercus ilex"]),
        ("Quercus ilex L.", ["Quercus ilex"]),
        ("Quercus pedunculata Ehrh.", ["Quercus robur"]),
        ("Frangula alnus Mill.", ["Frangula dodonei"]),
        ("Pinus nigra subsp. laricio", ["Pinus nigra"]),
        ("Holm Oak", ["Quercus ilex"]),
        ("chene pedoncule", ["Quercus robur"]),
        ("Stieleiche", ["Quercus robur"]),
        ("oak", ["Quercus ilex", "Quercus robur"]),
        ("oaks", ["Quercus ilex", "Quercus robur"]),
        ("Quercus spp.", ["Quercus ilex", "Quercus robur"]),
        ("Fagaceae", ["Fagus sylvatica", "Quercus ilex", "Quercus robur"]),
        ("Hainbuche", ["Carpinus betulus", "Carpinus orientalis"]),
        ("Acer rubrum", ["Red maple"]),
        ("maple", ["Acer pseudoplatanus", "Red maple"]),
        ("My_Tree", ["my tree"]),
        ("Quercus suber", []),
        ("Quercus ilax", []),
        ("cork oak", []),
        ("", []),
    ],
)
def test_a_typed_name_is_matched(typed, meant):
    assert Matcher(KNOWN, TAXA).match(typed) == meant


def test_an_ambiguous_name_lists_the_choices():
    with pytest.raises(DataError, match="Acer pseudoplatanus or Platanus occidentalis"):
        Matcher(KNOWN, TAXA).match("sycamore")
    assert Matcher(KNOWN[:2], TAXA).match("sycamore") == ["Acer pseudoplatanus"]


def test_the_table_tells_names_from_other_words():
    words = ["Quercus", "quercus_ilex", "Fagaceae", "Eiche", "holm oak", "North", "2023", "Quercus ilax"]
    assert list(filter(TAXA.knows, words)) == words[:5]

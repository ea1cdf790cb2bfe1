import unicodedata

import pytest

from barkid import DataError
from barkid.data.names import organ_named, shown_spellings, species_key


@pytest.mark.parametrize(
    ("clean", "others"),
    [
        ("Quercus robur", ["Quercus_robur", "quercus robur ", "QUERCUS  ROBUR", "Quercus\u00a0Robur\u200b"]),
        ("Érable", [unicodedata.normalize("NFD", "Érable"), "érable"]),
        ("Platanus × hispanica", ["platanus x hispanica", "Platanus X Hispanica", "platanus ×hispanica"]),
        ("Vitex agnus-castus", ["vitex_agnus_castus", "Vitex Agnus-Castus"]),
    ],
)
def test_one_species_however_spelled(clean, others):
    names = [*others, *others, clean]
    assert set(map(species_key, names)) == {species_key(clean)}
    assert set(shown_spellings(names).values()) == set(shown_spellings(names[::-1]).values()) == {clean}


def test_different_names_stay_different():
    names = ["Quercus robur", "Quercus rubra", "Salix alba", "Salix x alba", "Erable", "Érable", "1", "01"]
    assert len(set(map(species_key, names))) == len(names)


def test_organs():
    assert [organ_named(word) for word in (" BARK", "Stem", "LeafScan", "Leaves")] == ["bark"] * 2 + [
        "leaf"
    ] * 2
    with pytest.raises(DataError, match="Did you mean 'flower'"):
        organ_named("flwer")

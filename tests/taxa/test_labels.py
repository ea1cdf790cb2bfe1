import pytest

import barkid
from barkid.taxa.labels import match_labels
from barkid.taxa.lookup import Taxa

TAXA = Taxa()


@pytest.mark.parametrize(
    ("other", "species"),
    [
        ("Quercus robur L.", "Quercus robur"),
        ("QUERCUS ROBUR L", "Quercus robur"),
        ("Quercus pedunculata Ehrh.", "Quercus robur"),
        ("Quercus petraea (Matt.) Liebl., 1784", "Quercus petraea"),
        ("Pinus pinaster Aiton", "Pinus pinaster"),
        ("Platanus ×acerifolia (Aiton) Willd.", "Platanus x hispanica"),
        ("Shorea robusta C.F.Gaertn.", "Shorea robusta"),
        ("english oak", "Quercus robur"),
        ("Stieleiche", "Quercus robur"),
        ("Hainbuche", "Carpinus betulus"),
        ("Quercus robur (English oak)", "Quercus robur"),
        ("English oak (Quercus robur)", "Quercus robur"),
        ("oak", "Quercus sp."),
    ],
)
def test_names_of_one_species_become_the_plainest_latin(other, species):
    matches = match_labels([other, other, species, "Acer rubrum"], [], TAXA)
    assert matches.mapping == {other: species, species: species, "Acer rubrum": "Acer rubrum"}
    assert matches.notes == [f"{other!r} is taken as {species}."]


@pytest.mark.parametrize(
    "labels",
    [
        ["oak", "red oak", "white oak", "sycamore", "class 1", "007"],
        ["holm oak", "Quercus robur L.", "Sophora japonica", "Fagus sylvatica"],
        [
            "Quercus robur",
            "Quercus robur (young)",
            "Quercus robur Old",
            "Quercus robur B",
        ],
        ["Quercus robur", "Quercus robur 2023", "Quercus robur L. 2024", "Quercus robur (1)"],
        ["Quercus sp. 1", "Quercus sp. 2", "Quercus sp. A", "Quercus sp. B", "Quercus sp.", "Quercus robur"],
        ["Populus nigra", "Populus nigra 'Italica'", "Pinus nigra", "Pinus nigra subsp. laricio"],
        ["Quercus robur", "Quercus petraea", "Quercus robur x petraea"],
    ],
)
def test_labels_that_say_different_things_stay_as_they_are(labels):
    assert match_labels(labels, [], TAXA).mapping == {label: label for label in labels}


@pytest.mark.parametrize(
    ("labels", "choices"),
    [
        (["oak", "Quercus ilex", "Quercus robur"], "Quercus ilex or Quercus robur or Quercus sp."),
        (["oak", "Quercus ilex"], "Quercus ilex or Quercus sp."),
        (["sycamore", "Platanus occidentalis"], "Platanus occidentalis or Acer pseudoplatanus"),
    ],
)
def test_a_label_that_may_be_one_of_the_others_is_refused(labels, choices):
    with pytest.raises(barkid.DataError, match=choices) as caught:
        match_labels(labels, [], TAXA)
    assert caught.value.code == "ambiguous_name"


def test_known_species_keep_their_names():
    known = ["Sophora japonica", "holm oak", "oak", "Quercus robur L."]
    new = ["Styphnolobium japonicum", "Quercus ilex", "OAK", "Quercus robur", "Quercus suber", "cork oak"]
    matches = match_labels(new, known, TAXA)
    assert list(matches.mapping.values()) == [*known, "Quercus suber", "Quercus suber"]
    assert matches.added == ("Quercus suber",)


def test_a_sheet_is_read_with_one_label_for_each_species(drawn, tmp_path):
    labels = ["Quercus ilex L.", "holm oak", "Quercus ilex", "my tree"]
    rows = zip(sorted(drawn.rglob("*.jpg")), labels, strict=False)
    (tmp_path / "trees.csv").write_text(
        "path,species\n" + "".join(f"{path},{label}\n" for path, label in rows)
    )
    data = barkid.read_data(tmp_path / "trees.csv")
    assert [photo.species for photo in data.photos] == [*["Quercus ilex"] * 3, "my tree"]
    assert "'holm oak' is taken as Quercus ilex." in data.notes

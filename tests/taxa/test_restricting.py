import pytest

from barkid import ModelError
from barkid.taxa.lookup import Taxa
from barkid.taxa.restricting import restrict
from barkid.taxa.table import shipped

KNOWN = ["Celtis australis", "Malus sylvestris", "Quercus ilex", "Quercus petraea", "plot 1", "smooth, grey"]
FLORA = [entry["name"] for entry in shipped() if " " in entry["name"] and entry["name"] not in KNOWN]


@pytest.mark.parametrize(
    "oak",
    [
        "Quercus ilex L.",
        "Quercus ilex L., 1753",
        "Quercus ilex.",
        "Q. ilex",
        "holm oak",
        "encina",
        "holm oak (Quercus ilex)",
        "Quercus ilex (holm oak)",
        "Quercus ilex subsp. ballota",
    ],
)
def test_the_oak_is_kept(oak):
    for listed in (f"{oak}, Celtis australis", f"Celtis australis; {oak}", [oak, "Celtis australis"]):
        assert restrict(listed, KNOWN, Taxa()) == ({"Quercus ilex", "Celtis australis"}, ())


@pytest.mark.parametrize(
    "oak",
    [
        "Quercus ilax",
        "Quercus ilax L.",
        "Qeurcus ilex",
        "holm oka",
        "Quercos",
        "**Quercus ilex**",
        "Fagus sylvatica Quercus ilex",
    ],
)
@pytest.mark.parametrize("others", [[], FLORA], ids=["typed", "flora"])
def test_a_slip_is_refused_and_never_dropped(oak, others):
    with pytest.raises(ModelError, match=r"Quercus|holm oak") as caught:
        restrict([oak, "Celtis australis", *others], KNOWN, Taxa())
    assert caught.value.code == "unknown_species"


@pytest.mark.parametrize("oak", ["Quercus ileks", "Qercus ilax"])
def test_two_slips_are_caught_in_a_typed_list(oak):
    with pytest.raises(ModelError, match="Did you mean 'Quercus ilex'"):
        restrict([oak, "Celtis australis"], KNOWN, Taxa())


def test_a_flora_may_hold_what_the_model_lacks():
    lacked = [*FLORA, "Malva sylvestris", "plot 2"]
    assert restrict([*lacked, "Quercus ilex"], KNOWN, Taxa()) == ({"Quercus ilex"}, tuple(lacked))


def test_a_label_may_hold_a_comma():
    assert restrict("smooth, grey", KNOWN, Taxa()).allowed == {"smooth, grey"}


@pytest.mark.parametrize("listed", [[], "", "Pinus nigra", [None]])
def test_a_list_that_leaves_nothing_is_refused(listed):
    with pytest.raises(ModelError):
        restrict(listed, KNOWN, Taxa())

"""The report as its reader uses it: about one species, on a phone, copied and on paper."""

import csv
import re
from collections import Counter

import pytest

import barkid
import toys
from evaluations import evaluate, of_many_species, report, rows

pytest_plugins = ["browser"]
on_desktop = pytest.mark.parametrize("tab", ["desktop"], indirect=True)
on_phone = pytest.mark.parametrize("tab", ["phone"], indirect=True)

NAMES = ("Acer campestre", "Betula pendula", "Fagus sylvatica", "Quercus petraea", "Quercus robur")
COLOURS = {name: (red, 100, 100) for name, red in zip(NAMES, (100, 105, 115, 120, 110), strict=True)}
OAK = "Quercus robur"


@pytest.fixture(scope="module")
def wood(tmp_path_factory):
    """The better recipe comes last. The oak has 2 training trees, the lime no test tree, and the elm only those."""
    train = toys.photos({name: COLOURS[name] for name in NAMES[:-1]}, trees=8)
    train += toys.photos({OAK: COLOURS[OAK], "Tilia cordata": (0, 200, 0)}, trees=2, seed=2)
    test = toys.photos(COLOURS | {"Ulmus minor": (0, 0, 200)}, split="test", prefix="new", seed=1)
    blind = toys.recipe("toy", "features.colour.descriptor.scale=1e-40")
    evaluation = evaluate(train + test, blind, toys.recipe("toy-local"), curve=True, costs=True)
    return evaluation.results[1], report(evaluation, tmp_path_factory.mktemp("wood"), lang="de")


def confusions(score, chosen, other):
    """The lines that a card should have, worked out from the answers."""
    pairs = [
        (each.photo.species, each.result.candidates[0].species, each.photo.tree) for each in score.predictions
    ]
    wrong = [(pair[other], pair[2]) for pair in pairs if pair[chosen] == OAK != pair[other]]
    trees = Counter(name for name, _ in set(wrong))
    return {(name, times, trees[name]) for name, times in Counter(name for name, _ in wrong).items()}


def check_the_oaks_card(page, score):
    card = page.locator(".card[open]")
    right = sum(each.rank == 1 for each in score.predictions if each.photo.species == OAK)
    assert re.match(rf"Quercus robur \(Stiel.*\)\s+{right} of 12 right", card.locator("summary").inner_text())
    assert "Scored on 6 trees, with 2 to train on." in card.inner_text()
    for side, expected in (("named", confusions(score, 0, 1)), ("truth", confusions(score, 1, 0))):
        lines = card.locator(f".{side} li").all_inner_texts()
        found = [
            re.fullmatch(r"(\w+ \w+).*: (\d+) times?, from (\d+) trees?", line.strip()) for line in lines
        ]
        assert {(each[1], int(each[2]), int(each[3])) for each in found} == expected != set()
    assert card.locator("img:visible").count() == 3
    return card


def tab_to(page, text):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent").startswith(text):
            return page.keyboard.press("Enter")
    return pytest.fail(f"the keyboard does not reach {text}")


@on_desktop
def test_the_keyboard_finds_a_species_confusions(tab, wood):
    page = tab.open(wood[1])
    tab_to(page, "Species by name")
    tab_to(page, OAK)
    card = check_the_oaks_card(page, wood[0])
    assert 0 <= card.bounding_box()["y"] < page.viewport_size["height"] / 2


@on_phone
def test_a_small_phone_shows_a_species_confusions_and_the_best_recipe(tab, wood):
    tab.page.set_viewport_size({"width": 360, "height": 640})
    page = tab.open(wood[1])
    page.locator(".card summary", has_text=re.compile(f"^{OAK}")).tap()
    check_the_oaks_card(page, wood[0])
    assert not tab.scrolls_sideways()
    column = page.locator("#by-species thead th").nth(1)
    assert column.inner_text() == "toy-local"
    assert column.evaluate("cell => cell.getBoundingClientRect().right") <= 360


@on_desktop
def test_the_worst_come_first_and_the_unscored_are_named(tab, wood):
    page = tab.open(wood[1])
    right = [
        int(re.search(r"(\d+) of 12", line)[1]) for line in page.locator(".card summary").all_inner_texts()
    ]
    assert right == sorted(
        Counter(each.photo.species for each in wood[0].predictions if each.rank == 1).values()
    )
    assert "0 of 5 species were never named rightly" in page.locator("#tally").inner_text()
    assert "Another 2 could not be scored" in page.locator("#tally").inner_text()
    assert page.locator("#untrained i").all_inner_texts() == ["Ulmus minor"]
    assert page.locator("#untested i").all_inner_texts() == ["Tilia cordata"]


@on_desktop
def test_it_says_what_to_photograph_next(tab, wood):
    page, gain = tab.open(wood[1]), wood[0].curve[2].gain
    first, *rest = rows(page, "advice")
    lead = f"{100 * gain.difference.lead:+.1f}".replace("-", "−")
    assert (first[0][: len(OAK)], first[1], first[3:]) == (OAK, "2", ["4", lead])
    assert {(row[1], row[4]) for row in rest} == {("8", "–")}
    right = Counter(each.photo.species == OAK for each in wood[0].predictions if each.rank == 1)
    assert rows(page, "bands") == [
        ["2 to 3", "1", f"{100 * right[True] / 12:.1f}"],
        ["8 to 15", "4", f"{100 * right[False] / 48:.1f}"],
    ]
    assert rows(page, "gains")[1][:3] == ["2 to 4", "4", f"{100 * gain.before:.1f}"]


@on_desktop
def test_every_table_can_be_copied_and_saved_as_csv(tab, wood):
    page = tab.open(wood[1])
    select = "table => (getSelection().selectAllChildren(table), getSelection().toString())"
    ids = page.locator("table:visible").evaluate_all("all => all.map(table => table.id)")
    assert {"recipes", "differences", "levels", "by-species", "matrix-2"} <= set(ids)
    for name in ids:
        copied = [
            line.split("\t") for line in page.locator(f"#{name}").evaluate(select).strip("\n").split("\n")
        ]
        assert [[cell.strip() for cell in line] for line in copied[1:]] == rows(page, name)
        assert len(set(map(len, copied))) == 1
        with page.expect_download() as download:
            page.locator(f"#{name}-csv").click()
        with download.value.path().open(encoding="utf-8-sig", newline="") as file:
            saved = list(csv.reader(file))
        assert (len(saved), len(set(map(len, saved)))) == (len(copied), 1)
        if name == "matrix-2":
            assert [row[1:] for row in saved[1:]] == [[cell or "0" for cell in row[1:]] for row in copied[1:]]
        page.wait_for_timeout(110)  # Chromium allows ten downloads a second


@on_desktop
def test_the_printed_matrix_fits_the_page_with_legible_names_and_a_scale(tab, tmp_path):
    tab.page.set_viewport_size({"width": 688, "height": 950})  # A4 and Letter, less the margins
    page = tab.open(report(of_many_species(101), tmp_path, photos=False))
    page.emulate_media(media="print")
    matrix = page.locator(".matrix:visible")
    sizes = "all => all.map(cell => 0.75 * parseFloat(getComputedStyle(cell).fontSize))"
    assert min(matrix.locator("th i, td.wrong").evaluate_all(sizes)) >= 6.99
    assert matrix.locator(".legend").is_visible()
    assert "36 most confused of 101" in matrix.inner_text()
    assert matrix.bounding_box()["height"] < 950
    edges = page.locator("table:visible").evaluate_all("all => all.map(t => t.getBoundingClientRect().right)")
    assert max(edges) <= 688
    assert page.locator("#by-species").evaluate(
        "table => table.offsetHeight <= table.parentNode.offsetHeight"
    )


@on_desktop
def test_a_dark_screen_gets_a_dark_page_and_paper_does_not(tab, wood):
    page = tab.open(wood[1])

    def look(**media):
        page.emulate_media(**media)
        page.reload()
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        own_chart = page.locator("picture img").first.evaluate("img => img.currentSrc != img.src")
        return max(map(int, re.findall(r"\d+", colour))) < 64, own_chart

    assert look(color_scheme="dark") == (True, True)
    assert look(color_scheme="dark", media="print") == (False, False)
    assert look(color_scheme="light", media="screen") == (False, False)


@on_desktop
def test_sources_that_were_left_out_have_a_table(tab, tmp_path):
    photos = toys.photos(toys.BARKS, collection="Ann") + toys.photos(
        toys.BARKS | {"Tilia": (0, 200, 0)}, collection="Bo", prefix="b", seed=1
    )
    page = tab.open(report(evaluate(photos, protocol=barkid.Protocol(by="source")), tmp_path))
    assert [(row[1], row[2], row[5]) for row in rows(page, "left-out")] == [
        ("Ann", "36", "0"),
        ("Bo", "36", "12"),
    ]
    assert "taking turns in the folds" in page.locator(".card").first.text_content()
    assert "counted as wrong" not in page.locator("#untrained", has_text="Tilia").inner_text()

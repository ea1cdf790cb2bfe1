"""The review: its steps through HTTP, and the page in Chromium."""

import openpyxl
import pytest

import barkid
from barkid.surveying.reviewing import Review
from camera import BEECH, BIRCH, OAK, PINE, RECIPE, numbers
from support import reviewing

pytest_plugins = ["browser"]
TestClient = pytest.importorskip("fastapi.testclient").TestClient

FORMATS = ["trees.xlsx", "trees.csv", "trees.geojson"]


class Desk:
    def __init__(self, path):
        from barkid.surveying.app import create_app

        self.path, self.client = path, TestClient(create_app(Review(path)), base_url="http://localhost")
        self.state = self.client.get("/trees").json()

    def step(self, route, status=200, **body):
        response = self.client.post(route, json={"version": self.state["version"], **body})
        assert response.status_code == status, response.text
        self.state = response.json() if status == 200 else self.state
        return response.json()


@pytest.fixture
def desk(camera, run):
    camera.walk(OAK, BIRCH, OAK, BEECH)

    def survey_and_open(name="trees.xlsx"):
        run(name)
        return Desk(camera.folder.parent / name)

    return survey_and_open


@pytest.mark.parametrize("name", FORMATS)
def test_each_step_is_saved_and_can_be_undone(desk, run, name):
    desk, saved = desk(name), []
    steps = [
        ("/name", {"row": 4, "species": "=Quercus rubra"}, [[1, 2], [3, 4], [5, 6], [7, 8]]),
        ("/merge", {"row": 4, "other": 2}, [[1, 2, 5, 6], [3, 4], [7, 8]]),
        ("/part", {"row": 2, "photos": [1, 3]}, [[1, 5], [3, 4], [7, 8], [2, 6]]),
    ]
    for route, body, trees in steps:
        saved.append(desk.path.read_bytes())
        desk.step(route, **body)
        assert numbers(survey := run(name)) == trees
    assert [(tree["tree"], tree["species"], tree["suggested"]) for tree in survey.trees] == [
        ("T0001", "=Quercus rubra", OAK),
        ("T0002", None, BIRCH),
        ("T0004", None, BEECH),
        ("T0005", None, OAK),
    ]
    for content in reversed(saved):
        desk.step("/undo")
        assert desk.path.read_bytes() == content
    desk.step("/undo", 422)


def test_links_follow_their_rows_when_one_is_merged_away(desk):
    (desk := desk()).step("/merge", row=2, other=3)
    links = [
        [c.hyperlink.target[-5] for c in row if c.hyperlink]
        for row in openpyxl.load_workbook(desk.path).active
    ]
    assert links == [[], ["1", "2", "3", "4"], ["5", "6"], ["7", "8"]]


def test_a_sheet_that_changed_is_never_overwritten_and_no_cell_of_the_users_is_lost(desk, run):
    desk = desk()
    desk.step("/name", row=2, species=OAK)
    book = openpyxl.load_workbook(desk.path)
    book.active["T1"], book.active["T4"], book.active["B5"] = "girth", 120, "=C5"
    book.save(desk.path)
    content = desk.path.read_bytes()
    assert desk.step("/name", 409, row=3, species=BIRCH)["code"] == "sheet_changed"
    desk.state = desk.client.get("/trees").json()
    desk.step("/undo", 422)
    assert desk.step("/name", 422, row=5, species=BEECH)["code"] == "cell_has_formula"
    assert desk.path.read_bytes() == content

    desk.step("/merge", row=2, other=4)
    row = [cell.value for cell in openpyxl.load_workbook(desk.path).active[4] if cell.value]
    assert row == ["T0003", "merged into T0001", 120]
    assert numbers(run()) == [[1, 2, 5, 6], [3, 4], [7, 8]]
    desk.step("/name", row=3, species=BIRCH)
    assert "Correct one first" in desk.step("/merge", 422, row=2, other=3)["detail"]


def test_it_serves_only_the_surveys_photos_and_only_to_its_own_page(desk, camera):
    desk = desk()
    photo = desk.client.get("/photo", params={"name": "DCIM/IMG_0001.jpg"})
    assert (photo.headers["content-type"], b"Exif" in photo.content) == ("image/jpeg", False)
    camera.take(OAK, name="private.jpg")
    assert desk.client.get("/photo", params={"name": "DCIM/private.jpg"}).status_code == 404
    assert desk.client.get("/trees", headers={"host": "other.test"}).status_code == 403
    body = {"version": desk.state["version"], "row": 2, "species": OAK}
    assert desk.client.post("/name", json=body, headers={"origin": "http://other.test"}).status_code == 403
    desk.step("/name", 422, row=99, species=OAK)
    desk.step("/part", 422, row=2, photos=[0, 1])


def test_survey_review_kill_rerun_and_train(tab, camera, run):
    markup = "<img src=x onerror=alert(1)>"
    camera.walk(OAK, BIRCH, OAK, BIRCH, BEECH)
    camera.take(None, 9000)
    run()
    book = openpyxl.load_workbook(path := camera.folder.parent / "trees.xlsx")
    for row in range(2, 7):  # so that only the blank photo is in doubt, however sure the toy model is
        book.active.cell(row, 6).value = None
    book.save(path)

    def press(*keys, shows):
        for key in keys:
            page.keyboard.press(key) if key in ("Enter", "ArrowLeft") else page.keyboard.type(key)
        page.get_by_text(shows).first.wait_for()
        page.wait_for_selector("body:not([aria-busy=true])")

    with reviewing(path) as address:
        page = tab.open(address)
        press(shows="The photo is blank")
        assert page.inner_text("h1") == "T0006"
        assert "%" not in page.inner_text("#choices") != ""
        press("s", "Enter", shows=f"Saved: T0001 is {OAK}.")
        press("/", "downy bir", shows="Betula pubescens")
        press("Enter", shows="Saved: T0002 is Betula pubescens.")
        press("/", markup, "Enter", shows=f"Saved: T0003 is {markup}.")
        press("u", shows="The last step is undone.")
        press("1", shows=f"Saved: T0003 is {OAK}.")
        press("p", "2", "Enter", shows="Saved: T0004 is parted in two.")
        page.wait_for_function("() => [...document.images].every((image) => image.naturalWidth)")
        assert not tab.scrolls_sideways()
        press("m", "1", shows="Saved: T0004 and T0007 are one tree.")
        page.keyboard.press("Enter")  # and the kill comes while this is being saved
    page.goto("about:blank")
    tab.errors[:] = [error for error in tab.errors if "net::ERR_" not in error]

    camera.walk(PINE, start=40)
    survey = run()
    assert numbers(survey) == [[1, 2], [3, 4], [5, 6], [7, 8], [9, 10], [11], [12, 13]]
    assert [tree["species"] for tree in survey.trees[:3]] == [OAK, "Betula pubescens", OAK]
    assert survey.trees[3]["species"] in (None, BIRCH)
    learned = barkid.train(path, RECIPE, workers=1).trained_on.photos_of_species
    assert learned | {BIRCH: 2} == {OAK: 4, "Betula pubescens": 2, BIRCH: 2}

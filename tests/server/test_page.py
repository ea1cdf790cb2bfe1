"""The page in headless Chromium, at phone and desktop widths."""

import base64
import csv
import io
import zipfile
from datetime import UTC, datetime

import pytest
from PIL import Image

import barkid

expect = pytest.importorskip("playwright.sync_api", reason="playwright is not installed").expect

pytest_plugins = ["browser"]
on_a_phone = pytest.mark.parametrize("tab", ["phone"], indirect=True)


def upload(name, content):
    return {"name": name, "mimeType": "image/jpeg", "buffer": content}


def state(page, name):
    page.wait_for_selector(f"#answer[data-state={name}]")
    return page.get_by_role("status").inner_text()


def drawn_photo(drawn, species, number=1):
    return upload(
        f"{species}{number}.jpg", (drawn / f"Drawn {species}" / "tree1" / f"{number}.jpg").read_bytes()
    )


def photo_names(page):
    return page.locator("#photos p")


def saved_log(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save the log").click()
    return download.value


def manifest_of(path):
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None
        rows = list(csv.DictReader(io.StringIO(archive.read("manifest.csv").decode("utf-8-sig"))))
        return [row | {"content": archive.read(row["path"])} for row in rows]


def test_from_photos_to_reasons(tab, url, drawn, markup):
    first, second = (path.read_bytes() for path in sorted((drawn / "Drawn furrowed" / "tree1").iterdir()))
    page = tab.open(url)
    page.get_by_text("This model knows 4 species").click()
    assert markup in page.locator("#species li").all_inner_texts()

    held = []
    page.route("**/identify?*", lambda route: held.append(route), times=1)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose photos").press("Enter")
    with page.expect_request("**/identify?*"):
        chooser.value.set_files(upload("<script>alert(3)<script>.jpg", first))
    assert state(page, "working") == "Looking…"
    held[0].continue_()
    assert state(page, "sure").startswith(markup)
    reasons = page.locator("article")
    assert "<script>alert(3)<script>.jpg" in reasons.inner_text()
    assert "vertical" in reasons.locator("dd").all_inner_texts()
    assert reasons.locator(".similar img").count() == 4

    dropped = page.evaluate_handle(
        """bytes => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], "second.jpg"));
            return transfer;
        }""",
        list(second),
    )
    page.dispatch_event("body", "drop", {"dataTransfer": dropped})
    assert "second.jpg (bark)" in reasons.nth(1).inner_text()
    organ = page.get_by_label("Organ in second.jpg")
    assert organ.locator("option:checked").inner_text() == "Bark (auto)"
    with page.expect_response("**/explain?*"), page.expect_request("**/identify?*"):
        organ.select_option("bark")
    assert not tab.scrolls_sideways()

    page.get_by_role("button", name="Remove second.jpg").press("Enter")
    assert page.locator("#photos li").count() == 1
    assert page.evaluate("document.activeElement.id") == "choose"
    page.get_by_role("button", name="Start a new tree").click()
    assert state(page, "empty") == "Add a photo to begin."


def test_unknown_and_errors(tab, url):
    Image.new("RGB", (96, 96)).save(file := io.BytesIO(), "PNG")
    page = tab.open(url)
    page.set_input_files("#files", [upload(name, b"not a photo") for name in ("notes.jpg", "list.jpg")])
    assert "notes.jpg: not a photo" in state(page, "error")
    assert "list.jpg: not a photo" in state(page, "error")
    with page.expect_response("**/identify?*"):  # a tree that is left with no answer is asked about again
        page.get_by_role("button", name="Start a new tree").click()

    page.route("**/identify?*", lambda route: route.abort(), times=1)
    page.set_input_files("#camera", upload("pocket.png", file.getvalue()))
    assert "cannot be reached" in state(page, "error")
    page.get_by_role("button", name="Try again").click()
    assert state(page, "unknown") == "Not recognised\n\nThe photo is blank."
    assert page.locator("#candidates li").count() == 0
    tab.forgive_failed_requests()


@on_a_phone
def test_a_preview_is_small_and_upright(tab, url):
    picture, exif = Image.new("RGB", (2000, 1500), "blue"), Image.Exif()
    picture.paste("red", (0, 0, 1000, 1500))
    exif[274] = 6  # so the red half is on top
    picture.save(file := io.BytesIO(), "JPEG", exif=exif)
    page = tab.open(url)
    page.set_input_files("#files", upload("large.jpg", file.getvalue()))
    address = page.locator("#photos img[src^=data]").get_attribute("src")
    shown = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
    assert max(shown.size) < 300
    assert shown.getpixel((shown.width - 9, 9)) == pytest.approx((255, 0, 0), abs=9)
    assert shown.getpixel((9, shown.height - 9)) == pytest.approx((0, 0, 255), abs=9)


@on_a_phone
def test_removing_and_leaving_out_photos(tab, url, drawn):
    content = next(drawn.rglob("*.jpg")).read_bytes()
    page = tab.open(url)
    page.route("**/identify?*", lambda route: None)
    page.set_input_files("#files", [upload(f"{number}.jpg", content) for number in range(25)])
    box = page.get_by_text("the last 13 were left out").bounding_box()
    assert 0 < box["y"] < page.viewport_size["height"] - box["height"]

    page.get_by_role("button", name="Remove 0.jpg").dblclick()
    assert page.locator("#photos p").all_inner_texts() == [f"{number}.jpg" for number in range(1, 12)]
    page.get_by_role("button", name="Undo").click()
    page.get_by_role("button", name="Start a new tree").click()
    page.get_by_role("button", name="Undo").click()
    assert page.locator("#photos p").all_inner_texts() == [f"{number}.jpg" for number in range(12)]


@on_a_phone
def test_every_failure_of_the_server_can_be_tried_again(tab, url, drawn):
    page, again = tab.page, tab.page.get_by_role("button", name="Try again")
    page.clock.install()
    page.route("**/model?*", lambda route: route.abort())
    tab.open(url)
    page.set_input_files("#files", upload("kept.jpg", next(drawn.rglob("*.jpg")).read_bytes()))
    assert "cannot be reached" in state(page, "error")
    page.unroute("**/model?*")

    page.route("**/identify?*", lambda route: route.fulfill(body='{"photos": ["kep'), times=1)
    again.click()
    assert "cut off" in state(page, "error")

    page.route("**/identify?*", lambda route: None, times=1)
    with page.expect_request("**/identify?*"):
        again.click()
    page.clock.fast_forward(15_000)
    assert "No reply yet" in state(page, "slow")

    page.route("**/explain?*", lambda route: route.abort(), times=1)
    again.click()
    page.get_by_text("No reasons: The server cannot be reached").wait_for()
    again.click()
    assert "kept.jpg (bark)" in page.locator("article").inner_text()
    assert page.get_by_label("Organ in kept.jpg").locator("option").count() == 2
    tab.forgive_failed_requests()


@on_a_phone
def test_the_verdict_leads_and_the_shortlist_is_folded(tab, url, drawn, served_model):
    photo = drawn_photo(drawn, "banded")
    real = served_model.identify(photo["buffer"]).to_dict()
    page = tab.open(url)

    def answer(**changes):
        page.route("**/identify?*", lambda route: route.fulfill(json=real | changes), times=1)
        page.set_input_files("#files", photo)

    answer()
    assert state(page, "sure").startswith("Silver birch\n\nBetula pendula, ")

    oak = {"rank": "genus", "name": "Quercus", "confidence": 0.91, "common_name": "oak"}
    answer(verdict=oak, would_help="leaf", among=3)
    said = "Oak", "The genus Quercus is 91% likely. The species is not sure.", "A photo of a leaf would help."
    assert state(page, "partly") == "\n\n".join(said)
    assert page.locator("#notes").inner_text() == "By bark, the model can name 3 of its 4 species."

    many = [{"species": f"Species {number}", "confidence": 0.06} for number in range(50)]
    answer(
        verdict=None, would_help="bark", candidates=many[:10], shortlist=[each["species"] for each in many]
    )
    assert state(page, "unsure").startswith("Not sure")
    assert "Another photo of the bark would help." in state(page, "unsure")
    assert page.locator("#verdict").inner_text().count("Species ") == 5
    page.get_by_text("45 more on the shortlist").click()
    assert page.locator("#verdict").inner_text().count("Species ") == 50


@on_a_phone
def test_a_wrong_organ_is_named_and_empty_reasons_are_not_shown(tab, url, drawn, served_model):
    photo, page = drawn_photo(drawn, "banded"), tab.open(url)
    flower = served_model.identify(photo["buffer"], organs="flower").to_dict()
    page.route("**/identify?*", lambda route: route.fulfill(json=flower), times=1)
    page.set_input_files("#files", photo)
    assert state(page, "unknown").endswith("this photo is of flower. Photograph the bark.")

    def say_nothing(route):
        answer = route.fetch().json()
        nothing = {"where": "", "words": {}, "contrast": "", "similar": []}
        route.fulfill(json=answer | {"reasons": [each | nothing for each in answer["reasons"]]})

    page.route("**/explain?*", say_nothing)
    with page.expect_response("**/explain?*"):
        page.set_input_files("#files", photo)
    expect(page.locator("#why")).to_be_hidden()
    assert state(page, "sure").startswith("Silver birch")


@on_a_phone
def test_common_names_are_in_the_chosen_language_also_after_a_reload(tab, url, drawn):
    page = tab.open(url)
    page.set_input_files("#files", drawn_photo(drawn, "banded"))
    expect(page.locator("#headline")).to_have_text("Silver birch")
    page.get_by_label("Common names in").select_option(label="Deutsch")
    expect(page.locator("#headline")).to_have_text("Hänge-Birke")
    page.reload()
    expect(page.locator("#headline")).to_have_text("Hänge-Birke")


@on_a_phone
def test_a_second_tree_s_photo_is_noticed_and_can_be_moved(tab, url, drawn):
    page = tab.open(url)
    page.set_input_files("#files", [drawn_photo(drawn, "smooth"), drawn_photo(drawn, "banded")])
    assert state(page, "unsure").startswith("Two trees?")
    page.get_by_role("button", name="Move the last photo to a new tree").click()
    assert state(page, "sure").startswith("Silver birch")
    page.get_by_text("2 trees on this device").click()
    expect(page.locator("#trees .names")).to_have_text(["Silver birch Betula pendula", "Drawn smooth"])
    page.get_by_role("button", name="Undo").click()
    expect(photo_names(page)).to_have_text(["smooth1.jpg", "banded1.jpg"])
    expect(page.locator("#trees li")).to_have_count(1)


@on_a_phone
def test_the_field_log_survives_a_reload_and_is_saved_as_data(tab, url, drawn, tmp_path):
    tab.page.context.grant_permissions(["geolocation"])
    tab.page.context.set_geolocation({"latitude": -33.5, "longitude": 0, "accuracy": 8})
    birch, other = [drawn_photo(drawn, "banded", number) for number in (1, 2)], drawn_photo(drawn, "smooth")
    page, typed = tab.open(url), '=HYPERLINK("x", "Föhre; <b>")'
    for photo in birch:
        page.set_input_files("#camera", photo)
    page.get_by_label("Organ in banded2.jpg").select_option("bark")
    page.get_by_role("button", name="Confirm").click()
    page.get_by_text("at -33.50000, 0.00000").wait_for()
    page.get_by_role("button", name="Start a new tree").click()
    page.set_input_files("#files", other)  # from the gallery, so not taken here
    state(page, "sure")
    page.get_by_label("The species, if you know it").fill(typed)
    page.get_by_text("2 trees on this device").click()
    page.locator("#trees").get_by_text(typed).wait_for()

    page.reload()
    assert state(page, "sure").startswith("Drawn smooth")
    assert page.get_by_label("The species, if you know it").input_value() == typed
    saved_log(page).save_as(path := tmp_path / "log.zip")
    rows = manifest_of(path)
    assert [row["content"] for row in rows] == [each["buffer"] for each in (*birch, other)]
    assert [
        [row[key] for key in ("organ", "species", "suggested", "latitude", "longitude")] for row in rows
    ] == [
        ["", "Betula pendula", "Betula pendula", "-33.5", "0"],
        ["bark", "Betula pendula", "Betula pendula", "-33.5", "0"],
        ["", f"'{typed}", "Drawn smooth", "", ""],
    ]
    assert rows[0]["tree"] == rows[1]["tree"] != rows[2]["tree"]
    assert abs(datetime.fromisoformat(rows[0]["time"]) - datetime.now(UTC)).total_seconds() < 3600
    assert [photo.species for photo in barkid.read_data(path).photos] == ["Betula pendula"] * 2 + [typed]


@on_a_phone
def test_a_logged_tree_can_be_corrected_deleted_and_brought_back(tab, url, drawn):
    page = tab.open(url)
    for species in "smooth", "banded", "furrowed":
        page.set_input_files("#files", drawn_photo(drawn, species))
        page.get_by_role("button", name="Start a new tree").click()
    page.get_by_text("3 trees on this device").click()
    expect(page.locator("#trees .names")).to_have_count(
        3
    )  # also those that were left before their answer came
    page.get_by_role("button", name="Delete tree").first.dblclick()
    expect(page.locator("#trees li")).to_have_count(2)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#trees li")).to_have_count(3)

    saved_log(page)
    page.get_by_role("button", name="Open tree").last.click()
    page.get_by_label("The species, if you know it").fill("silver BIRCH ")
    page.get_by_role("button", name="Delete the 2 saved trees").click()
    expect(page.locator("#trees li")).to_have_count(1)
    page.reload()
    (row,) = manifest_of(saved_log(page).path())
    assert (row["species"], row["content"]) == ("Betula pendula", drawn_photo(drawn, "smooth")["buffer"])


@on_a_phone
def test_a_long_log_is_cut_between_trees(tab, url):
    parts = tab.open(url).evaluate(
        """async () => {
            const { archives } = await import("./archive.js"), parts = [];
            const photo = { file: new File([new Uint8Array(40)], "../a.JPG") };
            for await (const part of archives([..."abc"].map((id) => ({ id, photos: [photo, photo] })), 170)) {
                parts.push([...new Uint8Array(await part.arrayBuffer())]);
            }
            return parts;
        }"""
    )
    paths = [[row["path"] for row in manifest_of(io.BytesIO(bytes(part)))] for part in parts]
    assert paths == [[f"photos/{tree}/{at}.jpg" for tree in trees for at in (1, 2)] for trees in ("ab", "c")]


@on_a_phone
def test_the_page_works_where_storage_is_forbidden(tab, url, drawn):
    tab.page.add_init_script(
        """for (const name of ["localStorage", "sessionStorage", "indexedDB"]) {
            Object.defineProperty(window, name, { get() { throw new DOMException("", "SecurityError"); } });
        }"""
    )
    page = tab.open(url)
    page.set_input_files("#files", drawn_photo(drawn, "banded"))
    assert state(page, "sure").startswith("Silver birch")
    page.get_by_text("The field log could not be written").wait_for()

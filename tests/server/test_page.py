"""The page in headless Chromium, at phone and desktop widths."""

import io

import numpy as np
import pytest
from PIL import Image

pytest_plugins = ["browser"]
on_a_phone = pytest.mark.parametrize("tab", ["phone"], indirect=True)


def upload(name, content):
    return {"name": name, "mimeType": "image/jpeg", "buffer": content}


def state(page, name):
    page.wait_for_selector(f"#answer[data-state={name}]")
    return page.get_by_role("status").inner_text()


def forgive_failed_requests(tab):
    tab.errors[:] = [error for error in tab.errors if not error.startswith("Failed to load resource")]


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
    assert state(page, "ok").startswith(markup)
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
    noise = np.random.default_rng(0).integers(0, 256, (96, 96, 3), dtype=np.uint8)
    Image.fromarray(noise).save(file := io.BytesIO(), "PNG")
    page = tab.open(url)
    page.set_input_files("#files", upload("notes.jpg", b"not a photo"))
    assert "notes.jpg: not a photo" in state(page, "error")
    page.get_by_role("button", name="Remove notes.jpg").click()

    page.route("**/identify?*", lambda route: route.abort(), times=1)
    page.set_input_files("#camera", upload("noise.png", file.getvalue()))
    assert "cannot be reached" in state(page, "error")
    page.get_by_role("button", name="Try again").click()
    assert "unlike the bark photos" in state(page, "unknown")
    assert page.locator("#candidates li").count() == 0
    forgive_failed_requests(tab)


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
    page.route("**/model", lambda route: route.abort())
    tab.open(url)
    page.set_input_files("#files", upload("kept.jpg", next(drawn.rglob("*.jpg")).read_bytes()))
    assert "cannot be reached" in state(page, "error")
    page.unroute("**/model")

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
    forgive_failed_requests(tab)

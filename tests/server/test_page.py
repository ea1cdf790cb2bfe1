"""The page in headless Chromium, at phone and desktop widths."""

import io

import numpy as np
from PIL import Image

pytest_plugins = ["browser"]


def upload(name, content):
    return {"name": name, "mimeType": "image/jpeg", "buffer": content}


def state(page, name):
    page.wait_for_selector(f"#answer[data-state={name}]")
    return page.get_by_role("status").inner_text()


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
    tab.errors[:] = [error for error in tab.errors if not error.startswith("Failed to load resource")]

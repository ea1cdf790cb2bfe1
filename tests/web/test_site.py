"""The static site in Chromium, and in Firefox where geckodriver is on PATH."""

import io
import json
import os
import shutil
import threading
from collections import Counter

import pytest
from PIL import Image

import barkid
from barkid.testing import draw_bark
from support import cli, reviewing

expect = pytest.importorskip("playwright.sync_api", reason="playwright is not installed").expect
pytest_plugins = ["browser"]
on_a_phone = pytest.mark.parametrize("tab", ["phone"], indirect=True)

IDENTIFY = """async ([contents, organ]) => {
    const photos = contents.map((bytes, at) => ({ organ, file: new File([new Uint8Array(bytes)], `photo ${at + 1}`) }));
    return (await import("./backend.js")).identify(photos, { lang: "de" });
}"""
# A fine grain must be averaged away: if pixels were picked, it would turn into a texture that the bark lacks.
GRAIN_LEFT = """async () => {
    const canvas = new OffscreenCanvas(4000, 600), grain = new ImageData(4000, 600);
    grain.data.forEach((_, at) => (grain.data[at] = at % 4 === 3 || Math.random() < 0.5 ? 255 : 0));
    canvas.getContext("2d").putImageData(grain, 0, 0);
    const { rgb } = await (await import("./pixels.js")).pixelsOf(await canvas.convertToBlob());
    return Math.sqrt(rgb.reduce((sum, value) => sum + (value / 127.5 - 1) ** 2, 0) / rgb.length);
}"""
AVERAGED = pytest.approx(1 / 4, abs=0.1)  # the spread of a mean of 4 by 4
COUNT_PREDICTIONS = """{
    const post = Worker.prototype.postMessage;
    window.predictions = 0;
    Worker.prototype.postMessage = function (message, ports) {
        Object.assign(window, { worker: this, predictions: predictions + (message.method === "predict") });
        post.call(this, message, ports);
    };
}"""


@pytest.fixture
def birch(tmp_path):
    """Two photos of one tree, which the models have not learned from."""
    paths = [tmp_path / f"birch{number}.jpg" for number in (1, 2)]
    for number, path in enumerate(paths, 5):
        Image.fromarray(draw_bark("Drawn smooth", 1, number, 96)).save(path, quality=92)
    return paths


def installed(tab, host):
    page = tab.open(host.url)
    page.get_by_text("Ready to work offline").wait_for()
    page.get_by_text("This model knows 4 species").wait_for()
    return page


def pieces_of(folder, name=None):
    files = json.loads((folder / "site.json").read_text())["files"]
    return [f"/trees/pieces/{digest}.bin" for key in files if name in (None, key) for digest, _ in files[key]]


def check_survey(log, model, tmp_path):
    barkid.survey(log, tmp_path / "trees.geojson", model, workers=1)
    (tree,) = json.loads((tmp_path / "trees.geojson").read_text())["features"]
    assert len(tree["properties"]["photos"]) == 2
    assert tree["properties"]["species"] == "Betula pendula"
    return tree


@on_a_phone
def test_install_go_offline_identify_and_save_a_log(tab, host, birch, model_files, tmp_path):
    page = installed(tab, host)
    session = page.context.new_cdp_session(page)
    objections = session.send("Page.getInstallabilityErrors")["installabilityErrors"]
    assert [each["errorId"] for each in objections if each["errorId"] != "in-incognito"] == []

    page.context.grant_permissions(["geolocation"])
    page.context.set_geolocation({"latitude": 48.5, "longitude": 11.25})
    host.stop()
    page.context.set_offline(True)
    page.reload()
    for photo in birch:
        page.set_input_files("#camera", photo)
    expect(page.locator("#photos option:checked")).to_have_text(["Bark (auto)"] * 2)
    expect(page.locator("#headline")).to_have_text("Silver birch")
    page.get_by_role("button", name="Confirm").click()
    page.get_by_text("at 48.50000, 11.25000").wait_for()
    assert not tab.scrolls_sideways()

    page.reload()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save the log").click()
    download.value.save_as(log := tmp_path / "log.zip")
    assert check_survey(log, model_files[0], tmp_path)["geometry"]["coordinates"] == [11.25, 48.5]

    cli("train", log, "--from", model_files[0], "-o", grown := tmp_path / "grown.barkid", "-j", 1)
    before, after = (barkid.load(each).trained_on.photos_of_species for each in (model_files[0], grown))
    assert after == before | {"Betula pendula": before["Betula pendula"] + 2}

    tab.forgive_failed_requests()  # the look for a new model
    page.goto("about:blank")
    page.context.set_offline(False)
    with reviewing(log, "-m", model_files[0]) as address:
        tab.open(address)
        expect(page.locator("#question")).to_have_text("Confirmed: Silver birch Betula pendula")
        page.wait_for_function(
            "() => [...document.images].filter((image) => image.naturalWidth === 96).length === 2"
        )
        page.goto("about:blank")


@on_a_phone
def test_the_answers_are_barkid_s_and_no_photo_is_sent(tab, host, birch, drawn, model_files):
    page, model = installed(tab, host), barkid.load(model_files[0])
    exif = Image.Exif()
    exif[274] = 6
    Image.open(birch[0]).transpose(Image.Transpose.ROTATE_90).save(
        turned := io.BytesIO(), "JPEG", exif=exif, quality=98
    )
    Image.new("RGB", (3000, 2000), "white").save(blank := io.BytesIO(), "PNG")
    one, two, oak = (path.read_bytes() for path in (*birch, next((drawn / "Drawn furrowed").rglob("*.jpg"))))
    trees = [
        [one],
        [one, two],
        [turned.getvalue()],
        [one, oak],
        [blank.getvalue()],
        [blank.getvalue(), b"text", oak],
    ]
    for tree, organ in [*((tree, None) for tree in trees), ([one], "flower")]:
        found = page.evaluate(IDENTIFY, [list(map(list, tree)), organ])
        expected = model.identify(tree, organs=organ, lang="de").to_dict()
        same = ["status", "reason", "code", "mixed", "would_help", "among"]
        assert [found[key] for key in same] == [expected[key] for key in same]
        assert (len(found["errors"]), len(found["notes"])) == (
            len(expected["errors"]),
            len(expected["notes"]) - found["mixed"],
        )
        assert found["verdict"] == (expected["verdict"] and pytest.approx(expected["verdict"], abs=0.05))
        if found["verdict"]:
            first = found["candidates"][0]
            assert first == pytest.approx({key: expected["candidates"][0][key] for key in first}, abs=0.05)
            assert found["shortlist"] == expected["shortlist"]

    page.set_input_files(
        "#files", [{"name": name, "mimeType": "", "buffer": b"text"} for name in ("a.jpg", "b.jpg")]
    )
    expect(page.locator("#detail")).to_contain_text("a.jpg: not a photo")
    expect(page.locator("#detail")).to_contain_text("b.jpg: not a photo")
    assert page.evaluate(GRAIN_LEFT) == AVERAGED
    own = {f"GET /{path.relative_to(host.folder.parent).as_posix()}" for path in host.folder.rglob("*")}
    assert set(host.requests) - own == {"GET /trees/"}


@on_a_phone
def test_the_network_sees_each_photo_once_and_starts_again_after_a_crash(tab, host, birch):
    tab.page.add_init_script(COUNT_PREDICTIONS)
    page = installed(tab, host)
    for photo in birch:
        page.set_input_files("#files", photo)
    page.get_by_label("Common names in").select_option(label="Deutsch")
    expect(page.locator("#photos option:checked")).to_have_text(["Bark (auto)"] * 2)
    expect(page.locator("#headline")).to_have_text("Hänge-Birke")
    assert page.evaluate("predictions") == 2

    page.evaluate(
        "worker.postMessage = (_, ports) => Worker.prototype.postMessage.call(worker, {}, ports); 0"
    )
    page.get_by_label("Organ in birch1.jpg").select_option("bark")
    expect(page.locator("#detail")).to_contain_text("The model has stopped")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#headline")).to_have_text("Hänge-Birke")


@on_a_phone
def test_a_broken_download_goes_on_where_it_stopped(tab, host, birch):
    *_, cut, damaged = pieces_of(host.folder, "runtime.wasm")
    host.spoil = lambda path, content: content[:1000] if path == cut else content
    page = tab.open(host.url)
    expect(page.locator("#detail")).to_have_text("The connection was lost.")
    assert 0.5 < page.locator("progress").evaluate("bar => bar.position") < 0.9
    page.set_input_files("#files", birch[0])
    expect(page.locator("#log-count")).to_have_text("1 tree on this device")
    expect(page.locator("#detail")).to_have_text("The connection was lost.")

    host.spoil = lambda path, content: content[::-1] if path == damaged else content
    page.reload()
    expect(page.locator("#detail")).to_contain_text("arrived damaged")
    host.spoil = lambda path, content: content
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#headline")).to_have_text("Silver birch")
    fetched = Counter(request.removeprefix("GET ") for request in host.requests)
    assert {piece for piece in pieces_of(host.folder) if fetched[piece] != 1} == {cut, damaged}
    tab.forgive_failed_requests()


@on_a_phone
def test_a_new_model_takes_over_only_once_it_is_whole(tab, host, birch, model_files, runtime):
    page, old = installed(tab, host), pieces_of(host.folder)
    page.set_input_files("#files", birch[0])
    expect(page.locator("#headline")).to_have_text("Silver birch")
    cli("export", "-m", model_files[1], "--web", host.folder, "--runtime", runtime)
    new = [piece for piece in pieces_of(host.folder) if piece not in old]

    host.requests.clear()
    host.spoil = lambda path, content: None if path == new[-1] else content
    for _ in range(2):  # the second time, with a part of the new model on the device
        page.reload()
        page.get_by_text("The download of a new model has stopped").wait_for()
        expect(page.locator("#headline")).to_have_text("Silver birch")
        expect(page.locator("#knows")).to_contain_text("4 species")

    host.spoil = lambda path, content: content
    page.evaluate("dispatchEvent(new Event('online'))")
    page.get_by_role("button", name="Use it now").click()
    expect(page.locator("#knows")).to_contain_text("3 species")
    expect(page.locator("#headline")).to_have_text("Silver birch")
    assert {each.removeprefix("GET ") for each in host.requests if "pieces" in each} == set(new)
    stored = "async () => (await (await caches.open((await caches.keys())[0])).keys()).length"
    for _ in range(300):
        if not (spare := page.evaluate(stored) - len({"site.json", *pieces_of(host.folder)})):
            break
        page.wait_for_timeout(100)
    assert not spare
    tab.forgive_failed_requests()


def test_in_firefox(host, birch, model_files, tmp_path):
    webdriver = pytest.importorskip("selenium.webdriver")
    from selenium.webdriver.support.wait import WebDriverWait

    driver, firefox = shutil.which("geckodriver"), shutil.which("firefox") or shutil.which("firefox-esr")
    if not (driver and firefox):
        pytest.skip("there are no geckodriver and firefox on PATH")
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path))
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:

        def showing(text):
            WebDriverWait(browser, 120).until(lambda _: text in browser.find_element("tag name", "body").text)

        browser.get(host.url)
        showing("Ready to work offline")
        host.stop()
        browser.get(host.url)  # its refresh() would pass the service worker by
        browser.find_element("id", "files").send_keys("\n".join(map(str, birch)))
        showing("Silver birch")
        assert browser.execute_script(f"return ({GRAIN_LEFT})()") == AVERAGED
        browser.find_element("id", "confirm").click()
        browser.find_element("id", "save").click()
        log = WebDriverWait(browser, 120).until(
            lambda _: next((path for path in tmp_path.glob("*.zip") if path.stat().st_size), None)
        )
    check_survey(log, model_files[0], tmp_path)


@on_a_phone
def test_a_tree_is_held_to_12_photos_and_150_mb(tab, host, birch, tmp_path):
    page = installed(tab, host)
    (large := tmp_path / "large.jpg").touch()
    os.truncate(large, 150_000_001)
    page.set_input_files("#files", large)
    page.get_by_text("150 MB").wait_for()
    expect(page.locator("#photos select")).to_have_count(0)

    page.set_input_files("#files", [shutil.copy(birch[0], tmp_path / f"{n}.jpg") for n in range(13)])
    page.get_by_text("A tree can have 12 photos, so the last was left out.").wait_for()
    expect(page.locator("#photos select")).to_have_count(12)


@on_a_phone
def test_a_download_that_pauses_for_30_seconds_stops(tab, host):
    paused, last = threading.Event(), pieces_of(host.folder)[-1]
    host.spoil = lambda path, content: (path != last or paused.wait(60)) and content
    tab.page.clock.install()
    page = tab.open(host.url)
    while f"GET {last}" not in host.requests:
        page.wait_for_timeout(50)
    page.clock.fast_forward(20_000)
    expect(page.locator("#detail")).not_to_have_text("The connection was lost.")
    page.clock.fast_forward(10_001)
    expect(page.locator("#detail")).to_have_text("The connection was lost.")
    paused.set()
    tab.forgive_failed_requests()

import base64
import io
import shlex
from collections import Counter

import attrs
import pytest
from PIL import ExifTags, Image
from sklearn.metrics import confusion_matrix, recall_score

import barkid
import toys
from barkid.evaluation.comparing import difference
from evaluations import (
    CLOSE,
    HOSTILE,
    evaluate,
    hostile_evaluation,
    of_a_flora,
    of_many_species,
    report,
    rows,
)
from support import cli

pytest_plugins = ["browser"]
one_width = pytest.mark.parametrize("tab", ["desktop"], indirect=True)


def percent(share):
    return f"{100 * share:.1f}"


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    """Two good recipes and one that tells nothing apart, on two repeats."""
    recipes = toys.recipe("toy"), toys.recipe("toy-local")
    blind = toys.recipe("toy", "features.colour.descriptor.scale=1e-40")
    protocol = barkid.Protocol(folds=3, repeats=2)
    evaluation = evaluate(toys.photos(CLOSE), *recipes, blind, protocol=protocol, costs=True, seed=7)
    return evaluation, report(evaluation, tmp_path_factory.mktemp("three"))


def test_the_figures_are_the_evaluations(tab, three):
    evaluation, path = three
    page = tab.open(path)
    assert not tab.scrolls_sideways()
    assert page.locator("img").evaluate_all("all => all.every(img => img.naturalWidth && img.alt)")
    for row, ranks, trust, score in zip(
        rows(page, "recipes"), rows(page, "ranks"), rows(page, "calibration"), evaluation.results, strict=True
    ):
        metrics = score.per_photo
        assert row[1:3] == [percent(metrics.top1), " – ".join(map(percent, metrics.interval))]
        assert row[3:7] == [*map(percent, (metrics.top_k[2], metrics.top5, metrics.balanced)), "3"]
        assert row[7:] == [
            f"{score.cost.model_bytes / 1000:.1f} kB",
            f"{1000 * score.cost.seconds_a_photo:.1f} ms",
        ]
        assert ranks[1:] == list(map(percent, metrics.top_k[: len(CLOSE)]))
        assert trust[2:4] == [f"{metrics.calibration_error:.3f}", percent(metrics.shortlist_coverage)]
    assert [row[0] for row in rows(page, "recipes")] == ["toy (1)", "toy-local", "toy (3)"]
    assert rows(page, "levels")[1][1:4] == ["tree", "42", percent(evaluation.results[0].per_tree.top1)]
    assert "Seed7barkid" in "".join(page.locator("#versions").text_content().split())
    assert page.locator("#recipe-2").text_content() == evaluation.results[1].recipe.to_toml()
    assert page.locator("#leak").count() == 0


@one_width
def test_it_tells_a_real_lead_from_noise(tab, three):
    evaluation, path = three
    found = {row[0]: [row[4], row[1]] for row in rows(tab.open(path), "differences")}
    lead = difference(evaluation.results[0].predictions, evaluation.results[2].predictions).lead
    assert found.pop("toy (1) over toy (3)") == ["More than noise", f"+{percent(lead)}"]
    assert found.pop("toy-local over toy (3)")[0] == "More than noise"
    assert [verdict for verdict, _ in found.values()] == ["Could be noise"]


@one_width
def test_species_and_mistakes_agree_with_scikit_learn(tab, three):
    evaluation, path = three
    page, predictions = tab.open(path), evaluation.results[0].predictions
    truth = [each.photo.species for each in predictions]
    named = [each.result.candidates[0].species for each in predictions]
    recalls = recall_score(truth, named, average=None)
    expected = [[name, percent(share), "6", "12"] for name, share in zip(CLOSE, recalls, strict=True)]
    own = page.locator("#by-species thead th").all_text_contents().index("toy (1)")
    assert [[row[0], row[own], *row[-2:]] for row in rows(page, "by-species")] == expected
    matrix = [[int(cell or 0) for cell in row[1:]] for row in rows(page, "matrix-1")]
    assert matrix == confusion_matrix(truth, named).tolist()

    pairs = Counter(frozenset(pair) for pair in zip(truth, named, strict=True) if pair[0] != pair[1])
    first_pair = page.locator("#mistakes-1 .pairs li").first.locator("i").all_text_contents()
    assert pairs[frozenset(first_pair)] == max(pairs.values())
    wrong = [each for each in predictions if each.rank != 1]
    surest = max(wrong, key=lambda each: each.result.candidates[0].confidence)
    shown = page.locator("#mistakes-1 .surest code").all_text_contents()
    assert shown[0] == surest.photo.name
    assert len({name.rpartition("/")[0] for name in shown}) == len(shown) > 1


@one_width
def test_the_keyboard_opens_a_recipe_and_print_opens_them_all(tab, three):
    page = tab.open(three[1])
    assert not page.locator("#matrix-3").is_visible()
    page.locator("#mistakes-3 summary").press("Enter")
    assert page.locator("#matrix-3").is_visible()
    height = "details => details.offsetHeight"
    recipe = page.locator("#reproduce details").first
    closed = recipe.evaluate(height)
    page.emulate_media(media="print")
    assert recipe.evaluate(height) > 3 * closed


def test_names_stay_text(tab, tmp_path):
    page = tab.open(report(hostile_evaluation(), tmp_path, command=HOSTILE[0]))
    assert page.locator("script, img[src='x'], [onerror], [onmouseover]").count() == 0
    assert not tab.scrolls_sideways()
    assert {row[0] for row in rows(page, "by-species")} >= set(HOSTILE)
    assert rows(page, "recipes")[0][0] == page.locator("#command").text_content() == HOSTILE[0]
    assert HOSTILE[0] in page.title()
    assert HOSTILE[0] in page.locator("#notes").inner_text()
    assert page.locator(".surest code").first.inner_text().endswith(HOSTILE[0])
    assert page.locator("img").evaluate_all("all => all.every(img => img.naturalWidth)")


@pytest.mark.parametrize("tab", ["phone"], indirect=True)
def test_a_leak_is_on_the_first_screen(tab, tmp_path):
    photos = toys.photos(dict(list(CLOSE.items())[:2]))
    evaluation = evaluate(photos, protocol=barkid.Protocol(by="photo"), calibrate=False)
    page = tab.open(report(evaluation, tmp_path))
    leak = page.locator("#leak")
    assert f"{evaluation.shared_with_training} scored photos" in leak.inner_text()
    assert leak.bounding_box()["y"] < page.viewport_size["height"] - 100
    assert page.locator("#notes li").all_inner_texts() == list(evaluation.notes)
    assert [len(row) for row in rows(page, "ranks")] == [3]
    assert page.locator("#calibration, #differences").count() == 0
    assert "%" not in page.locator(".surest").inner_text()
    assert "too few trees" not in page.content()


@pytest.mark.parametrize(
    ("tab", "count", "shown", "columns"),
    [("desktop", 101, 101, 101), ("phone", 1000, 60, 61)],
    indirect=["tab"],
)
def test_many_species(tab, tmp_path, count, shown, columns):
    path = report(of_many_species(count), tmp_path)
    page = tab.open(path)
    matrix = rows(page, "matrix-1")
    assert (len(rows(page, "by-species")), len(matrix), len(matrix[0]) - 1) == (count, shown, columns)
    assert {sum(int(cell or 0) for cell in row[1:]) for row in matrix} == {3}
    assert {"Species 0097", "Species 0098"} <= {row[0] for row in matrix}
    sizes = "all => all.map(name => parseFloat(getComputedStyle(name).fontSize))"
    assert min(page.locator("#matrix-1 th").evaluate_all(sizes)) > 9
    assert not tab.scrolls_sideways()
    assert page.locator(".card").count() == count
    assert page.locator(".card").first.locator("img").count() == 2


def test_a_thousand_species_take_under_ten_megabytes(tmp_path):
    path = report(of_a_flora(), tmp_path)
    assert path.read_text("utf-8").count('<details class="card">') == 1000
    assert path.stat().st_size < 10_000_000


@one_width
def test_organs_and_a_saved_model_that_spells_species_otherwise(tab, tmp_path):
    def both(**fields):
        return [photo for organ in ("bark", "leaf") for photo in toys.photos(CLOSE, organ=organ, **fields)]

    model = barkid.train(toys.data(both()), toys.recipe("toy-tree"), cache=False)
    test = [
        attrs.evolve(photo, species=photo.species.upper(), author="A", type="Scan")
        for photo in both(seed=1, split="test")
    ]
    evaluation = barkid.evaluate(toys.data(test), models=[model], cache=False)
    page, (score,) = tab.open(report(evaluation, tmp_path)), evaluation.results
    assert rows(page, "levels")[2][1:4] == ["leaf photo", "84", percent(score.per_organ["leaf"].top1)]
    assert rows(page, "clef")[-1][1:4] == ["all", "168", f"{score.clef[-1].first:.3f}"]
    assert [row[0] for row in rows(page, "matrix-1")] == [name.upper() for name in CLOSE]


@one_width
def test_recipes_for_different_organs_are_not_ranked(tab, tmp_path):
    photos = toys.photos(CLOSE, organ="bark") + toys.photos(toys.BARKS, organ="leaf")
    photos += toys.photos(CLOSE, organ="bark", trees=2, seed=1, prefix="new", split="test")
    photos += toys.photos(toys.BARKS, organ="leaf", trees=1, seed=1, prefix="new", split="test")
    recipes = toys.recipe("toy", "organ=bark"), toys.recipe("toy", "organ=leaf")
    page = tab.open(report(evaluate(photos, *recipes), tmp_path))
    assert rows(page, "differences")[0][4] == "No photo in common"
    assert "best" not in page.locator("#summary").inner_text()
    assert all(row[1:3].count("–") == 1 for row in rows(page, "by-species"))
    assert sorted(row[3:] for row in rows(page, "by-species")) == [["7", "2"]] * 3 + [["8", "4"]] * 7


@one_width
def test_no_position_survives_from_a_tagged_photo(tab, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {
        ExifTags.GPS.GPSLatitude: (45.0, 46.0, 1.0),
        ExifTags.GPS.GPSMapDatum: "Home",
    }
    exif[ExifTags.Base.Orientation] = 6
    for photo in toys.photos(CLOSE, trees=3, each=1):
        (tmp_path / "data" / photo.name).parent.mkdir(parents=True)
        tagged = tmp_path / "data" / f"{photo.name}.jpg"
        Image.fromarray(photo.source[:16]).save(tagged, exif=exif, comment="Home")
    assert ExifTags.IFD.GPSInfo in Image.open(tagged).getexif()
    call = ["evaluate", str(tmp_path / "data"), "-r", "h30", "--set", "classifier=knn", "--report"]
    cli(*call, tmp_path / "my report.html")

    page = tab.open(tmp_path / "my report.html")
    assert shlex.split(page.locator("#command").inner_text()) == [
        "barkid",
        *call,
        f"{tmp_path}/my report.html",
    ]
    assert page.locator("h1").inner_text() == "data"
    assert page.title().startswith("data · h30")
    sources = page.locator("img.photo").evaluate_all("all => all.map(img => img.src)")
    assert sources
    for content in (base64.b64decode(source.partition(",")[2]) for source in sources):
        thumbnail = Image.open(io.BytesIO(content))
        assert (thumbnail.size, [marker for marker, _ in thumbnail.applist]) == ((16, 24), ["APP0"])
        assert b"Home" not in content

import json
import shutil
from pathlib import Path

import pytest

from barkid import Candidate, DataError, Photo, Result, read_data, read_inputs
from barkid.evaluation.clef import ClefScore, class_ids_of, run_lines, score_predictions, score_run
from barkid.evaluation.metrics import Prediction
from support import cli

GPS = "<GPSLocality><Latitude>43.6</Latitude></GPSLocality><Latitude>43.6</Latitude>"
DIALECTS = {
    2011: "<Type>Scan</Type><Content>Dead leaf</Content><IndividualPlantId>07</IndividualPlantId>"
    "<Taxon><Species>x hispanica</Species><Genus>Platanus</Genus></Taxon>",
    2013: "<Type>NaturalBackground</Type><Content>Stem</Content><IndividualPlantId>07</IndividualPlantId>"
    "<ClassId>Platanus x hispanica</ClassId><Taxon><Species>Platanus x hispanica Mill.</Species></Taxon>",
    2015: "<Content>LeafScan</Content><ObservationId>07</ObservationId><ClassId>5148</ClassId>"
    "<Genus>Platanus</Genus><Species>Platanus x hispanica Mill. ex Münchh.</Species>",
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def add(stem, fields, *, photo=True, prologue=""):
    path = Path("clef", stem + ".xml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{prologue}<Image><Author>Zoé</Author>{GPS}{fields}</Image>", "utf-8")
    if photo:
        path.with_suffix(".jpg").touch()


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("year", "organ", "background"),
    [(2011, "leaf", "plain"), (2013, "bark", "natural"), (2015, "leaf", "plain")],
)
def test_each_dialect(year, organ, background, zipped):
    add("Test/1", DIALECTS[year])
    add("Train/2", DIALECTS[year])
    test, train = read_data(shutil.make_archive("clef", "zip", ".", "clef") if zipped else "clef").photos
    assert (test.species, test.tree, test.author) == ("Platanus x hispanica", "07", "Zoé")
    assert (test.organ, test.background, test.split, train.split) == (organ, background, "test", "train")
    assert "43.6" not in str(test.extra)


def test_the_ids_of_2015_are_kept_also_for_inputs():
    add("1", DIALECTS[2015])
    for (photo,) in (read_data("clef").photos, read_inputs(["clef"])):
        assert (photo.extra["ClassId"], photo.extra["ObservationId"], photo.tree) == ("5148", "07", "07")


def test_the_authority_goes_and_the_subspecies_stays():
    add("1", "<ClassId>1</ClassId><Species>Acer opalus Mill. subsp. obtusatum (Willd.) Gams</Species>")
    assert read_data("clef").photos[0].species == "Acer opalus subsp. obtusatum"


def test_ground_truth_in_a_folder_of_its_own():
    add("Train/1", DIALECTS[2011])
    add("Test/2", "<Type>Scan</Type>")
    assert "2.jpg" in read_data("clef").notes[0]
    add("TestXmlWithGroundTruth/2", DIALECTS[2011], photo=False)
    test, _ = read_data("clef").photos
    assert (test.source, test.species, test.split) == (
        Path("clef/Test/2.jpg"),
        "Platanus x hispanica",
        "test",
    )
    assert len(read_data("clef/TestXmlWithGroundTruth").photos) == 1


def test_entities_are_not_expanded_and_all_bad_files_are_listed():
    add("1", "<ClassId>&oak;</ClassId>", prologue='<!DOCTYPE Image [<!ENTITY oak "Quercus robur">]>')
    add("2", "<ClassId>")
    with pytest.raises(DataError, match=r"(?s)1\.xml declares XML entities.*2\.xml is not valid XML"):
        read_data("clef")
    assert [photo.species for photo in read_inputs(["clef"])] == [None, None]


def test_other_xml_beside_a_photo_is_not_clef():
    add("Oak/1", "")
    Path("clef/Oak/1.xml").write_text("<annotation/>")
    assert read_data("clef").photos[0].species == "Oak"


def photo(name, species, tree, author, kind="Scan"):
    extra = {"ClassId": {"Quercus ilex": "11", "Platanus x hispanica": "22"}[species]}
    return Photo(Path(name), name, species, tree, type=kind, author=author, extra=extra)


PHOTOS = [
    photo("t/a b.jpg", "Quercus ilex", "1", "Ann"),
    photo("t/2.jpg", "Quercus ilex", "1", "Ann"),
    photo("t/3.jpg", "Platanus x hispanica", "2", "Ann"),
    photo("t/4.jpg", "Quercus ilex", "3", "Bob"),
    photo("t/5.jpg", "Quercus ilex", "4", "Bob", "photograph"),
]
OAK_FIRST = Result(
    photos=(),
    status="ok",
    candidates=(Candidate("Quercus ilex", 0.75), Candidate("Platanus × hispanica", 0.25)),
)


def test_s_averages_photos_then_plants_then_authors():
    ranks = [1, 4, 2, 1, None]
    predictions = [
        Prediction(each, 0, rank, True, OAK_FIRST) for each, rank in zip(PHOTOS, ranks, strict=True)
    ]
    ann_first, ann_inverse = (1 / 2 + 0) / 2, ((1 + 1 / 4) / 2 + 1 / 2) / 2
    assert score_predictions(predictions) == (
        ClefScore("photograph", 1, 0, 0),
        ClefScore("Scan", 4, (ann_first + 1) / 2, (ann_inverse + 1) / 2),
        ClefScore("all", 5, (ann_first + 1 / 2) / 2, (ann_inverse + 1 / 2) / 2),
    )


@pytest.mark.parametrize(
    ("photos", "class_ids", "start"),
    [
        (PHOTOS[:4], None, ["a b.jpg Quercus ilex 1 0.75", "a b.jpg Platanus × hispanica 2 0.25"]),
        (PHOTOS[1:4], class_ids_of(PHOTOS), ["1;11;1;0.75", "1;22;2;0.25"]),
    ],
)
def test_a_run_is_written_and_scored(photos, class_ids, start):
    lines = list(run_lines([(each, OAK_FIRST) for each in photos], class_ids))
    assert lines[:2] == start
    Path("run.txt").write_text("\r\n".join(reversed(lines)) + "\r\n\r\n", "utf-8-sig", newline="")
    run = score_run(PHOTOS, "run.txt")
    assert run.scores[:2] == (ClefScore("photograph", 1, 0, 0), ClefScore("Scan", 4, 0.75, 0.875))
    assert run.notes == ("run.txt has no answer for these photos, which score 0: t/5.jpg.",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2.jpg Quercus ilex 1 1\n2.jpg Quercus ilex\n", "line 2: expected"),
        ("2.jpg Quercus ilex 1 high\n", "line 1: expected"),
        ("2.jpg Quercus ilex 0 1\n", "Ranks run from 1"),
        ("2.jpg Quercus ilex 1 1\n2.jpg Acer opalus 1 1\n", "two answers at rank 1"),
        ("9.jpg Quercus ilex 1 1\n", "none of the test photos"),
    ],
)
def test_a_wrong_run_says_why(text, message):
    Path("run.txt").write_text(text)
    with pytest.raises(DataError, match=message):
        score_run(PHOTOS, "run.txt")


def test_the_command_scores_only_test_photos():
    add("Train/1", DIALECTS[2015])
    add("Test/2", DIALECTS[2015])
    Path("run.txt").write_text("07;9;1;0.6\n07;5148;2;0.4\n")
    last = cli("score", "clef", "run.txt").stdout.splitlines()[-1]
    assert last.split() == ["run.txt", "all", "1", "0.0000", "0.5000"]


def test_s_equals_the_organisers(shared):
    data = shared / "imageclef2011"
    types, values = (
        line.split(";")[1:4] for line in (data / "sample-run-official-scores.csv").read_text().split()
    )
    results = json.loads(cli("score", data, data / "sample-run.txt", "--format", "json").stdout)["results"]
    ours = {each["type"]: each["first"] for each in results}
    assert [ours[kind] for kind in types] == pytest.approx(list(map(float, values)), abs=1e-9)

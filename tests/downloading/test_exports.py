"""From an export to a folder that can be trained on."""

import csv
import re
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import pytest

import barkid
from barkid.downloading import darwin_core
from support import cli


def rows_of(done):
    with done.manifest.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def archive(path, occurrences, media, location="multimedia.txt"):
    """As GBIF writes it: tabs, no quoting, and a second table of the same occurrences."""

    def table(tag, row_type, name, terms):
        fields = "".join(f'<field index="{at}" term="http://a.test/{t}"/>' for at, t in enumerate(terms))
        return (
            f'<{tag} encoding="UTF-8" fieldsTerminatedBy="\\t" fieldsEnclosedBy="" ignoreHeaderLines="1" '
            f'rowType="http://a.test/{row_type}"><files><location>{name}</location></files>'
            f'<{"id" if tag == "core" else "coreid"} index="0"/>{fields}</{tag}>'
        )

    first = ["gbifID", "license", "basisOfRecord", "recordedBy", "scientificName", "taxonRank", "species"]
    second = ["gbifID", "type", "identifier", "creator", "license"]
    tables = [
        table("core", "Occurrence", "occurrence.txt", first),
        table("extension", "Multimedia", location, second),
        table("extension", "Occurrence", "verbatim.txt", first),
    ]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(
            "meta.xml", f'<archive xmlns="http://rs.tdwg.org/dwc/text/">{"".join(tables)}</archive>'
        )
        for name, rows in {"occurrence": [first, *occurrences], "multimedia": [second, *media]}.items():
            file.writestr(f"{name}.txt", "".join("\t".join(row) + "\n" for row in rows))
    return path


def test_the_manifest_credits_each_photo_and_has_no_position(server, export, fetch):
    path = export(
        {"user_name": "=Zoë Lee", "scientific_name": "Pinus nigra laricio"},
        {"user_login": "bo", "license": "CC-BY-NC", "scientific_name": "Platanus × hispanica"},
    )
    done = fetch(path)
    photos = barkid.read_data(done.manifest.parent).photos
    assert [(p.species, p.tree, p.collection, p.author, p.extra["licence"]) for p in photos] == [
        ("Pinus nigra", "100", "ann", "=Zoë Lee", "CC-BY"),
        ("Platanus x hispanica", "101", "bo", "bo", "CC-BY-NC"),
    ]
    assert [photo.source.read_bytes() for photo in photos] == list(map(server.photo_at, ["/0.jpg", "/1.jpg"]))
    assert rows_of(done)[0]["author"] == "'=Zoë Lee"
    assert "48.12" not in done.manifest.read_text("utf-8")


@pytest.mark.parametrize(("licences", "taken"), [("commercial", 2), ("open", 4), ("any", 6)])
def test_licences(export, fetch, licences, taken):
    kinds = ["CC0", "CC-BY-SA", "CC-BY-NC", "CC-BY-ND", "", "© Ann, all rights reserved"]
    done = fetch(export(*({"license": kind} for kind in kinds)), licences=licences)
    assert [row["licence"] for row in rows_of(done)] == kinds[:taken]


def test_what_cannot_teach_a_species_is_left_out_and_counted(server, export, fetch):
    done = fetch(
        export(
            {},
            {"image_url": "/0.jpg"},
            {"image_url": ""},
            {"scientific_name": "Quercus"},
            {"scientific_name": "Quercus robur × petraea"},
            {"scientific_name": "Pica pica", "iconic_taxon_name": "Aves"},
            {"image_url": "/both.jpg"},
            {"image_url": "/both.jpg", "scientific_name": "Hedera helix"},
            "https://static.inaturalist.org/photos/1/medium.jpg",
        )
    )
    assert (server.paths, sorted(done.left_out.values()), done.failures) == (["/0.jpg"], [1, 1, 1, 2], {})


def test_observers_take_turns_and_a_failure_is_made_up_for(server, export, fetch):
    server.replies["/0.jpg"] = [lambda handler: handler.reply(404)]
    path = export(*({"user_login": name} for name in ["ann"] * 9 + ["bo"] * 2 + ["cy"]))
    done = fetch(path, per_species=5)
    assert Counter(row["source"] for row in rows_of(done)) == {"ann": 2, "bo": 2, "cy": 1}
    assert len(server.paths) == 6


def test_a_gbif_archive_zipped_or_not(server, fetch, tmp_path):
    by, seen = "http://creativecommons.org/licenses/by/4.0/", "HUMAN_OBSERVATION"
    occurrences = [
        ["1", "CC0_1_0", seen, '"Ann', "Quercus ballota Desf.", "SPECIES", "Quercus ilex"],
        ["2", "CC0_1_0", seen, "Bo", "Acer Mill", "GENUS", ""],
        ["3", "CC0_1_0", "PRESERVED_SPECIMEN", "Cy", "Acer opalus Mill.", "SPECIES", "Acer opalus"],
        ["4", "CC0_1_0", seen, 'Di"', "Acer opalus Mill.", "SPECIES", ""],
    ]
    media = [
        ["1", "StillImage", f"{server.url}/photos/7/original.jpg", "Ann Lee", by],
        ["1", "StillImage", f"{server.url}/photos/8/original.jpg", "Ann Lee", by],
        ["1", "StillImage", f"{server.url}/reserved.jpg", "Ann Lee", ""],
        ["1", "Sound", f"{server.url}/wind.mp3", "Ann Lee", by],
        *([number, "StillImage", f"{server.url}/{number}.jpg", "", by] for number in "2345"),
    ]
    server.replies["/photos/8/medium.jpg"] = [lambda handler: handler.reply(404)]
    path = archive(tmp_path / "0001.zip", occurrences, media)
    rows = rows_of(fetch(path))
    assert [(row["species"], row["tree"], row["source"], row["author"]) for row in rows] == [
        ("Acer opalus", "4", 'Di"', 'Di"'),
        *[("Quercus ilex", "1", '"Ann', "Ann Lee")] * 2,
    ]
    assert server.paths == [
        "/4.jpg",
        "/photos/7/medium.jpg",
        "/photos/8/medium.jpg",
        "/photos/8/original.jpg",
    ]
    shutil.unpack_archive(path, tmp_path / "unpacked")
    shutil.rmtree(tmp_path / "got")
    assert rows_of(fetch(tmp_path / "unpacked")) == rows


def test_an_archive_reads_no_other_file_and_keeps_to_its_limits(fetch, tmp_path):
    (tmp_path / "secret.txt").touch()
    shutil.unpack_archive(archive(tmp_path / "a.zip", [], [], location="../secret.txt"), tmp_path / "a")
    with pytest.raises(barkid.DataError, match="not beside it"):
        fetch(tmp_path / "a")
    with pytest.raises(barkid.DataError, match="a line of over"):
        fetch(archive(tmp_path / "b.zip", [["1" * 2**21]], []))
    with pytest.raises(barkid.DataError, match="over 1,000,000 rows"):
        fetch(archive(tmp_path / "c.zip", [["1"]] * (darwin_core.MAX_ROWS + 1), []))
    assert not (tmp_path / "got").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\t", ";", "row 2 of occurrence.txt has other columns"),
        ("Ann", "Ann\tLee", "row 3 of occurrence.txt has other columns"),
        ("recordedBy\tscientificName", "scientificName\trecordedBy", "row 1 of occurrence.txt"),
        ("\tCC0", ".0\tCC0", "no photo with the id of one of its occurrences"),
    ],
)
def test_an_archives_table_that_was_saved_in_another_form_is_refused(fetch, tmp_path, old, new, message):
    occurrences = [[n, "CC0", "", who, "Acer opalus", "", ""] for n, who in [("1", "Bo"), ("2", "Ann")]]
    media = [["2", "StillImage", "http://a.test/2.jpg", "", "CC0"]]
    shutil.unpack_archive(archive(tmp_path / "a.zip", occurrences, media), tmp_path / "a")
    table = tmp_path / "a/occurrence.txt"
    table.write_text(table.read_text().replace(old, new))
    with pytest.raises(barkid.DataError, match=message):
        fetch(tmp_path / "a")


def test_an_export_chooses_no_path(export, fetch, tmp_path):
    done = fetch(export({"image_url": "/../../x%2F..%2Fa.py", "id": "../b", "scientific_name": "../c alba"}))
    written = {file.parent for file in tmp_path.rglob("*") if file.suffix not in (".csv", "")}
    assert (done.fetched, written) == (1, {tmp_path / "got/photos"})


def test_a_stopped_run_resumes(server, export, fetch):
    def stop(_task, done, _total):
        if done == 2:
            raise KeyboardInterrupt

    path = export(*[{}] * 4)
    with pytest.raises(KeyboardInterrupt):
        fetch(path, progress=stop)
    done = fetch(path)
    assert (done.fetched, len(rows_of(done)), len(server.paths)) == (2, 4, 4)
    done.manifest.unlink()  # as a hard kill leaves it
    assert (len(rows_of(fetch(path))), len(server.paths)) == (4, 4)


def test_a_rerun_keeps_the_users_changes(export, fetch):
    done = fetch(export({}, {}))
    header, first, _ = done.manifest.read_text("utf-8").splitlines()
    edited = f"{header},remark\n{first.replace('ilex,', 'suber,bark')},007\n"
    done.manifest.write_text(edited.replace(",", ";"), "utf-8")
    rows = rows_of(fetch(export({}, {}, {})))
    assert [(row["tree"], row["species"], row["organ"], row["remark"]) for row in rows] == [
        ("100", "Quercus suber", "bark", "007"),
        ("102", "Quercus ilex", "", ""),
    ]


def test_another_manifest_is_not_touched(server, export, fetch, tmp_path):
    (tmp_path / "got").mkdir()
    (tmp_path / "got/manifest.csv").write_text("path,species\na.jpg,Oak\n")
    with pytest.raises(barkid.OutputError, match="another folder"):
        fetch(export({}))
    assert server.paths == []


def test_the_docs_commands_from_an_export_to_a_model(weights, shared, server, export, tmp_path, monkeypatch):
    weights()
    rows = []
    for name in "Annona squamosa", "Hevea brasiliensis":
        folder = shared / "barkvn" / name
        for at, photo in enumerate(sorted(folder.iterdir())[:16:8]):
            url, body = f"/{len(rows)}.jpg", photo.read_bytes()
            server.replies[url] = [lambda handler, body=body: handler.reply(body=body)]
            rows.append({"image_url": url, "scientific_name": name, "user_login": f"user{at}"})
    path = export(*rows)
    with zipfile.ZipFile(tmp_path / "observations.csv.zip", "w") as zipped:
        zipped.write(path, path.name)
        zipped.writestr("README.txt", "Exported today")
    (tmp_path / "oak.jpg").write_bytes(max(folder.iterdir()).read_bytes())
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs/download.md").read_text("utf-8")
    download, train, identify = (
        line.split()[1:] for line in page.splitlines() if re.match("barkid .* -[om] ", line)
    )
    assert "--allow-private" in cli(*download, status=1).stderr
    assert server.paths == []
    assert re.search("Annona squamosa.* 2", cli(*download, "--allow-private", "--rate", 1000).stdout)
    cli(*train, "-j", 1)
    assert "1. Hevea brasiliensis" in cli(*identify).stdout


def test_other_commands_point_to_download(server, export, tmp_path):
    path = export({}, {})
    with zipfile.ZipFile(tmp_path / "observations.csv.zip", "w") as zipped:
        zipped.write(path, path.name)
    for given in (path, zipped.filename, archive(tmp_path / "0001.zip", [], [])):
        assert "barkid download" in cli("train", given, "-o", tmp_path / "a.barkid", status=2).stderr
        assert "barkid download" in cli("identify", given, status=2).stderr
    mapped = "--column", "path=image_url", "--column", "species=scientific_name"
    assert "barkid download" in cli("train", path, *mapped, "-o", tmp_path / "a.barkid", status=2).stderr
    assert server.paths == []

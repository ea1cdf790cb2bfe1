import io
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from barkid import PhotoError
from barkid.photos.loader import read_content
from barkid.photos.sources import ZipMember


def content(number):
    return b"\xff\xd8\xff" + b"%d " % number * 5000


def archive(path, numbers, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as file:
        for at, number in enumerate(numbers):
            file.writestr(f"{at}.jpg", content(number))
    return path


def test_threads_share_one_opening_of_an_archive(tmp_path, monkeypatch):
    path, opened, real = archive(tmp_path / "a.zip", range(200)), [], zipfile.ZipFile
    monkeypatch.setattr(zipfile, "ZipFile", lambda name: opened.append(name) or real(name))
    with ThreadPoolExecutor(8) as pool:
        read = list(pool.map(lambda at: read_content(ZipMember(path, f"{at}.jpg"), "x"), range(200)))
    assert read == list(map(content, range(200)))
    assert opened == [path]


def test_a_rewritten_archive_is_read_anew(tmp_path):
    for numbers in ([1], [22, 3]):
        member = ZipMember(archive(tmp_path / "a.zip", numbers), "0.jpg")
        assert read_content(member, "x") == content(numbers[0])


def test_faults_in_archives(tmp_path):
    stored = archive(tmp_path / "a.zip", [1], zipfile.ZIP_STORED)
    stored.write_bytes(stored.read_bytes().replace(b"1 1 1", b"1 2 1"))
    (cut := tmp_path / "cut.zip").write_bytes(stored.read_bytes()[:99])
    faults = [
        (ZipMember(stored, "0.jpg"), "damaged"),
        (ZipMember(cut, "0.jpg"), "damaged"),
        (ZipMember(stored, "1.jpg"), "no such file"),
        (ZipMember(archive(tmp_path / "b.zip", [1], zipfile.ZIP_BZIP2), "0.jpg"), "Unpack it"),
    ]
    for member, message in faults:
        with pytest.raises(PhotoError, match=f"^x: .*{message}"):
            read_content(member, "x")


def test_what_is_not_a_file_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    for name, message in [
        ("pipe.jpg", "a pipe"),
        (".", "a folder"),
        ("gone", "No such file"),
        ("\0", "null"),
    ]:
        with pytest.raises(PhotoError, match=f"^x: .*{message}"):
            read_content(tmp_path / name, "x")


def test_an_image_whose_file_is_cut_short():
    Image.effect_noise((64, 64), 50).save(file := io.BytesIO(), "JPEG")
    with pytest.raises(PhotoError, match="cut short"):
        read_content(Image.open(io.BytesIO(file.getvalue()[:-500])), "x")

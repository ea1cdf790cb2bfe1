import io

import numpy as np
import pytest
from PIL import Image, ImageEnhance

import barkid
from barkid.data.grouping import group_photos
from barkid.pipeline.grouped import fingerprints
from barkid.runtime.context import RunContext
from barkid.runtime.executors import Executor
from barkid.runtime.pool import Pool
from barkid.testing import draw_bark

RED, GREEN, BLUE, GREY = (170, 70, 60), (60, 150, 70), (60, 80, 170), (110, 110, 110)


def texture(seed, colour=GREY):
    blocks = np.random.default_rng(seed).integers(-45, 45, (32, 32, 1))
    return Image.fromarray(np.uint8(blocks + colour)).resize((96, 96))


def photo(image, name="x.jpg", species="oak", tree=None, second=None, quality=90):
    exif = Image.Exif()
    if second is not None:
        exif[0x8769] = {0x9003: f"2024:05:06 {second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"}
    image.save(file := io.BytesIO(), "JPEG", exif=exif, quality=quality)
    return barkid.Photo(file.getvalue(), name, species, tree)


def grouped(photos, workers=1):
    return group_photos(photos, fingerprints(photos, RunContext(executor=Executor(Pool(workers)))))


def numbers(photos):
    return grouped(photos).numbers.tolist()


def test_tree_1_of_two_species_is_two_trees():
    labels = [("oak", "1"), ("ash", "1"), ("oak", "2"), ("oak", "1")]
    groups = grouped([photo(texture(at), f"{at}.jpg", *label, second=at) for at, label in enumerate(labels)])
    assert (groups.numbers.tolist(), groups.notes) == ([0, 1, 2, 0], ())


def test_none_or_one_photo():
    assert numbers([]) == []
    assert numbers([photo(texture(0))]) == [0]


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image,
        lambda image: image.resize((100, 100)),
        lambda image: ImageEnhance.Brightness(image).enhance(1.1),
        *(lambda image, turn=turn: image.transpose(turn) for turn in Image.Transpose),
    ],
)
def test_copies_stay_together_under_any_labels(change):
    original, other = (Image.fromarray(draw_bark("Drawn plated", photo=at)) for at in (0, 1))
    photos = [
        photo(original, tree="1"),
        photo(other, tree="2"),
        photo(change(original), "y", "ash", "3", quality=50),
    ]
    groups = grouped(photos)
    assert groups.numbers.tolist() == groups.copies.tolist() == [0, 1, 0]
    assert "2 photos are duplicates" in groups.notes[0]


def test_a_copy_joins_whole_trees():
    photos = [
        photo(texture(seed), tree=tree) for seed, tree in [(0, "a"), (1, "a"), (1, "b"), (2, "b"), (3, "c")]
    ]
    assert numbers(photos) == [0, 0, 0, 0, 1]


def test_photos_without_detail_are_copies_only_if_the_files_are_equal():
    assert numbers([photo(Image.new("L", (32, 32), level)) for level in (90, 100, 90)]) == [0, 1, 0]


def test_bursts_by_time():
    shots = [(0, RED), (5, GREEN), (1000, BLUE), (1060, BLUE), (2000, BLUE), (3000, RED), (3060, GREEN)]
    photos = [
        photo(texture(at, colour), f"{at}.jpg", second=second) for at, (second, colour) in enumerate(shots)
    ]
    groups = grouped([*photos, photo(texture(9, RED), species="ash", second=1)])
    assert groups.numbers.tolist() == [0, 0, 1, 1, 2, 3, 4, 5]
    assert groups.notes[0].startswith("There are no tree ids")
    assert "4 photos are kept together in 2 apparent bursts, going by capture time" in groups.notes[1]


def test_bursts_by_file_number_take_in_the_odd_one():
    shots = {11: RED, 12: RED, 13: BLUE, 15: RED, 16: RED, 50: RED, 51: RED, 90: RED}
    photos = [photo(texture(at, colour), f"oak/IMG_00{at}.JPG") for at, colour in shots.items()]
    assert numbers(photos) == [0, 0, 0, 0, 0, 1, 1, 2]


def test_numbers_run_on_across_a_split_but_not_across_other_folders():
    names = ["d/train/oak/1.jpg", "d/test/oak/2.jpg", "d/train/oak/wood/3.jpg"]
    assert numbers([photo(texture(at), name) for at, name in enumerate(names)]) == [0, 0, 1]


def test_file_order_alone_makes_no_burst():
    photos = [photo(texture(at, colour), f"{at}.jpg") for at, colour in enumerate([RED, GREEN, BLUE] * 3)]
    assert numbers(photos) == list(range(9))


def test_a_species_numbered_through_is_cut_where_its_looks_change():
    photos = [photo(texture(at, [RED, GREEN, BLUE][at // 4]), f"{at}.jpg") for at in range(12)]
    groups = grouped(photos)
    assert groups.numbers.tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert "cut" in groups.notes[-1]


def test_a_long_walk_is_cut_at_its_longest_pause():
    photos = [photo(texture(at), second=5 * at + 40 * (at >= 17)) for at in range(40)]
    assert numbers(photos) == [0] * 17 + [1] * 23
    assert grouped(photos, workers=3).numbers.tolist() == numbers(photos)


def test_barkvn_keeps_its_bursts_together(shared):
    photos = sorted(barkid.read_data(shared / "barkvn").photos, key=lambda each: each.name)
    assert numbers(photos) == np.repeat(np.arange(36), 8).tolist()


@pytest.mark.parametrize("name", ["flavia/manifest.csv", "flowers17/train"])
def test_numbered_scans_and_flowers_stay_nearly_all_alone(shared, name):
    sizes = np.bincount(numbers(barkid.read_data(shared / name).photos[:160]))
    assert sizes.max() <= 5
    assert (sizes == 1).sum() >= 135

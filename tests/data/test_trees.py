from pathlib import Path

import pytest

from barkid import DataError, Layout, group_by_tree, read_inputs


@pytest.fixture(autouse=True)
def _among_photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("DCIM/100APPLE").mkdir(parents=True)
    for name in "abcd":
        Path(f"{name}.jpg").touch()
        Path(f"DCIM/100APPLE/{name}.jpg").touch()


def trees(*inputs, **layout):
    grouped = group_by_tree(read_inputs(inputs, Layout(**layout)), inputs)
    return [(tree[0].tree, "".join(Path(photo.name).stem for photo in tree)) for tree in grouped]


def test_tree_1_of_two_sheets_is_two_trees():
    Path("north.csv").write_text("path,tree\na,1\nb,1\nc,2\n")
    Path("south.csv").write_text("path,tree\nd,1\n")
    assert trees("north.csv", "south.csv") == [("north.csv/1", "ab"), ("2", "c"), ("south.csv/1", "d")]


@pytest.mark.parametrize(
    "content",
    [
        "Plot,tree,path\nA,1,a\na,1,b\nB,1,c\nB,2,d\n",
        "Site ID,tree,path\nA,1,a\n,1,b\nB,1,c\n,2,d\n",
    ],
)
def test_tree_1_of_two_plots_is_two_trees(content):
    Path("s.csv").write_text(content)
    assert trees("s.csv") == [("A/1", "ab"), ("B/1", "c"), ("2", "d")]


def test_other_columns_do_not_divide_a_tree():
    Path("s.csv").write_text("Plot,tree,side,path\nA,1,north,a\nA,1,south,b\nA,,,c\nA,,,d\n")
    assert trees("s.csv") == [("1", "ab"), (None, "c"), (None, "d")]


@pytest.mark.parametrize("inputs", [["DCIM"], ["DCIM/100APPLE"], ["."], ["DCIM/100APPLE", "DCIM"]])
def test_a_cameras_folder_is_no_tree(inputs):
    with pytest.raises(DataError, match=r"100APPLE is a camera's folder.*--tree-pattern"):
        trees(*inputs)


def test_a_cameras_photos_can_be_named_or_given_ids():
    assert trees("DCIM/100APPLE/a.jpg", "DCIM/100APPLE/b.jpg") == [(None, "ab")]
    assert trees("DCIM", tree_pattern="^.") == [(name, name) for name in "abcd"]

"""What the user says about data that does not speak for itself."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePath

import attrs

from barkid.data.names import organ_in, organ_named, word_key
from barkid.data.records import ORGANS
from barkid.errors import DataError, suggest

ROLES = ("path", "species", "tree", "organ", "type", "split", "author", "source", "mask")
LEVELS = ("species", "genus", "tree", "source", "other")


def _by_role(columns: Mapping[str, str]) -> Mapping[str, str]:
    roles = {}
    for word, headings in columns.items():
        role = organ_in(word) or word_key(word)
        if role not in ROLES + ORGANS:
            raise DataError(f"A column cannot be read as {word!r}. {suggest(word, ROLES + ORGANS)}")
        if not word_key(headings.replace(",", "")):
            raise DataError(f"No heading is given for {role}. Write it as {role}='Your heading'.")
        roles[role] = headings
    return roles


def _levels(folders: str) -> str:
    words = [word_key(word) for word in re.split(r"[/\\,]", folders) if word.strip()]
    for word in words or [folders]:
        if word not in LEVELS:
            raise DataError(f"A level of folders cannot be read as {word!r}. {suggest(word, LEVELS)}")
    return "/".join(words)


@attrs.frozen(kw_only=True)
class Layout:
    """How to read data with its own headings, bare photo names, or tree ids in its file names.

    Attributes:
        organ: the organ of the photos for which the data names none.
        columns: a sheet's own heading for `path`, `species`, `tree` and so on, or several, with commas.
            An organ as the key names columns that hold photos of that organ.
        folders: what each level of folders in a data set names, as in "other/species/tree". Folders named for
            an organ or a split do not count. With no `species` level, the folder itself is the species.
        photo_folder: a folder or zip in which a sheet's photos are looked up by name, at any depth.
        tree_pattern: a regular expression whose groups, or whole match, in a file name are the tree's id.
    """

    organ: str | None = attrs.field(default=None, converter=attrs.converters.optional(organ_named))
    columns: Mapping[str, str] = attrs.field(factory=dict, converter=_by_role)
    folders: str | None = attrs.field(default=None, converter=attrs.converters.optional(_levels))
    photo_folder: Path | None = attrs.field(default=None, converter=attrs.converters.optional(Path))
    tree_pattern: str | None = None

    def __attrs_post_init__(self) -> None:
        try:
            re.compile(self.tree_pattern or "")
        except (re.error, OverflowError) as error:
            raise DataError(
                f"The tree pattern '{self.tree_pattern}' is not a regular expression: {error}. "
                r"For names such as 12_oak.jpg, write '^(\d+)_'."
            ) from error

    def tree_in(self, name: str) -> str | None:
        """The id that `tree_pattern` finds in the last part of a path."""
        match = re.search(self.tree_pattern, PurePath(name).name) if self.tree_pattern else None
        return ("/".join(filter(None, match.groups())) or match[0] or None) if match else None

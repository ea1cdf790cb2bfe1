from pathlib import Path
from typing import Any, Self

import attrs

from barkid import Description, Lookup
from barkid_plugins.descriptors._embeddings import Embeddings, read_embeddings


@attrs.frozen(kw_only=True)
class Precomputed(Lookup):
    """Take each photo's vector from an .npz file, such as `barkid extract` writes.

    The file has a table of numbers with a row for each photo, and `paths`, which names those photos. They may have
    moved since, as long as they lie as they did below the folder that they shared. Masks and `size` change nothing.
    It cannot describe a new photo, so it serves `evaluate`, `tune` and `extract`, but no model file.

    Args:
        file: the .npz file.
        array: the name of the table in it.
    """

    saveable = False

    file: Path = attrs.field(converter=Path)
    array: str = "features"

    _embeddings: Any = attrs.field(default=None, eq=False, repr=False)

    @property
    def light(self) -> bool:
        return False

    def pinned(self) -> Self:
        return attrs.evolve(self, embeddings=read_embeddings(self.file, self.array))

    def look_up(self, photo: str) -> Description:
        embeddings: Embeddings = self._embeddings or read_embeddings(self.file, self.array)
        return embeddings.of(photo)

"""A trained model, as users hold it."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import closing
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import IO, Any

import attrs
import numpy as np
from PIL.Image import Image as PilImage

from barkid.contracts.features import Array
from barkid.crews.hiring import hire
from barkid.data.names import organ_named, species_key
from barkid.data.records import Photo
from barkid.errors import ModelError, PhotoError, suggest
from barkid.files import StrPath, replacing
from barkid.modelfile.container import is_container
from barkid.modelfile.layout import read_model, write_model
from barkid.parallel import Pool, Progress
from barkid.pipeline.bench import Bench
from barkid.pipeline.deciding import decide, decide_or_raise
from barkid.pipeline.observing import observe_all
from barkid.pipeline.results import Result
from barkid.pipeline.trained import Provenance, Trained
from barkid.recipes.recipe import Recipe
from barkid.recipes.registry import Registry, default_registry

PhotoInput = StrPath | bytes | IO[bytes] | PilImage | Array | Photo
TreeInput = PhotoInput | list[Any] | tuple[Any, ...]

READY_MODEL = "europe-trees"

_SLIP_OF_THE_FINGER = 0.94
_MOST_TYPED = 20  # a longer list is a flora, in which near names are other species


@attrs.frozen(eq=False, repr=False)
class Model:
    """Made by `barkid.train` or `barkid.load`. It never changes, so threads can share it."""

    trained: Trained

    def __repr__(self) -> str:
        return f"<barkid.Model {self.recipe.name!r} of {len(self.species)} species>"

    @property
    def species(self) -> tuple[str, ...]:
        return self.trained.species

    @property
    def recipe(self) -> Recipe:
        return self.trained.recipe

    @property
    def trained_on(self) -> Provenance:
        return self.trained.provenance

    @property
    def accuracy(self) -> dict[str, float | None]:
        """Top-1 on training trees left out in turn, for each organ and set of organs; None with too few trees."""
        alone = {key: expert.scorer.calibration.accuracy for key, expert in self.trained.experts.items()}
        return alone | {
            "+".join(keys): each.calibration.accuracy for keys, each in self.trained.combinations.items()
        }

    def identify(
        self,
        photos: TreeInput,
        *,
        organs: str | Sequence[str | None] | None = None,
        species: Iterable[str] | None = None,
        top_k: int = 5,
    ) -> Result:
        """Name the species of one photo, or of a list of photos of one tree.

        A photo is a path, bytes, an open binary file, a PIL image or an RGB array. `organs` gives one organ for
        all the photos or one each, and `species` limits the answer to a list. Raises `PhotoError` if no photo
        can be read.
        """
        allowed, bench = self._allowed(species, top_k), Bench(registry=self.recipe.registry)
        outcomes = list(observe_all(self.trained, as_photos(photos, organs), bench))
        return decide_or_raise(self.trained, outcomes, bench, top_k, allowed)

    def identify_many(
        self,
        items: Iterable[TreeInput],
        *,
        organs: str | None = None,
        species: Iterable[str] | None = None,
        top_k: int = 5,
        workers: int | None = None,
        scheduler: str = "threads",
        progress: Progress | None = None,
    ) -> Iterator[Result]:
        """`identify` for each item, as a stream in the same order. What cannot be read gets the status `error`.

        `scheduler` is "threads", "processes", which is quicker on long runs, or the address of a Dask scheduler.
        """
        allowed, pool = self._allowed(species, top_k), Pool.of(workers, progress)
        if isinstance(items, str | bytes | os.PathLike):
            raise PhotoError("identify_many takes an iterable of photos. For one photo, call identify.")

        def stream() -> Iterator[Result]:
            with closing(hire(scheduler, pool)) as crew:
                bench = Bench(pool=pool, crew=crew, registry=self.recipe.registry)
                yield from self._stream(items, organs, allowed, top_k, bench)

        return pool.track("Identifying", stream(), len(items) if isinstance(items, Sized) else None)

    def _stream(
        self,
        items: Iterable[TreeInput],
        organs: str | None,
        allowed: set[str] | None,
        top_k: int,
        bench: Bench,
    ) -> Iterator[Result]:
        sizes: list[int] = []  # of the trees that the workers have been given and that are not yet answered

        def photos() -> Iterator[Photo]:
            for item in items:
                tree = as_photos(item, organs)
                sizes.append(len(tree))
                yield from tree

        outcomes = observe_all(self.trained, photos(), bench)
        for first in outcomes:
            yield decide(self.trained, [first, *islice(outcomes, sizes.pop(0) - 1)], bench, top_k, allowed)

    def _allowed(self, species: Iterable[str] | None, top_k: int) -> set[str] | None:
        if top_k < 1:
            raise ModelError(f"top_k must be at least 1, not {top_k}.")
        if species is None:
            return None
        wanted = species.split(",") if isinstance(species, str) else list(species)
        keys = set(map(species_key, wanted))
        allowed = {name for name in self.species if species_key(name) in keys}
        spellings = {species_key(name): name for name in self.species}
        for name in wanted if len(wanted) <= _MOST_TYPED else ():
            # Dropping a misspelled species would hand its confidence to the others.
            near = get_close_matches(species_key(name), spellings, n=1, cutoff=_SLIP_OF_THE_FINGER)
            if near and near[0] not in keys:
                raise ModelError(f"The model does not know {name!r}. Did you mean {spellings[near[0]]!r}?")
        if not allowed:
            offer = suggest(wanted[0], self.species) if wanted else "The list is empty."
            raise ModelError(f"The model knows none of the listed species. {offer}")
        return allowed

    def save(self, path: StrPath, *, bundle: bool = False) -> None:
        """Write the model file, whole or not at all. `bundle` puts a deep recipe's weights in it."""
        with replacing(path) as file:
            write_model(self.trained, file, bundle=bundle)

    def to_bytes(self, *, bundle: bool = False) -> bytes:
        """What `save` would write."""
        write_model(self.trained, file := io.BytesIO(), bundle=bundle)
        return file.getvalue()


def load(source: StrPath | bytes = READY_MODEL, *, registry: Registry | None = None) -> Model:
    """Open a model file, from its path or its bytes, or by default the ready model. No code in it can run."""
    registry = registry or default_registry()
    if isinstance(source, bytes | bytearray | memoryview):
        return Model(read_model(io.BytesIO(source), "The model", registry))
    path = Path(__file__).with_name(f"{READY_MODEL}.barkid") if source == READY_MODEL else Path(source)
    try:
        with path.open("rb") as file:
            return Model(read_model(file, str(source), registry))
    except OSError as error:
        beside = Path(f"{path}.barkid")
        remedy = f"Did you mean {beside}?" if beside.is_file() else "Name a file that `barkid train` wrote."
        raise ModelError(f"Cannot read the model {source}: {error.strerror or error}. {remedy}") from error


def names_a_model(path: Path) -> bool:
    """Whether a path that could also be of photos is meant as a model."""
    return str(path) == READY_MODEL or path.suffix.lower() == ".barkid" or is_container(path)


def as_photos(tree: TreeInput, organs: str | Sequence[str | None] | None = None) -> list[Photo]:
    """Records for one photo, or for a list of them."""
    given = list(tree) if isinstance(tree, list | tuple) else [tree]
    named = [organs] * len(given) if organs is None or isinstance(organs, str) else list(organs)
    if not given:
        raise PhotoError("The list of photos is empty.")
    if len(named) != len(given):
        raise PhotoError(
            f"There are {len(given)} photos and {len(named)} organs. Give one organ, or one for each."
        )
    photos = [_as_photo(item, f"photo {number}") for number, item in enumerate(given, 1)]
    return [
        attrs.evolve(photo, organ=organ_named(organ)) if organ else photo
        for photo, organ in zip(photos, named, strict=True)
    ]


def _as_photo(item: Any, name: str) -> Photo:
    if isinstance(item, Photo):
        return item
    if isinstance(item, str | os.PathLike):
        return Photo(Path(item), os.fspath(item))
    if isinstance(item, PilImage | np.ndarray):
        return Photo(item, name)
    content = item.read() if hasattr(item, "read") and not isinstance(item, io.TextIOBase) else item
    if not isinstance(content, bytes | bytearray | memoryview):
        raise PhotoError(
            f"{name} is a {type(item).__name__}. "
            "Pass a path, bytes, a file opened with 'rb', a PIL image or an RGB array."
        )
    return Photo(bytes(content), name)

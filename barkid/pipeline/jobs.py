"""Work on photos as a job that any crew can do.

A photo that is sent away is replaced by a stand-in, and the reply speaks of the original again. What the bench
knows of it goes along, and what the worker learns comes back, so no work is repeated for having travelled.
"""

import io
import pickle
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

import attrs

from barkid.crews.crew import UnseenFileError
from barkid.data.records import Photo
from barkid.errors import PhotoError
from barkid.parallel import all_cores
from barkid.photos.loader import read_content
from barkid.photos.sources import Source, ZipMember, stamp
from barkid.pipeline.bench import Bench, Memo
from barkid.pipeline.cache import Cache
from barkid.recipes.parameters import components_in
from barkid.recipes.registry import THIS_PROGRAM, Registry

T = TypeVar("T")
R = TypeVar("R")


@attrs.frozen(eq=False, slots=False)
class PhotoJob(Generic[T, R]):
    """`work(task, bench)` must pickle, and so must tasks and results, in which photos can be anywhere.

    `uses` holds the components that it runs. `recalls` lists the (token, view) that it looks up in the memo.
    """

    work: Callable[[T, Bench], R]
    bench: Bench
    uses: Any = ()
    recalls: Sequence[tuple[Hashable, Hashable]] = ()
    _packed: dict[bool, bytes] = attrs.field(factory=dict, init=False)

    def map(self, tasks: Iterable[T]) -> Iterator[R]:
        return self.bench.crew.map(self, tasks)

    @cached_property
    def light(self) -> bool:
        # A class of the running program may lean on anything else in it, which a copy would not see.
        return all(
            component.light and self.bench.registry.entry(component).package != THIS_PROGRAM
            for component in components_in(self.uses)
        )

    def run(self, task: T) -> R:
        return self.work(task, self.bench)

    def packed(self, far: bool) -> bytes:
        from barkid.recipes.packing import pack

        if far not in self._packed:
            bench = self.bench
            caches = [_settings(bench.cache, far), None if far else _settings(bench.scratch, far)]
            runner = _Runner(self.work, bench.registry, bench.seed, *caches)
            self._packed[far] = pack(runner, bench.registry, far)
        return self._packed[far]

    def message(self, task: T, far: bool, whole: bool = False) -> tuple[bytes, Callable[[bytes], R]] | None:
        bench, photos = self.bench, dict[Photo, int]()
        packed_task = _dumps(task, photos)
        try:
            stand_ins = [_stand_in(photo, whole) for photo in photos]
        except PhotoError:
            return None
        stamps = {str(path): stamp(path) for path in _files(stand_ins)} if far else {}
        if None in stamps.values():
            return None
        keys = [(token, photo, view) for photo in photos for token, view in self.recalls]
        known = _Learned(
            {photo: bench.digests[photo] for photo in photos if photo in bench.digests},
            bench.memo.entries(keys) if bench.memo else None,
            None if bench.seconds is None else {},
        )
        # The stamps come first and apart, as another system's paths do not even unpickle.
        parts = stamps, (stand_ins, packed_task, _dumps(known, photos))
        return b"".join(map(pickle.dumps, parts)), partial(self._read, list(photos))

    def _read(self, photos: Sequence[Photo], reply: bytes) -> R:
        result, learned = _loads(reply, photos)
        learned.tell(self.bench)
        return result


@attrs.frozen
class _Learned:
    """The parts of a bench that grow as photos are worked on."""

    digests: dict[Photo, tuple[str, str | None]]
    memo: dict[Hashable, tuple[Any, int]] | None
    seconds: dict[str, list[float]] | None

    def tell(self, bench: Bench) -> None:
        bench.digests.update(self.digests)
        if bench.memo and self.memo:
            for key, (value, size) in self.memo.items():
                bench.memo.put(key, value, size)
        if bench.seconds is not None and self.seconds:
            for name, seconds in self.seconds.items():
                bench.seconds.setdefault(name, []).extend(seconds)


_CacheSettings = tuple[Path, float, int] | tuple[()]


def _settings(kept: Cache | None, far: bool) -> _CacheSettings | None:
    """Another machine uses its own folder and size."""
    if kept is None:
        return None
    return () if far else (kept.folder.parent.absolute(), kept.max_bytes / 1e9, kept.sharers)


@cache
def _opened_cache(settings: _CacheSettings | None) -> Cache | None:
    """One for all of a worker's jobs, as the first write to each counts the whole folder."""
    if settings is None:
        return None
    return Cache(*settings) if settings else Cache(sharers=all_cores())  # there, each core may have a worker


@attrs.frozen(eq=False, slots=False)
class _Runner:
    """The job as a worker has it."""

    work: Callable[[Any, Bench], Any]
    registry: Registry
    seed: int
    cache: _CacheSettings | None
    scratch: _CacheSettings | None

    @cached_property
    def _bench(self) -> Bench:
        caches = _opened_cache(self.cache), _opened_cache(self.scratch)
        return Bench(registry=self.registry, seed=self.seed, cache=caches[0], scratch=caches[1])

    def __call__(self, message: bytes) -> bytes:
        parts = io.BytesIO(message)
        if any(stamp(Path(path)) != expected for path, expected in pickle.load(parts).items()):
            raise UnseenFileError
        photos, task, packed_known = pickle.load(parts)
        known: _Learned = _loads(packed_known, photos)
        memo = Memo()
        bench = attrs.evolve(
            self._bench,
            digests=WeakKeyDictionary(),
            memo=None if known.memo is None else memo,
            seconds=known.seconds,
        )
        known.tell(bench)
        result = self.work(_loads(task, photos), bench)
        new = {key: entry for key, entry in memo.entries().items() if key not in (known.memo or ())}
        learned = _Learned(dict(bench.digests), new, bench.seconds)
        return _dumps((result, learned), {photo: at for at, photo in enumerate(photos)})


def _stand_in(photo: Photo, whole: bool) -> Photo:
    """What a worker needs to know of a photo."""

    def reachable(source: Source, name: str) -> Source:
        if isinstance(source, Path) and not whole:
            return source.absolute()
        if isinstance(source, ZipMember) and not whole:
            return ZipMember(source.archive.absolute(), source.member)
        return read_content(source, name)

    mask = None if photo.mask is None else reachable(photo.mask, photo.name)
    return Photo(
        reachable(photo.source, photo.name), photo.name, organ=photo.organ, type=photo.type, mask=mask
    )


def _files(photos: Iterable[Photo]) -> set[Path]:
    sources = (source for photo in photos for source in (photo.source, photo.mask))
    return {
        each.archive if isinstance(each, ZipMember) else each
        for each in sources
        if isinstance(each, Path | ZipMember)
    }


class _Pickler(pickle.Pickler):
    numbers: dict[Photo, int]

    def persistent_id(self, value: Any) -> int | None:
        return self.numbers.setdefault(value, len(self.numbers)) if isinstance(value, Photo) else None


class _Unpickler(pickle.Unpickler):
    photos: Sequence[Photo]

    def persistent_load(self, number: int) -> Photo:
        return self.photos[number]


def _dumps(value: Any, numbers: dict[Photo, int]) -> bytes:
    """Each photo is written as its number, and new ones are added to `numbers`."""
    pickler = _Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.numbers = numbers
    pickler.dump(value)
    return file.getvalue()


def _loads(data: bytes, photos: Sequence[Photo]) -> Any:
    unpickler = _Unpickler(io.BytesIO(data))
    unpickler.photos = photos
    return unpickler.load()

"""What one run has to work with: workers, the cache, and the work that it has already done."""

import threading
import time
from collections.abc import Hashable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import attrs
from cachetools import LRUCache

from barkid.contracts.components import Component
from barkid.crews.crew import Crew
from barkid.crews.hiring import hire
from barkid.data.records import Photo
from barkid.errors import BarkidError
from barkid.files import StrPath
from barkid.parallel import Pool, Progress, one_blas_thread
from barkid.pipeline.cache import Allowance, Cache, cache_key
from barkid.recipes.parameters import as_table, components_in
from barkid.recipes.recipe import Branch
from barkid.recipes.registry import Registry, default_registry

MEMO_BYTES = 1_500_000_000


class Memo:
    """Features kept in memory for the other folds and recipes of a run, up to a size."""

    def __init__(self, max_bytes: int = MEMO_BYTES) -> None:
        self._items: LRUCache[Hashable, tuple[Any, int]] = LRUCache(max_bytes, getsizeof=lambda item: item[1])
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            return self._items.get(key, (None, 0))[0]

    def put(self, key: Hashable, value: Any, size: int) -> None:
        with self._lock:
            if size <= self._items.maxsize:
                self._items[key] = value, size

    def entries(self, keys: Iterable[Hashable] | None = None) -> dict[Hashable, tuple[Any, int]]:
        """The value and the size of those of `keys` that it has, or of all."""
        with self._lock:
            return {
                key: self._items[key]
                for key in (list(self._items) if keys is None else keys)
                if key in self._items
            }


@attrs.frozen(eq=False, kw_only=True)
class Bench:
    """`scratch` keeps, for this run, what `cache` does not, so that each descriptor runs once a photo.

    `seconds` gathers how long each segmenter and descriptor took, on the photos where it really ran.
    """

    registry: Registry = attrs.field(factory=default_registry)
    pool: Pool = attrs.field(factory=Pool)
    crew: Crew = attrs.field(default=attrs.Factory(lambda self: Crew(self.pool), takes_self=True))
    seed: int = 0
    cache: Cache | None = None
    scratch: Cache | None = None
    seconds: dict[str, list[float]] | None = None
    memo: Memo | None = None
    pictures: Allowance = attrs.field(factory=Allowance)
    digests: "WeakKeyDictionary[Photo, tuple[str, str | None]]" = attrs.field(factory=WeakKeyDictionary)
    _identities: dict[int, tuple[Component, str]] = attrs.field(factory=dict)

    @classmethod
    @contextmanager
    def open(
        cls,
        *,
        seed: int = 0,
        workers: int | None = None,
        scheduler: str = "processes",
        cache: bool | StrPath = True,
        progress: Progress | None = None,
        **more: Any,
    ) -> Iterator["Bench"]:
        """A bench from the options that the public functions share."""
        if seed < 0 or seed >= 2**31:
            raise BarkidError("The seed must be from 0 to 2147483647.")
        pool = Pool.of(workers, progress)
        kept = None if cache is False else Cache(None if cache is True else cache, sharers=pool.workers)
        with closing(hire(scheduler, pool)) as crew, one_blas_thread():
            yield cls(pool=pool, crew=crew, seed=seed, cache=kept, **more)

    @contextmanager
    def timing(self, key: str, photos: int = 1) -> Iterator[None]:
        start = time.thread_time()
        yield
        if self.seconds is not None:
            self.seconds.setdefault(key, []).append((time.thread_time() - start) / photos)

    def identity(self, component: Component | None) -> str:
        """Covers all that a component's output depends on: its parameters, versions and source."""
        if component is None:
            return ""
        if id(component) not in self._identities:
            code = [(each.version, self.registry.source_digest(each)) for each in components_in(component)]
            # Holding the component keeps its id from being reused.
            self._identities[id(component)] = component, cache_key(as_table(component, self.registry), code)
        return self._identities[id(component)][1]

    def framing_key(self, branch: Branch) -> str:
        return f"{branch.size} {branch.resize} {self.identity(branch.segmenter)}"

    def description_key(self, branch: Branch) -> str:
        return f"{self.framing_key(branch)} {self.identity(branch.descriptor)}"

"""What one run has to work with: workers, caches, and the keys under which work is kept."""

import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec

import attrs

from barkid.contracts.components import Component
from barkid.data.records import Photo
from barkid.errors import BarkidError, ClusterError, suggest
from barkid.recipes.file_parameters import by_content
from barkid.recipes.parameters import as_table, components_in
from barkid.recipes.recipe import Branch
from barkid.recipes.registry import Registry, default_registry
from barkid.runtime.cache import Cache, MemoryCache, cache_key
from barkid.runtime.executors import Executor
from barkid.runtime.options import RunOptions
from barkid.runtime.pool import Pool, keep_freed_memory, one_blas_thread

Digests = tuple[str, str | None]
"""Of a photo's content, and of its mask's."""


@attrs.frozen(eq=False)
class RunContext:
    """By default: one thread, and nothing kept."""

    registry: Registry = attrs.field(factory=default_registry)
    executor: Executor = attrs.field(factory=Executor)
    seed: int = 0
    cache: Cache | None = None
    scratch: Cache | None = None  # on disk for this run: what `cache` does not keep
    described: MemoryCache | None = None  # descriptors' vectors, for other organs and recipes
    learned: MemoryCache | None = None  # what was fitted and what that gave, for other recipes in a fold
    digests: dict[Photo, Digests] = attrs.field(factory=dict)  # of the photos that have been read
    run: str = attrs.field(factory=secrets.token_hex)  # by which workers tell one run from the next
    _identities: dict[int, tuple[Component, str]] = attrs.field(factory=dict)

    @classmethod
    @contextmanager
    def open(cls, registry: Registry, options: RunOptions) -> Iterator[RunContext]:
        import scipy.linalg  # noqa: F401  it brings a BLAS of its own, and only those loaded can be limited

        for name in options.keys() - RunOptions.__optional_keys__:
            raise TypeError(f"There is no option {name!r}. {suggest(name, RunOptions.__optional_keys__)}")
        seed, folder = options.get("seed", 0), options.get("cache", True)
        if seed < 0 or seed >= 2**31:
            raise BarkidError("The seed must be from 0 to 2147483647.")
        pool = Pool.of(options.get("workers"), options.get("progress"))
        cache = None if folder is False else Cache(None if folder is True else folder, sharers=pool.workers)
        executor = get_executor(options.get("scheduler", "processes"), pool, registry)
        with closing(executor), one_blas_thread():
            yield cls(registry, executor, seed, cache)

    @property
    def pool(self) -> Pool:
        return self.executor.pool

    def fitted_once[T](self, key: str, fit: Callable[[], T], size: Callable[[T], int]) -> T:
        """`key` must cover the training rows, so that nothing fitted passes from one fold to another."""
        if self.learned is None:
            return fit()
        if (fitted := self.learned.get(key)) is None:
            self.learned.put(key, fitted := fit(), size(fitted))
        return fitted

    def identity(self, component: Component | None) -> str:
        """Covers all that a component's output depends on: its parameters, versions and source."""
        if component is None:
            return ""
        if id(component) not in self._identities:
            code = [(each.version, self.registry.source_digest(each)) for each in components_in(component)]
            table = by_content(as_table(component, self.registry), component)
            # Holding the component keeps its id from being reused.
            self._identities[id(component)] = component, cache_key(table, code)
        return self._identities[id(component)][1]

    def framing_key(self, branch: Branch) -> str:
        return f"{branch.size} {branch.resize} {branch.upright} {self.identity(branch.segmenter)}"

    def description_key(self, branch: Branch) -> str:
        return f"{self.framing_key(branch)} {self.identity(branch.descriptor)}"


def get_executor(scheduler: str, pool: Pool, registry: Registry) -> Executor:
    keep_freed_memory()
    if scheduler == "threads":
        return Executor(pool)
    if scheduler == "processes":
        from barkid.runtime.processes import ProcessExecutor

        return ProcessExecutor(pool, registry)
    if not (isinstance(scheduler, str) and re.fullmatch(r"(\w+://)?[^/]+:\d{1,5}/?", scheduler)):
        raise ClusterError(
            f"The scheduler is {scheduler!r}. Give threads, processes, or a Dask address such as tcp://host:8786."
        )
    if not find_spec("distributed"):
        raise ClusterError("A cluster needs the extra `dask`: pip install '.[dask]' in barkid's folder")
    from barkid.runtime.cluster import DaskExecutor

    return DaskExecutor(pool, registry, scheduler.rstrip("/"))

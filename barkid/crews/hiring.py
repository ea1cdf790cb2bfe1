"""Choose a crew by the name that users give."""

import re
from importlib.util import find_spec

from barkid.crews.crew import Crew
from barkid.errors import ClusterError
from barkid.parallel import Pool


def hire(scheduler: str, pool: Pool) -> Crew:
    """`scheduler` is "threads", "processes", or the address of a Dask scheduler."""
    if scheduler == "threads":
        return Crew(pool)
    if scheduler == "processes":
        from barkid.crews.processes import Processes

        return Processes(pool)
    if not (isinstance(scheduler, str) and re.fullmatch(r"(\w+://)?[^/]+:\d{1,5}/?", scheduler)):
        raise ClusterError(
            f"The scheduler is {scheduler!r}. Give threads, processes, or a Dask address such as tcp://host:8786."
        )
    if not find_spec("distributed"):
        raise ClusterError("A cluster needs the extra `dask`: pip install 'barkid[dask]'")
    from barkid.crews.cluster import Cluster

    return Cluster(pool, scheduler.rstrip("/"))

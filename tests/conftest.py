import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "barkid",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("barkid")

# As the command line sets them: tests run side by side, and each would otherwise compile every kernel anew.
for setting in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "BARKID_KEEP_COMPILED"):
    os.environ.setdefault(setting, "1")

os.environ["LANGUAGE"] = "en"  # of common names

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """The folder of real photos."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the real photos are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BARKID_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        if "BARKID_NETWORKS" not in os.environ:  # converted once, for all tests and all of xdist's workers
            root = tmp_path_factory.getbasetemp()
            root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
            patch.setenv("BARKID_NETWORKS", str(root / "networks"))
        yield


@pytest.fixture(scope="session")
def weights():
    """`weights("leaf-deep")` fetches what a recipe or model needs (by default the ready model), or skips the test."""
    import barkid

    missing = {}

    def fetch_or_skip(*sources):
        if (key := repr(sources)) not in missing:
            try:
                return barkid.fetch(*sources)
            except barkid.PluginError as error:
                if error.code != "weights_missing":
                    raise
                missing[key] = str(error).splitlines()[0]
        pytest.skip(missing[key])

    return fetch_or_skip


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """A folder of drawn textures as species/tree/photo.jpg: 4 species, 4 trees each, 2 photos a tree. Read only."""
    from barkid.testing import draw_data_set

    return draw_data_set(tmp_path_factory.mktemp("drawn"), species=4, trees=4, photos=2, size=96)

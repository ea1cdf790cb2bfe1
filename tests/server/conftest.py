import socket
import threading
from contextlib import contextmanager

import attrs
import pytest

import barkid
from barkid import read_data

RECIPE = {"size": 96, "features": {"texture": {"descriptor": "lcolbp"}}, "classifier": "ridge"}


@pytest.fixture(scope="session")
def markup():
    """The name of the species that is drawn furrowed."""
    return "<script>alert(1)</script><img src=x onerror=alert(2)>"


@pytest.fixture(scope="session")
def served_model(drawn, markup):
    data = read_data(drawn)
    names = {"Drawn furrowed": markup, "Drawn banded": "Betula pendula"}
    photos = tuple(
        attrs.evolve(photo, organ="bark", species=names.get(photo.species, photo.species))
        for photo in data.photos
    )
    return barkid.train(attrs.evolve(data, photos=photos), RECIPE, thumbnails=True, workers=1)


@pytest.fixture(scope="session")
def serving(served_model):
    """Starts a real server on a free loopback port, and gives its URL."""
    pytest.importorskip("fastapi")
    from barkid.server.app import create_app
    from barkid.server.running import server_for

    @contextmanager
    def start(idle_seconds=20, model=served_model, **options):
        app = create_app(model, workers=2, **options)
        server = server_for(app, idle_seconds)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                thread.join()

    return start


@pytest.fixture(scope="module")
def url(serving):
    with serving(names=["trees.test"]) as address:
        yield address

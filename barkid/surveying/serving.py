"""Serve a survey's review page, to this computer alone."""

import logging
import socket
import threading
import webbrowser
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from barkid.errors import BarkidError
from barkid.files import StrPath
from barkid.model import Model
from barkid.runtime.pool import Progress
from barkid.surveying.reviewing import Review
from barkid.surveying.roll import is_field_log
from barkid.surveying.running import survey

log = logging.getLogger("barkid")

_IDLE_SECONDS = 60


def review(
    path: StrPath,
    model: Model | StrPath | None = None,
    *,
    lang: str | None = None,
    port: int = 0,
    browser: bool = True,
    on_ready: Callable[[str], object] = print,
    progress: Progress | None = None,
) -> None:
    """Serve the page on which a survey's trees are confirmed, corrected, parted and merged, until Ctrl+C.

    `on_ready` is given its address. A phone's field log is first surveyed into a workbook of the same name.
    """
    if not all(map(find_spec, ("fastapi", "uvicorn"))):
        raise BarkidError(
            "The review page needs the extra `serve`: pip install '.[serve]' in barkid's folder"
        )
    from barkid.server.running import run
    from barkid.surveying.app import create_app

    if is_field_log(path := Path(path)):
        done = survey(path, path := path.with_suffix(".xlsx"), model, lang=lang, progress=progress)
        for note in (*done.errors, f"The log's trees are in {path}, where each decision is saved."):
            log.info("%s", note)
    app = create_app(Review(path, model, lang))
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise BarkidError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another --port."
        ) from error
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        on_ready(address := f"http://127.0.0.1:{listener.getsockname()[1]}")
        if browser:  # which may not return until its window is closed
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        run(app, listener, _IDLE_SECONDS)

"""The routes of the review page."""

import io
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from PIL import Image as Pil
from starlette.exceptions import HTTPException

from barkid.data.answer_sheets import file_at
from barkid.errors import BarkidError, OutputError
from barkid.photos.loader import decode, read_content
from barkid.server.files import PAGE, add_files
from barkid.server.guard import Guard
from barkid.server.refusals import json_response, refusal, refuse
from barkid.surveying.columns import Cells, candidates_in, is_tree, photos_in, position_in, text_in, time_in
from barkid.surveying.reviewing import Review
from barkid.surveying.summary import name_in
from barkid.taxa.table import shipped

Text = Annotated[str, Body(embed=True, max_length=200)]
Number = Annotated[int, Body()]

_LARGE, _SMALL = 1400, 240  # long sides, in pixels


def create_app(review: Review) -> FastAPI:
    """Each step answers with the whole survey as it now stands on disk."""
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard, names=(), origins=())
    app.add_exception_handler(OutputError, _not_saved)
    for error in (BarkidError, RequestValidationError, HTTPException):
        app.add_exception_handler(error, refuse)
    lock = threading.Lock()
    listed: set[str] = set()

    def after(step: Callable[..., None], *arguments: Any) -> Response:
        with lock:
            step(*arguments)
            state = _state(review)
            listed.update(name for tree in state["trees"] for name in tree["photos"])
            return json_response(state)

    @app.get("/trees")
    def trees() -> Response:
        return after(review.refresh)

    @app.post("/name")
    def name(version: Text, row: Number, species: Text) -> Response:
        return after(review.name, version, row, species)

    @app.post("/part")
    def part(version: Text, row: Number, photos: Annotated[list[int], Body()]) -> Response:
        return after(review.part, version, row, photos)

    @app.post("/merge")
    def merge(version: Text, row: Number, other: Number) -> Response:
        return after(review.merge, version, row, other)

    @app.post("/undo")
    def undo(version: Text) -> Response:
        return after(review.undo, version)

    @app.get("/names")
    def names() -> Response:
        model, lang = review.namer.model, review.namer.lang
        every = dict.fromkeys(
            [*model.species, *(entry["name"] for entry in (*model.taxa.own, *shipped()))],
        )
        return json_response([[n, model.taxa.common_name(n, lang), model.taxa.names_of(n)] for n in every])

    @app.get("/photo")
    def photo(name: str, small: bool = False) -> Response:
        """Drawn anew, so that any format shows, and no metadata is sent."""
        if name not in listed:
            raise HTTPException(404, "The survey lists no such photo.")
        source = file_at(name, review.sheet.path.parent).source
        picture = decode(read_content(source, name), name, _SMALL if small else _LARGE)
        Pil.fromarray(picture.pixels).save(file := io.BytesIO(), "JPEG", quality=88)
        return Response(file.getvalue(), media_type="image/jpeg")

    add_files(
        app,
        [
            *Path(__file__).with_name("page").iterdir(),
            *(PAGE / n for n in ("page.css", "dom.js", "icon.svg")),
        ],
    )
    return app


async def _not_saved(_request: Request, error: Exception) -> Response:
    return refusal(409, str(error), getattr(error, "code", ""))


def _state(review: Review) -> dict[str, Any]:
    taxa, lang, rows = review.namer.model.taxa, review.namer.lang, review.sheet.rows

    def tree(row: int, cells: Cells) -> dict[str, Any]:
        suggested, time = text_in(cells, "suggested"), time_in(cells)
        candidates = candidates_in(cells) or [(suggested, 0.0)] * bool(suggested)
        return {
            **{key: text_in(cells, key) for key in ("tree", "species", "suggested", "needs_review")},
            "row": row,
            "common_name": taxa.common_name(name_in(cells), lang) if text_in(cells, "species") else None,
            "candidates": [(name, taxa.common_name(name, lang), share) for name, share in candidates],
            "photos": photos_in(cells),
            "time": time and f"{time:%Y-%m-%d %H:%M:%S}",
            "position": position_in(cells),
        }

    return {
        "file": review.sheet.path.name,
        "version": review.version,
        "can_undo": review.can_undo,
        "trees": [tree(row, cells) for row, cells in rows.items() if is_tree(cells) and photos_in(cells)],
    }

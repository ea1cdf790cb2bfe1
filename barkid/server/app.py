"""The routes."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

import attrs
from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.exceptions import HTTPException

from barkid.data.records import Photo
from barkid.errors import DataError, ModelError, PhotoError
from barkid.explanation.explaining import explain
from barkid.explanation.measuring import organ_judged
from barkid.model import Model
from barkid.runtime.context import get_executor
from barkid.runtime.pool import Pool
from barkid.server import schemas
from barkid.server.files import PAGE, add_files
from barkid.server.guard import Guard, origin_of
from barkid.server.refusals import REFUSALS, json_response, refuse
from barkid.server.uploads import Limits, Reception
from barkid.taxa.languages import language

TopK = Annotated[int, Query(ge=1, description="How many candidates to list.")]
Species = Annotated[list[str] | None, Query(description="Choose only among these, such as a local flora.")]
Lang = Annotated[str, Query(description="The language of common names.")]


def create_app(
    model: Model,
    *,
    workers: int | None = None,
    processes: bool = False,
    names: Iterable[str] = (),
    origins: Iterable[str] = (),
    limits: Limits | None = None,
) -> FastAPI:
    """The ASGI application. `names` are host names to answer to, besides `localhost` and IP addresses.

    `origins` are other sites whose pages may call it. With `processes`, a busy server shares its photos with
    worker processes.
    """
    limits, pool = limits or Limits(), Pool.of(workers)
    reception, threads = Reception(limits), ThreadPoolExecutor(pool.workers, thread_name_prefix="barkid")
    executor = get_executor("processes" if processes else "threads", pool, model.recipe.registry)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        with closing(executor):
            yield

    # Few jobs are handed over ahead, so that those whose client has left can still be dropped.
    turn = asyncio.Semaphore(2 * pool.workers)
    app = FastAPI(title="barkid", version=version("barkid"), docs_url=None, redoc_url=None, lifespan=lifespan)
    app.add_middleware(Guard, names=tuple(names), origins=tuple(map(origin_of, origins)))
    for error in (PhotoError, DataError, ModelError, RequestValidationError, HTTPException):
        app.add_exception_handler(error, refuse)

    async def answer(request: Request, work: Callable[[list[Photo]], dict[str, Any]]) -> Response:
        async with reception.photos(request) as photos, turn:
            if await request.is_disconnected():
                raise HTTPException(408, "The client left.")
            return json_response(
                await asyncio.get_running_loop().run_in_executor(threads, _run, work, photos)
            )

    post = partial(
        app.post,
        openapi_extra=schemas.upload(limits.photos),
        responses={
            status: {"model": schemas.Refusal, "description": why} for status, (_, why) in REFUSALS.items()
        },
    )

    @post(
        "/identify", response_model=schemas.Result, operation_id="identify", summary="Name a tree's species"
    )
    async def identify(
        request: Request, top_k: TopK = 5, species: Species = None, lang: Lang = "en"
    ) -> Response:
        lang = language(lang, model.taxa)

        def work(photos: list[Photo]) -> dict[str, Any]:
            outcomes = [outcome for photo in photos for outcome in executor.run(model.try_predict, [photo])]
            return model.aggregate(outcomes, top_k=top_k, species=species, lang=lang).to_dict()

        return await answer(request, work)

    @post(
        "/explain", response_model=schemas.Explanation, operation_id="explain", summary="Name it, and say why"
    )
    async def with_reasons(
        request: Request, top_k: TopK = 5, species: Species = None, lang: Lang = "en"
    ) -> Response:
        work = partial(explain, model, species=species, top_k=top_k, lang=language(lang, model.taxa))
        return await answer(request, lambda photos: work(photos).to_dict(pictures=True))

    @app.get("/model", response_model=schemas.About, operation_id="model", summary="What the model knows")
    async def about(lang: Lang = "en") -> Response:
        lang = language(lang, model.taxa)
        organs = dict.fromkeys(organ_judged(model, key) for key in model.organs)
        return json_response(
            {
                "recipe": model.recipe.name,
                "species": model.species,
                "common_names": {name: model.taxa.common_name(name, lang) for name in model.species},
                "lang": lang,
                "languages": model.taxa.languages,
                "organs": list(filter(None, organs)),
                "limits": attrs.asdict(limits),
            }
        )

    add_files(app, PAGE.iterdir())
    return app


def _run(work: Callable[[list[Photo]], dict[str, Any]], photos: list[Photo]) -> dict[str, Any]:
    try:
        return work(photos)
    except MemoryError:
        raise HTTPException(413, "These photos need more memory than there is. Send smaller ones.") from None

"""How the server says no: with a status, a `detail` for people and a stable `code` for programs."""

import json
from collections.abc import Mapping

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from barkid.errors import BarkidError

REFUSALS = {
    400: ("bad_form", "The form is malformed or cut off, or has too many photos."),
    403: ("other_site", "The Host or Origin is another site's."),
    408: ("upload_stalled", "The upload stalled."),
    413: ("too_large", "The request is too large."),
    415: ("not_a_form", "The body is not a multipart form."),
    422: ("bad_field", "A field is wrong, or no photo can be read."),
    429: ("busy", "The server is busy."),
}


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """In ASCII, as the CLI writes it: a species named after a folder need not be valid text."""
    return Response(json.dumps(content), status, headers, media_type="application/json")


def refusal(status: int, detail: str, code: str = "", headers: Mapping[str, str] | None = None) -> Response:
    general, _ = REFUSALS.get(status, ("no_such_route", ""))
    return json_response({"detail": detail, "code": code or general}, status, headers)


async def refuse(_request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, headers=error.headers)
    if isinstance(error, RequestValidationError):
        return refusal(422, " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors()))
    return refusal(422, str(error), error.code if isinstance(error, BarkidError) else "")

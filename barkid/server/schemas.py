"""The shapes that the OpenAPI description gives for requests and answers, read off barkid's own result types."""

import inspect
import operator
import re
from functools import cache, reduce
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import attrs
from pydantic import BaseModel, ConfigDict, Field, create_model

from barkid.data.records import ORGANS
from barkid.explanation.reasons import Reasons
from barkid.explanation.similar import Similar
from barkid.pipeline import results

_PICTURE = (str, Field(description="A JPEG as a data URL."))
# Where `to_dict` departs from the attributes.
_IN_JSON: dict[type, dict[str, Any]] = {
    Similar: {"jpeg": None, "picture": _PICTURE},
    Reasons: {"picture": _PICTURE},
}


class _Exact(BaseModel):
    model_config = ConfigDict(extra="forbid")


@cache
def _schema(kind: type) -> Any:
    """Of an attrs class. Its docstring's list of attributes describes the fields."""
    summary, _, attributes = inspect.cleandoc(kind.__doc__ or "").partition("Attributes:")
    described = dict(re.findall(r"^    (\w+): (.*(?:\n     .*)*)", attributes, re.MULTILINE))
    hints, departures = get_type_hints(kind), _IN_JSON.get(kind, {})
    fields: dict[str, Any] = {
        name: (_shape(hints[name]), Field(description=" ".join(described.get(name, "").split()) or None))
        for name in attrs.fields_dict(kind)
        if name not in departures
    }
    fields |= {name: field for name, field in departures.items() if field}
    return create_model(kind.__name__, __base__=_Exact, __doc__=summary.strip(), **fields)


def _shape(hint: Any) -> Any:
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (None, Literal):
        return _schema(hint) if isinstance(hint, type) and attrs.has(hint) else hint
    parts = tuple(map(_shape, parts))
    return reduce(operator.or_, parts) if origin in (Union, UnionType) else origin[parts]


Result = _schema(results.Result)
Explanation = create_model(
    "Explanation",
    __base__=Result,
    reasons=(_shape(list[Reasons]), Field(description="One for each photo that could be read.")),
)


class About(_Exact):
    recipe: str
    species: list[str]
    common_names: dict[str, str | None]
    lang: str
    languages: list[str]
    organs: list[str]
    limits: dict[str, float]


class Refusal(_Exact):
    detail: str = Field(description="The reason, for people.")
    code: str = Field(description="The reason, for programs. It stays the same when `detail` is reworded.")


def upload(most: int) -> dict[str, Any]:
    """The body of a request, which FastAPI cannot describe as it does not parse it."""
    photo = {"type": "string", "format": "binary"}
    organ = {"type": "string", "enum": ["auto", *ORGANS]}
    fields = {
        "images": {"type": "array", "items": photo, "maxItems": most, "description": "Photos of one tree."},
        "organs": {"type": "array", "items": organ, "description": "One for all the photos, or one each."},
    }
    schema = {"type": "object", "required": ["images"], "properties": fields}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}

"""The shapes that the OpenAPI description gives for requests and answers. Tests hold the answers to them."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from barkid.data.records import ORGANS


class _Exact(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Candidate(_Exact):
    species: str
    confidence: float


class Genus(_Exact):
    name: str
    confidence: float


class Result(_Exact):
    """The same as a line of `barkid identify --format jsonl`."""

    photos: list[str]
    tree: str | None
    status: Literal["ok", "unknown"]
    reason: str | None = Field(description="Why the status is unknown.")
    candidates: list[Candidate] = Field(description="Best first. They are listed for an unknown photo too.")
    among: int = Field(description="How many species the candidates were chosen from.")
    shortlist: list[str] = Field(description="The true species is among these 9 times in 10.")
    genus: Genus | None = Field(description="Given when the genus is sure and the species is not.")
    organs: list[str | None]
    by_organ: dict[str, list[Candidate]]
    notes: list[str]
    errors: list[str] = Field(description="A message for each photo that could not be used.")


class Region(_Exact):
    box: list[float] = Field(description="Left, top, right and bottom, as shares of the upright photo.")
    support: float = Field(description="How far the first candidate's log-odds fall when this is hidden.")


class Similar(_Exact):
    species: str
    picture: str = Field(description="A JPEG as a data URL.")


class Reasons(_Exact):
    photo: str
    organ: str | None
    looked_at: float
    regions: list[Region]
    where: str
    words: dict[str, str]
    measures: dict[str, float]
    contrast: str | None
    similar: list[Similar]
    note: str | None
    picture: str = Field(description="The photo with its mask and regions marked, as a data URL.")


class Explanation(Result):
    reasons: list[Reasons] = Field(description="One for each photo that could be read.")


class About(_Exact):
    recipe: str
    species: list[str]
    organs: list[str]
    limits: dict[str, float]


class Refusal(_Exact):
    detail: str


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

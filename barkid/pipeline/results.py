"""What identification gives back."""

from typing import Any, Literal

import attrs

Rank = Literal["species", "genus", "family"]


@attrs.frozen
class Candidate:
    species: str
    confidence: float
    common_name: str | None = None
    family: str | None = None


@attrs.frozen
class Verdict:
    rank: Rank
    name: str
    confidence: float
    common_name: str | None = None


@attrs.frozen
class Genus:
    name: str
    confidence: float


@attrs.frozen(kw_only=True)
class Result:
    """The answer for one photo, or for all the photos of one tree.

    Attributes:
        photos: the photos' paths or names.
        tree: the tree's id, where it is known.
        status: `unknown` for a photo of something that the model cannot name, `error` for one that cannot be read.
        reason: why the status is not `ok`, and what to do.
        code: that reason, for programs.
        verdict: the most exact of species, genus and family that is at least 80% likely, allowing for species
            that the model lacks; None for "not sure".
        headline: the answer in a few words, for people.
        would_help: the organ to photograph next, unless the species is sure.
        mixed: whether the photos disagree so strongly that they may be of two trees.
        candidates: the likeliest species, best first; listed for `unknown` too.
        among: how many species the candidates were chosen from. The model can name no other.
        shortlist: species among which the true one is 90% of the time, best first.
        genus: given when the genus is sure and the species is not.
        organs: each photo's organ, as declared or as the model told it.
        by_organ: what each organ says on its own, where there are several.
        notes: anything else to know, such as a mask that came out empty.
        errors: a message for each photo that could not be used. A tree is still answered from the rest.
    """

    photos: tuple[str, ...]
    tree: str | None = None
    status: Literal["ok", "unknown", "error"]
    reason: str | None = None
    code: str | None = None
    verdict: Verdict | None = None
    headline: str = ""
    would_help: str | None = None
    mixed: bool = False
    candidates: tuple[Candidate, ...] = ()
    among: int = 0
    shortlist: tuple[str, ...] = ()
    genus: Genus | None = None
    organs: tuple[str | None, ...] = ()
    by_organ: dict[str, tuple[Candidate, ...]] = attrs.field(factory=dict)
    notes: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Plain dicts, lists and numbers: a line of `barkid identify --format jsonl`."""
        return _plain(attrs.asdict(self))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value

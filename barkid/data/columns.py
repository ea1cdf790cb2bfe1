"""Which of a sheet's columns holds what."""

from collections.abc import Mapping, Sequence

import attrs

from barkid.data.layout import ROLES
from barkid.data.listing import Tell
from barkid.data.names import word_key
from barkid.data.problems import refuse, some
from barkid.data.records import ORGANS
from barkid.errors import suggest

_PHOTO_ROLES = ("path", *ORGANS)
_JOINED_ROLES = ("species", "tree")
_GENUS = ("genus", "gattung", "genre", "género", "genere")
_HEADINGS_SHOWN = 20
_ROLE_OF_LOOKALIKE = {
    **dict.fromkeys(["treeid", "treeno", "treenumber", "trees", "individual", "plantid"], "tree"),
    **dict.fromkeys(["organs", "plantpart"], "organ"),
    **dict.fromkeys(["set", "subset"], "split"),
}


@attrs.frozen
class Columns:
    """Positions: of the photos, each with the organ that its column stands for; of the roles; of the rest."""

    photos: Mapping[int, str | None]
    roles: Mapping[str, Sequence[int]]
    others: Mapping[str, int]


def known_headings(mapped: Mapping[str, str]) -> set[str]:
    """The keys of the headings by which the header is told from a title or a row of data."""
    own = [part for headings in mapped.values() for part in (headings, *headings.split(","))]
    return {*ROLES, *filter(None, map(word_key, own))}


def find_columns(
    sheet: str, headings: Sequence[str], mapped: Mapping[str, str], needs_species: bool, tell: Tell
) -> Columns:
    """The user's own headings come first. Any other role goes to the column of its name, if that is free."""
    positions: dict[str, list[int]] = {}
    for at, heading in enumerate(headings):
        if word_key(heading):
            positions.setdefault(word_key(heading), []).append(at)
    problems: list[str] = []
    roles: dict[str, list[int]] = {role: [] for role in mapped}
    for role, text in mapped.items():
        wanted = [text] if word_key(text) in positions else list(filter(word_key, text.split(",")))
        if len(wanted) > 1 and role not in _PHOTO_ROLES + _JOINED_ROLES:
            problems.append(f"{role} takes one column, not {text!r}.")
        for heading in wanted:
            if word_key(heading) not in positions:
                nearest = suggest(heading, filter(None, headings)) if positions else ""
                problems.append(f"There is no column {heading.strip()!r} for {role}. {nearest}")
            roles[role] += positions.get(word_key(heading), [])
    taken = {at for each in roles.values() for at in each}
    photos_mapped = any(role in mapped for role in _PHOTO_ROLES)
    for role in ROLES:
        free = [at for at in positions.get(role, []) if at not in taken]
        if free and role not in mapped and not (role == "path" and photos_mapped):
            roles[role] = free
    photos = {at: None if role == "path" else role for role in _PHOTO_ROLES for at in roles.pop(role, [])}
    for role, each in roles.items():
        if len({word_key(headings[at]) for at in each}) < len(each):
            problems.append(f"Two columns for {role} have the same heading. Rename one.")
    lacking = {"path": not photos and not photos_mapped, "species": needs_species and "species" not in roles}
    present = some([repr(heading[:40]) for heading in headings if heading], _HEADINGS_SHOWN)
    problems += [
        f"No column is headed {role!r}. Name yours with --column {role}=HEADING. The headings are: {present}."
        for role, lacks in lacking.items()
        if lacks
    ]
    refuse(sheet, problems)
    used = {*photos, *(at for each in roles.values() for at in each)}
    others = {heading: at for at, heading in enumerate(headings) if heading and at not in used}
    genera = [at for heading, at in others.items() if word_key(heading) in _GENUS]
    if genera and "species" in roles:
        roles["genus"] = genera[:1]
    for heading in others:
        like = _ROLE_OF_LOOKALIKE.get("".join(filter(str.isalpha, word_key(heading))))
        if like and like not in roles:
            tell(
                f"{sheet} has no column {like!r}. If {heading!r} is meant, pass --column {like}={heading!r}."
            )
    return Columns(dict(sorted(photos.items())), roles, others)

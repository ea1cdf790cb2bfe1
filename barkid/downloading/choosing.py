"""Which of an export's photos to take, and in what order."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from barkid.downloading.exports import Offer
from barkid.errors import DataError, suggest

LICENCES = ("open", "commercial", "any")

_OPEN = re.compile(
    r"\bcc[\W_]*(0|by)(\b|_)|creativecommons\.org/(licenses|publicdomain)/|^public domain|^creative commons",
    re.IGNORECASE,
)
_RESTRICTED = re.compile(r"(\b|_)n[cd](\b|_)|non?[\W_]*(commercial|deriv)", re.IGNORECASE)


def queues(offers: Iterable[Offer], licences: str) -> tuple[dict[str, list[Offer]], dict[str, int]]:
    """Each species' photos, the most wanted first; and how many were left out, by reason."""
    if licences not in LICENCES:
        raise DataError(f"licences cannot be {licences!r}. {suggest(licences, LICENCES)}")
    left_out: Counter[str] = Counter()
    by_url: dict[str, Offer] = {}
    shared = set()
    for offer in offers:
        if reason := _objection(offer, licences):
            left_out[reason] += 1
        elif by_url.setdefault(offer.url, offer).species != offer.species:
            shared.add(offer.url)
    by_species = defaultdict(list)
    for url, offer in by_url.items():
        if url in shared:
            left_out["given for two species"] += 1
        else:
            by_species[offer.species].append(offer)
    return {species: _spread(by_species[species]) for species in sorted(by_species)}, dict(left_out)


def _objection(offer: Offer, licences: str) -> str | None:
    if not offer.is_living_plant:
        return "not of a living plant"
    if not offer.species:
        return "not named to the species"
    if licences != "any" and not _OPEN.search(offer.licence):
        return "with no open licence (--licences any takes them)"
    if licences == "commercial" and _RESTRICTED.search(offer.licence):
        return "not licensed for commercial or derived use"
    return None


def _spread(offers: list[Offer]) -> list[Offer]:
    """Observers take turns, and each gives one photo of every observation before a second of any."""
    offers = sorted(offers, key=lambda offer: not offer.is_confirmed)
    return _in_turns(_in_turns(offers, "observation"), "observer")


def _in_turns(offers: list[Offer], field: str) -> list[Offer]:
    seen: Counter[str] = Counter()

    def turn(offer: Offer) -> int:
        seen[getattr(offer, field)] += 1
        return seen[getattr(offer, field)]

    return sorted(offers, key=turn)

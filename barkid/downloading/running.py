"""Download an export's photos."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import attrs

from barkid.downloading.addresses import Failure
from barkid.downloading.choosing import queues
from barkid.downloading.client import Absent, Client, HostGivenUp
from barkid.downloading.exports import Offer, read_export
from barkid.downloading.folder import Folder
from barkid.errors import DataError, PhotoError
from barkid.files import StrPath
from barkid.photos.formats import format_of
from barkid.photos.loader import decode
from barkid.runtime.pool import Progress

log = logging.getLogger("barkid")

# iNaturalist's "medium" has the 500 pixels that barkid reduces a photo to.
_INATURALIST_SIZE = re.compile(r"(/photos/\d+/)(?:square|thumb|small|large|original)(?=\.\w+(\?\d*)?$)")
_SIDE_TO_CHECK = 64


@attrs.frozen
class Download:
    """What `download` did.

    Attributes:
        manifest: the data set to train on. It is not written if no photo could be had.
        photos: for each species, how many of the export's photos the folder now has.
        fetched: how many of those are new.
        left_out: how many photos were not wanted, by reason.
        failures: why a photo could not be had, by its URL.
    """

    manifest: Path
    photos: Mapping[str, int]
    fetched: int
    left_out: Mapping[str, int]
    failures: Mapping[str, str]


def download(
    export: StrPath,
    folder: StrPath,
    *,
    per_species: int = 100,
    licences: str = "open",
    rate: float = 2.0,
    allow_private: bool = False,
    progress: Progress | None = None,
) -> Download:
    """Fetch the photos of an iNaturalist CSV export or a Darwin Core archive, and write their manifest.

    A rerun fetches only what is missing. Where a photo fails, the next of its species is tried.

    Args:
        per_species: the most photos of one species, spread over its observers.
        licences: `open` for Creative Commons and the public domain, `commercial` for those of them that
            allow commercial and derived use, or `any`.
        rate: the most requests a second to one host.
        allow_private: also fetch from this computer and its local network.
    """
    if per_species < 1 or not rate >= 0.001:
        raise DataError(f"per_species and rate must be above 0, not {per_species} and {rate}.")
    wanted, left_out = queues(read_export(Path(export), log.info), licences)
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())
    if not wanted:
        raise DataError(f"{export} has no photo to fetch{f'. It has {reasons}' if reasons else ''}.")
    if reasons:
        log.info("%s", f"Left out these photos: {reasons}.")
    run = _Run(Folder(Path(folder), log.info), Client(rate, allow_private, log.info))
    shares = {species: min(per_species, len(offers)) for species, offers in wanted.items()}
    photos, done, total = dict.fromkeys(wanted, 0), 0, sum(shares.values())
    try:
        for species, offers in wanted.items():
            for offer in sorted(offers, key=lambda offer: not run.folder.has(offer)):
                if photos[species] == shares[species]:
                    break
                photos[species] += run.take(offer)
                if progress and done + photos[species] < total:
                    progress("Downloading", done + photos[species], total)
            done += shares[species]
    finally:
        run.folder.write_manifest()
    if progress:
        progress("Downloading", total, total)
    return Download(run.folder.manifest, photos, run.fetched, left_out, run.failures)


@attrs.define
class _Run:
    folder: Folder
    client: Client
    fetched: int = 0
    failures: dict[str, str] = attrs.field(factory=dict)

    def take(self, offer: Offer) -> bool:
        """Whether the photo is in the folder afterwards."""
        if self.folder.was_removed(offer):
            return False
        if not self.folder.has(offer):
            try:
                content = self._content(offer.url)
                decode(content, "the reply", _SIDE_TO_CHECK)
            except (Failure, PhotoError) as error:
                self.failures[offer.url] = str(error).partition(". ")[0].rstrip(".")
                what = "more photos" if isinstance(error, HostGivenUp) else repr(offer.url[:300])
                log.warning("%s", f"Cannot fetch {what}: {self.failures[offer.url]}.")
                return False
            self.folder.save(offer, content, "." + format_of(content).lower().replace("jpeg", "jpg"))
            self.fetched += 1
        self.folder.take(offer)
        return True

    def _content(self, url: str) -> bytes:
        medium = _INATURALIST_SIZE.sub(r"\1medium", url)
        if medium != url:
            with suppress(Absent):  # another site may have such paths too
                return self.client.get(medium)
        return self.client.get(url)

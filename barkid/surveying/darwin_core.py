"""A survey's trees as Darwin Core occurrences, which GBIF and its publishing tool read."""

import logging
import uuid
from collections.abc import Iterable, Iterator

from barkid.data.problems import some
from barkid.data.writing import csv_line
from barkid.pipeline.verdict import RANKS
from barkid.surveying.columns import Cells, is_tree, position_in, text_in, time_in
from barkid.surveying.summary import lineage, name_in
from barkid.surveying.trees import Namer

log = logging.getLogger("barkid")

_TERMS = """occurrenceID basisOfRecord recordNumber eventDate scientificName taxonRank kingdom family genus
    vernacularName decimalLatitude decimalLongitude geodeticDatum individualCount
    identificationVerificationStatus identificationRemarks""".split()  # noqa: SIM905
_NAMESPACE = uuid.UUID("6f1c7d0e-3b52-4a58-9a57-0c1f6f2b8d44")


def occurrence_lines(rows: Iterable[Cells], namer: Namer) -> Iterator[str]:
    """A tree that is not confirmed is named only as far as barkid is sure, and marked as unverified."""
    yield csv_line(_TERMS)
    taxa, lacking = namer.model.taxa, []
    for cells in filter(is_tree, rows):
        tree, time, is_confirmed = text_in(cells, "tree"), time_in(cells), bool(text_in(cells, "species"))
        if not (time and (is_confirmed or text_in(cells, "suggested"))):
            lacking.append(tree)
            continue
        _, genus, family = names = lineage(name_in(cells), namer.model.species, taxa)
        rank, name = next(((r, n) for r, n in zip(RANKS, names, strict=True) if n), ("kingdom", "Plantae"))
        position = position_in(cells)
        identity = uuid.uuid5(_NAMESPACE, ascii((tree, f"{time:%Y-%m-%dT%H:%M:%S}")))
        yield csv_line(
            [
                *(identity.urn, "HumanObservation", tree, time.isoformat()),
                *(name, rank, "Plantae", family, genus, taxa.common_name(name, namer.lang)),
                *((*position, "EPSG:4326") if position else (None, None, None)),
                1,
                "verified" if is_confirmed else "unverified",
                None if is_confirmed else f"barkid's suggestions: {text_in(cells, 'candidates')}",
            ]
        )
    if lacking:
        log.warning("An occurrence needs a time and a name, so these trees are left out: %s.", some(lacking))

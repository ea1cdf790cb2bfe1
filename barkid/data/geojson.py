"""The features of a GeoJSON file, as the rows of a table."""

import json
from typing import Any

from barkid.data.problems import too_large
from barkid.data.records import MAX_CELLS, MAX_COLUMNS
from barkid.errors import DataError


def read_features(name: str, content: bytes, *, for_writing: bool = False) -> dict[str, Any]:
    """The FeatureCollection, in which each feature has properties."""
    try:
        collection = json.loads(content)
        for feature in collection["features"]:
            feature["properties"] = {**(feature.get("properties") or {})}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise DataError(f"{name} is not a GeoJSON FeatureCollection, or is cut short.") from error
    if for_writing and not any(code in str(collection.get("crs") or "CRS84") for code in ("CRS84", "4326")):
        raise DataError(f"{name} is not in WGS 84, as GeoJSON must be. Export it as EPSG:4326.")
    return collection


def feature_rows(name: str, collection: dict[str, Any]) -> list[tuple[object, ...]]:
    """The properties' names come first. A point that was moved on a map gives the latitude and longitude."""
    records = [feature["properties"] | _point(feature) for feature in collection["features"]]
    headings = tuple(dict.fromkeys(key for record in records for key in record))
    if len(headings) > MAX_COLUMNS or len(headings) * len(records) > MAX_CELLS:
        raise too_large(name, f"{MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells")
    return [headings, *(tuple(_cell(each.get(key)) for key in headings) for each in records)]


def _point(feature: dict[str, Any]) -> dict[str, object]:
    match feature.get("geometry"):
        case {"type": "Point", "coordinates": [longitude, latitude, *_]}:
            return {"latitude": latitude, "longitude": longitude}
    return {}


def _cell(value: object) -> object:
    if isinstance(value, list):
        return "; ".join(str(each).replace(";", "%3B") for each in value)
    return json.dumps(value) if isinstance(value, dict) else value

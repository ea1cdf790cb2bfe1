"""An evaluation as one HTML file, which has no script and loads nothing."""

import base64
import io
import platform
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib import metadata
from typing import Any

import attrs
import jinja2
from PIL import Image as Pil

from barkid.data.records import Photo
from barkid.errors import PhotoError
from barkid.evaluation.scores import Evaluation
from barkid.files import StrPath, check_output, replacing
from barkid.photos.loader import decode, read_content
from barkid.recipes.parameters import components_in
from barkid.report import analysis, charts
from barkid.report.analysis import Study

_THUMBNAIL_PIXELS = 320
_THUMBNAIL_QUALITY = 72
_LIBRARIES = (
    *("numpy", "scipy", "scikit-learn", "numba", "opencv-contrib-python-headless", "pillow"),
    *("mahotas", "torch", "transformers"),
)


@attrs.frozen
class _SpeciesRow:
    """`top1` has a share for each recipe, or None where the recipe took no photo of the species."""

    name: str
    trees: int
    photos: int
    top1: Sequence[float | None]


def write_report(evaluation: Evaluation, path: StrPath, *, photos: bool = True, command: str = "") -> None:
    """Write the report to `path`. It has sizes and speeds if `evaluate` was given `costs=True`.

    Args:
        photos: whether to show the confused photos. They are small copies of the pixels, with no metadata.
        command: how the evaluation was run, for the section on reproducing it.
    """
    check_output(path, analysis.photo_files(evaluation))
    studies = analysis.studies_of(evaluation)
    page = _environment().get_template("page.html")
    text = page.render(
        evaluation=evaluation,
        studies=studies,
        ranked=analysis.best_first(studies),
        comparisons=analysis.comparisons(studies, evaluation.seed),
        ranks=analysis.useful_ranks(studies),
        species=_species_rows(studies),
        thumbnail=cache(_thumbnail) if photos else None,
        command=command,
        versions=_versions(studies),
    )
    with replacing(path) as file:
        file.write(text.encode("utf-8", "backslashreplace"))


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("barkid.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"charts": charts, "drawn": _drawn}
    environment.filters |= {
        "levels": analysis.levels,
        "percent": lambda share: "–" if share is None else f"{100 * share:.1f}",
        "points": lambda share: f"{100 * share:+.1f}".replace("-", "−"),
        "number": "{:,}".format,
        "counted": lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
    }
    return environment


def _species_rows(studies: Sequence[Study]) -> list[_SpeciesRow]:
    """Those with the most trees first."""
    tallies = [study.tallies() for study in studies]
    rows = []
    for name in sorted({name for each in tallies for name in each}):
        own = [each.get(name) for each in tallies]
        fullest = max(filter(None, own), key=lambda tally: tally.photos)
        top1 = [tally.top1 if tally else None for tally in own]
        rows.append(_SpeciesRow(name, fullest.trees, fullest.photos, top1))
    return sorted(rows, key=lambda row: -row.trees)


def _drawn(chart: Callable[..., None], subject: Any) -> str:
    return _data_url("image/svg+xml", charts.render(partial(chart, subject), "svg"))


def _thumbnail(photo: Photo) -> str | None:
    """Encoded afresh from the pixels, so that no EXIF, and so no GPS position, comes along."""
    try:
        pixels = decode(read_content(photo.source, photo.name), photo.name, _THUMBNAIL_PIXELS).pixels
    except PhotoError:  # moved since it was scored, which should not cost the whole report
        return None
    Pil.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=_THUMBNAIL_QUALITY)
    return _data_url("image/jpeg", file.getvalue())


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _versions(studies: Sequence[Study]) -> dict[str, str]:
    """Of barkid, of the plugins that were used, and of the installed libraries that can move a figure."""
    recipes = [study.score.recipe for study in studies]
    entries = [recipe.registry.entry(component) for recipe in recipes for component in components_in(recipe)]
    versions = {}
    for package in ("barkid", *(entry.package for entry in entries if not entry.loose), *_LIBRARIES):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    system = f"{platform.system()} {platform.machine()}"
    return versions | {"Python": f"{platform.python_version()} on {system}"}

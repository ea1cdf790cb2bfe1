"""An evaluation as one HTML file, which has no script and loads nothing."""

import platform
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib import metadata
from pathlib import PurePosixPath
from typing import Any

import jinja2

from barkid.data.tables import SHEET_SUFFIXES
from barkid.evaluation.comparing import Difference
from barkid.evaluation.scores import Evaluation
from barkid.evaluation.tables import Table, percent
from barkid.files import StrPath, check_output, replacing
from barkid.recipes.parameters import components_in
from barkid.report import analysis, charts
from barkid.report.analysis import Study
from barkid.report.species import Roster
from barkid.report.tables import Tables
from barkid.report.thumbnails import Thumbnails, data_url
from barkid.taxa.languages import language
from barkid.taxa.lookup import common_key

# Bytes of photos. The text of each card takes from the cards' room, so that 1,000 species stay under 10 MB.
_ROOM_FOR_MISTAKES, _ROOM_FOR_CARDS, _LEAST_ROOM = 2_000_000, 4_000_000, 1_000_000
_TEXT_OF_A_CARD = 2_000
_MANY_SPECIES = 200
_SCREENFUL = 30
_LIBRARIES = (
    *("numpy", "scipy", "scikit-learn", "numba", "opencv-contrib-python-headless", "pillow"),
    *("mahotas", "torch", "transformers"),
)


def write_report(
    evaluation: Evaluation, path: StrPath, *, photos: bool = True, command: str = "", lang: str = "en"
) -> None:
    """Write the report to `path`. It has sizes and speeds if `evaluate` was given `costs=True`, and says what
    more trees would give if it was given `curve=True`.

    Args:
        photos: whether to show the confused photos. They are small copies of the pixels, with no metadata.
        command: how the evaluation was run, for the section on reproducing it.
        lang: the language of common names.
    """
    check_output(path, analysis.photo_files(evaluation))
    studies = analysis.studies_of(evaluation)
    ranked, taxa = analysis.best_first(studies), evaluation.taxa
    lang, roster = language(lang, taxa), Roster.of(ranked[0])

    @cache
    def common_name(species: str) -> str | None:
        common = taxa.common_name(species, lang)
        return common if common and common_key(common) != common_key(species) else None

    tables, many = Tables(evaluation, studies, common_name), len(roster.cards) > _MANY_SPECIES
    room = max(_LEAST_ROOM, _ROOM_FOR_CARDS - _TEXT_OF_A_CARD * len(roster.cards))
    page = _environment().get_template("page.html")
    text = page.render(
        title=", ".join(map(_short, evaluation.data)) or f"{len(evaluation.trees):,} species",
        evaluation=evaluation,
        studies=studies,
        ranked=ranked,
        best=ranked[0],
        closest=_closest(evaluation, ranked),
        tables=tables,
        by_name=(by_name := tables.species()),
        initials=_initials(by_name),
        roster=roster,
        listed=5 if many else 10,
        anchors={name: f"species-{number}" for number, name in enumerate(sorted(roster.cards), 1)},
        common_name=common_name,
        lang=lang,
        photos=Thumbnails(280, _ROOM_FOR_MISTAKES) if photos else None,
        card_photos=Thumbnails(80 if many else 144, room) if photos else None,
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
        "percent": lambda share: percent(share).text,
        "number": "{:,}".format,
        "counted": lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
        "csv_url": lambda table: data_url("text/csv", table.to_csv().encode("utf-8-sig", "backslashreplace")),
    }
    return environment


def _short(dataset: str) -> str:
    """A folder's name. A sheet is often just `manifest.csv`, so it keeps its folder."""
    path = PurePosixPath(dataset)
    return "/".join(path.parts[-2:]) if path.suffix.casefold() in SHEET_SUFFIXES else path.name or dataset


def _closest(evaluation: Evaluation, ranked: Sequence[Study]) -> Difference | None:
    """The best's lead over the next."""
    pair = tuple(study.label for study in ranked[:2])
    for each in evaluation.comparisons:
        if each.difference and pair in (each.recipes, each.recipes[::-1]):
            return each.difference if each.recipes == pair else -each.difference
    return None


def _initials(by_name: Table) -> dict[str, str]:
    """An id for the first species of each letter, where there are too many to look through."""
    first: dict[str, str] = {}
    for row in by_name.cells()[1:] if len(by_name.rows) > _SCREENFUL else ():
        first.setdefault(row[0].text[:1].casefold(), row[0].text)
    return {name: f"initial-{number}" for number, name in enumerate(first.values(), 1)}


def _drawn(chart: Callable[..., None], subject: Any) -> list[str]:
    """For a light page and for a dark one."""
    light = charts.render(partial(chart, subject), "svg")
    return [data_url("image/svg+xml", svg) for svg in (light, charts.darkened(light))]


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

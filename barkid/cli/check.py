from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from barkid.cli._options import (
    PATH,
    data_options,
    format_option,
    lang_option,
    running_options,
    scheduler_option,
)
from barkid.cli._output import note, print_json, print_table, printable
from barkid.data.result_sheet import share

if TYPE_CHECKING:
    from barkid import Layout
    from barkid.checking import Duplicates, Findings
    from barkid.runtime.pool import Progress

_MOST_LISTED = 20


@click.command()
@click.argument("data", nargs=-1, required=True, type=PATH)
@click.option("-m", "--model", metavar="MODEL", help="Also list the labels that this model doubts.")
@format_option("table", "json")
@lang_option
@data_options
@click.option("--cache/--no-cache", default=True, help="Keep what was read on disk, in BARKID_CACHE.")
@scheduler_option
@running_options
def check(
    data: tuple[Path, ...],
    model: str | None,
    format_: str,
    lang: str | None,
    layout: Layout,
    cache: bool,
    scheduler: str,
    workers: int | None,
    progress: Progress | None,
) -> None:
    """Count a data set's photos and trees, and find what is amiss.

    Lists unreadable files, duplicates, trees on both sides of a split, and near-identical species names.
    Exits with 1 if some photos cannot be read.
    """
    from barkid import checking, load, read_data
    from barkid.model import names_a_model
    from barkid.taxa.languages import language
    from barkid.taxa.lookup import Taxa

    loaded = load(model) if model else None
    taxa = loaded.taxa if loaded else Taxa()
    lang = language(lang, taxa)
    if stray := next(filter(names_a_model, data), None):
        raise click.UsageError(f"{stray} is a model. Did you mean -m {stray}?")
    findings = checking.check(
        read_data(data, layout, names=taxa),
        loaded,
        workers=workers,
        scheduler=scheduler,
        cache=cache,
        progress=progress,
    )
    for sentence in findings.notes:
        note(sentence)
    if format_ == "json":
        print_json(findings.to_dict())
    else:
        _print_findings(findings, lambda species: taxa.shown(species, lang))
        if model:
            _print_doubts(findings)
    if findings.unreadable:
        click.get_current_context().exit(1)


def _print_findings(findings: Findings, shown: Callable[[str], str]) -> None:
    tests = sum(count.test_photos for count in findings.species)
    columns = 5 if tests else 4
    rows = [[shown(c.species), c.photos, c.trees, c.groups, c.test_photos] for c in findings.species]
    print_table(["species", "photos", "trees", "groups", "test"][:columns], [row[:columns] for row in rows])
    click.echo(f"\n{findings.photos} photos of {len(findings.species)} species.\n")
    _list("Unreadable files", [f"{each.photo}: {each.reason}" for each in findings.unreadable], every=True)
    duplicates = sorted(findings.duplicates, key=lambda each: not each.on_both_sides)
    _list("Exact duplicates", [_copies(each) for each in duplicates if each.exact])
    _list("Near duplicates", [_copies(each) for each in duplicates if not each.exact])
    _list("One photo under two species", [_copies(each) for each in duplicates if each.under_two_species])
    _list("Near-identical species names", [" and ".join(map(repr, pair)) for pair in findings.similar_names])
    if tests:
        trees = [
            f"{each.species}, tree {each.tree}: {each.train_photos} train, {each.test_photos} test"
            for each in findings.trees_on_both_sides
        ]
        _list("Trees on both sides of the split", trees)
        if trees:
            click.echo(
                f"{findings.test_photos_sharing_a_tree} of {tests} test photos share a tree with training."
            )
        _list("Test photos tied to training by a duplicate or a burst", findings.test_photos_like_training)


def _print_doubts(findings: Findings) -> None:
    lines = [
        f"{each.photo}: labelled {each.species} ({share(each.confidence)}), but more like {each.suggested} "
        f"({share(each.suggested_confidence)}). {each.reason or ''}".rstrip()
        for each in findings.doubted
    ]
    _list("Species that the model cannot judge", findings.not_in_model)
    _list("Doubted labels, most doubtful first", lines)


def _copies(duplicates: Duplicates) -> str:
    names: Sequence[str] = duplicates.photos
    if duplicates.under_two_species:
        names = [f"{name} ({species})" for name, species in zip(names, duplicates.species, strict=True)]
    return " = ".join(names) + ", on both sides of the split" * duplicates.on_both_sides


def _list(title: str, lines: Sequence[str], *, every: bool = False) -> None:
    click.echo(f"{title}: {len(lines) or 'none'}")
    shown = lines if every else lines[:_MOST_LISTED]
    for line in shown:
        click.echo(f"  {printable(line)}")
    if len(shown) < len(lines):
        click.echo(f"  … and {len(lines) - len(shown)} more; --format json lists all.")

"""Options that several commands share. Each decorator hands its command one ready argument."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from barkid.cli._output import note, progress_bars, showing_notes
from barkid.errors import RecipeError
from barkid.outputs import Kind, Output

if TYPE_CHECKING:
    from barkid import Model, Photo

Command = Callable[..., Any]
PATH = click.Path(path_type=Path, readable=False)


def _with(options: Iterable[Callable[[Command], Command]], command: Command) -> Command:
    return functools.reduce(lambda decorated, option: option(decorated), reversed(list(options)), command)


def _load_plugins(context: click.Context, _option: click.Parameter, files: tuple[Path, ...]) -> None:
    context.meta["barkid.plugins"] = files
    for file in () if context.resilient_parsing else files:
        from barkid.recipes.loose import register_file

        register_file(file)


plugin_option = click.option(
    "--plugin",
    multiple=True,
    type=PATH,
    metavar="FILE.py",
    expose_value=False,
    callback=_load_plugins,
    help="Use the components of a Python file, with no packaging.",
)

force_option = click.option(
    "--force",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _option, force: context.meta.update({"barkid.force": force}),
    help="Replace a file that was edited, or that barkid did not write.",
)

lang_option = click.option(
    "--lang", metavar="CODE", help="The language of common names: en, fr, de or es.  [default: your locale's]"
)

set_option = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change the recipe, as in classifier.use=knn.",
)

set_each_option = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="[RECIPE:]KEY=VALUE",
    help="Change every recipe, as in size=300, or one, as in lcolbp:size=300.",
)


def complete_recipes(_context: click.Context, _option: click.Parameter, start: str) -> list[str]:
    from barkid.recipes.registry import default_registry

    files = (str(file) for file in Path().glob("*.toml"))
    return [name for name in (*default_registry().recipes, *files) if name.startswith(start)]


def recipe_option(name: str = "recipe", **more: Any) -> Callable[[Command], Command]:
    more.setdefault("help", "A recipe's name or TOML file. By default the organs in the data choose.")
    return click.option("-r", "--recipe", name, metavar="RECIPE", shell_complete=complete_recipes, **more)


scheduler_option = click.option(
    "--scheduler",
    default="processes",
    metavar="ADDRESS",
    help="A Dask scheduler, as in tcp://host:8786; or `threads`, to start no worker process.",
)


top_k_option = click.option(
    "-k", "--top-k", type=click.IntRange(min=1), default=5, show_default=True, help="Species to list."
)
species_option = click.option(
    "--species",
    multiple=True,
    metavar="NAMES|FILE",
    help="Answer among these only: Latin or common names with commas, or a file with one a line.",
)


def listed_species(given: Sequence[str], model: Model) -> list[str] | None:
    """The model's species that `species_option` allows, or None for all."""
    from barkid.data.problems import some
    from barkid.data.species_lists import read_species_list
    from barkid.data.tables import SHEET_SUFFIXES
    from barkid.taxa.restricting import restrict

    if not given:
        return None
    names = []
    for item in given:
        is_file = Path(item).suffix.lower() in SHEET_SUFFIXES or os.path.isfile(item)  # noqa: PTH113
        names += read_species_list(Path(item)) if is_file else [item]
    allowed, absent = restrict(names, model.species, model.taxa)
    if absent:
        note(f"The model does not know {len(absent)} of the listed species: {some(absent)}.")
    return sorted(allowed)


def format_option(*formats: str) -> Callable[[Command], Command]:
    return click.option(
        "--format", "format_", type=click.Choice(formats), default=formats[0], show_default=True
    )


def layout_options(command: Command) -> Command:
    """Passes `layout`, a `barkid.Layout`."""

    @functools.wraps(command)
    def wrapped(
        *, columns: tuple[str, ...], photo_folder: Path | None, tree_pattern: str | None, **rest: Any
    ) -> Any:
        from barkid.data.names import organ_named
        from barkid.data.reading import Layout

        mapped: dict[str, str] = {}
        for assignment in columns:
            field, equals, heading = (part.strip() for part in assignment.partition("="))
            if not equals:
                raise click.BadParameter(
                    "expected FIELD=HEADING, as in species='Latin name'.", param_hint="--column"
                )
            mapped[field] = f"{mapped[field]},{heading}" if field in mapped else heading
        organ = rest.pop("organ", None)
        layout = Layout(
            organ=organ and organ_named(organ),
            columns=mapped,
            folders=rest.pop("folders", None),
            photo_folder=photo_folder,
            tree_pattern=tree_pattern,
        )
        return command(layout=layout, **rest)

    options = [
        click.option(
            "--column", "columns", multiple=True, metavar="FIELD=HEADING", help="Map a sheet's own heading."
        ),
        click.option(
            "--photos", "photo_folder", type=PATH, metavar="FOLDER", help="Where a sheet's photos are."
        ),
        click.option("--tree-pattern", metavar="REGEX", help="Take tree ids from file names."),
    ]
    return _with(options, wrapped)


def data_options(command: Command) -> Command:
    """`layout_options`, the organ of photos that declare none, and the levels of folders."""
    options = [
        click.option("--organ", help="The organ of photos whose data names none."),
        click.option(
            "--folders", metavar="LEVELS", help="What each level of folders names, as in other/species/tree."
        ),
    ]
    return _with(options, layout_options(command))


def running_options(command: Command) -> Command:
    """Shows notes and progress, and passes `workers` and `progress`."""

    @functools.wraps(command)
    def wrapped(*, quiet: bool, **rest: Any) -> Any:
        with showing_notes(quiet), progress_bars(quiet) as progress:
            return command(progress=progress, **rest)

    options = [
        click.option(
            "-j",
            "--workers",
            type=click.IntRange(1, 1024),
            metavar="N",
            help="Cores to use.  [default: all]",
        ),
        click.option("-q", "--quiet", is_flag=True, help="Show no progress or notes."),
        plugin_option,
    ]
    return _with(options, wrapped)


def work_options(command: Command) -> Command:
    """Passes `work`: the keyword arguments that `train`, `evaluate` and `extract` share."""

    @functools.wraps(command)
    def wrapped(**given: Any) -> Any:
        keys = "seed", "workers", "scheduler", "cache", "progress", "skip_unreadable"
        work = {key: given.pop(key) for key in keys}
        return command(work=work, **given)

    options: list[Callable[[Command], Command]] = [
        click.option(
            "--seed", type=click.IntRange(0, 2**31 - 1), default=0, metavar="N", help="Seeds all randomness."
        ),
        click.option("--cache/--no-cache", default=True, help="Keep features on disk, in BARKID_CACHE."),
        click.option("--skip-unreadable", is_flag=True, help="List photos that cannot be read, and go on."),
        scheduler_option,
        running_options,
    ]
    return _with(options, wrapped)


def protocol_options(command: Command) -> Command:
    """Passes `protocol`, a `barkid.Protocol`."""

    @functools.wraps(command)
    def wrapped(**given: Any) -> Any:
        from barkid.evaluation.splits import Protocol

        chosen = {key: given.pop(key) for key in ("folds", "repeats", "by", "leave_one_out", "ignore_split")}
        return command(protocol=Protocol(**chosen), **given)

    options = [
        click.option(
            "--folds", type=click.IntRange(2, 1000), metavar="K", help="Cross-validate on the train rows."
        ),
        click.option(
            "--repeats", type=click.IntRange(1, 100), default=1, metavar="N", help="Reshuffle the folds."
        ),
        click.option(
            "--by",
            default="tree",
            metavar="COLUMN",
            help="Split by tree (default), dataset, source or another column, or photo (leaky).",
        ),
        click.option(
            "--leave-one-out", is_flag=True, help="A fold for each tree, or for each of what --by names."
        ),
        click.option("--ignore-split", is_flag=True, help="Cross-validate on the test rows too."),
    ]
    return _with(options, wrapped)


def claim(path: Path, kind: Kind, photos: Iterable[Photo] = ()) -> Output:
    """The output of a command that has `force_option`. It is none of the call's inputs, nor of `photos`' files."""
    force = click.get_current_context().meta["barkid.force"]
    return Output(path, kind, chain(_named_files(), _files_of(photos)), force=force)


def _files_of(photos: Iterable[Photo]) -> Iterator[Path]:
    for photo in photos:
        yield from (source for source in (photo.source, photo.mask) if isinstance(source, Path))
        yield from [Path(photo.row.sheet)] if photo.row else []


def _named_files() -> Iterator[Path]:
    """The call's arguments, the files that its options read, and the files of its recipes."""
    from barkid.recipes.file_parameters import files_named_in
    from barkid.recipes.parsing import overrides_of_each
    from barkid.recipes.registry import default_registry
    from barkid.recipes.tables import Resolver

    context = click.get_current_context()

    def given(*keys: str) -> list[Any]:
        values = filter(None, map(context.params.get, keys))
        return [each for value in values for each in (value if isinstance(value, tuple) else [value])]

    yield from context.meta.get("barkid.plugins", ())
    arguments = (each.name or "" for each in context.command.params if isinstance(each, click.Argument))
    files = ("model", "models", "photo_folder", "species", "names", "start", "drop", "only")
    yield from map(Path, given(*arguments, *files))
    recipes = given("recipe", "recipes") or [{}]
    for recipe, overrides in zip(recipes, overrides_of_each(recipes, given("overrides")), strict=True):
        resolver = Resolver(default_registry())
        with suppress(RecipeError):  # which the command reports when it loads the recipe
            table = functools.reduce(resolver.override, overrides, resolver.resolve(recipe))
            yield from files_named_in(table)
        yield from resolver.files

"""Check a recipe in full, before any photo is read."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from barkid.contracts.components import Classifier, Fusion
from barkid.data.records import BACKGROUNDS, ORGANS
from barkid.errors import RecipeError, suggest
from barkid.recipes.catalogue import default
from barkid.recipes.parameters import Builder, join, parameters
from barkid.recipes.recipe import ANY_ORGAN, Branch, Chain, Recipe, Training, Unknown
from barkid.recipes.registry import Registry, default_registry
from barkid.recipes.tables import Resolver, check_depth

RecipeSource = Recipe | str | Path | Mapping[str, Any]

_FRAMING_KEYS = ["size", "resize", "upright", "segmenter"]
_TRAINING_KEYS = [field.name for field in parameters(Training)]
_CHAIN_KEYS = [
    "about",
    "extends",
    "features",
    "fusion",
    "classifier",
    "unknown",
    "subjects",
    *_FRAMING_KEYS,
    *_TRAINING_KEYS,
]
_TREE_KEYS = ["about", "extends", "organs", "fusion", "classifier", "router", "subjects"]
_GROUPS = [*ORGANS, *(f"{organ}-{background}" for organ in ORGANS for background in BACKGROUNDS)]


def load_recipe(
    source: RecipeSource,
    overrides: Iterable[str] = (),
    *,
    name: str | None = None,
    registry: Registry | None = None,
) -> Recipe:
    """A checked recipe, from its name, the path of a TOML file, or a table.

    Each of `overrides` is `KEY=VALUE`, as `--set` takes it. `name` is what results will call the recipe.
    """
    overrides = listed(overrides)
    if isinstance(source, Recipe):
        if not overrides and name is None:
            return source
        name, registry = name or source.name, registry or source.registry
        source = source.table()
    resolver = Resolver(registry := registry or default_registry())
    table = resolver.resolve(source)
    for assignment in overrides:
        table = resolver.override(table, assignment)
    return parse_recipe(table, _name_of(source) if name is None else name, registry)


def listed(given: Any) -> list[Any]:
    """A lone item stands for a list of one, so that a string is not taken letter by letter."""
    return [given] if isinstance(given, str | Mapping) or not isinstance(given, Iterable) else list(given)


def load_recipes(sources: RecipeSource | Sequence[RecipeSource], overrides: Sequence[str]) -> list[Recipe]:
    """`load_recipe` for one recipe, or for each of a list, with `overrides_of_each`."""
    several = listed(sources)
    for target, assignment in map(split_override, overrides) if several else ():
        if target is not None and not any(_is_called(target, *each) for each in enumerate(several, 1)):
            offer = suggest(target, map(_name_of, several))
            raise RecipeError(f"--set {target}:{assignment}: no recipe here is called {target!r}. {offer}")
    return list(map(load_recipe, several, overrides_of_each(several, overrides), strict=True))


def overrides_of_each(sources: Sequence[RecipeSource], overrides: Sequence[str]) -> list[list[str]]:
    """An override that begins with `RECIPE:` is for that one alone, by its name, path or place from 1."""
    aimed = list(map(split_override, overrides))
    return [
        [assignment for target, assignment in aimed if target is None or _is_called(target, *each)]
        for each in enumerate(sources, 1)
    ]


def _is_called(name: str, place: int, source: RecipeSource) -> bool:
    return name in (str(place), _name_of(source), source)


def split_override(override: str) -> tuple[str | None, str]:
    """The recipe that `RECIPE:KEY=VALUE` names, if any, and the rest."""
    colon = override.partition("=")[0].rfind(":")
    return (override[:colon].strip() if colon >= 0 else None), override[colon + 1 :]


def _name_of(source: RecipeSource) -> str:
    if isinstance(source, Recipe):
        return source.name
    return "recipe" if isinstance(source, Mapping) else Path(source).name.removesuffix(".toml")


def parse_recipe(table: Mapping[str, Any], name: str, registry: Registry) -> Recipe:
    """Build a table that refers to no other recipe. One error lists all that is wrong with it."""
    check_depth(table)
    builder = Builder(registry)
    about = table.get("about", "")
    if not isinstance(about, str):
        builder.complain("about", "expected text.")
    if not isinstance(subjects := table.get("subjects", True), bool):
        builder.complain("subjects", "expected true or false.")
    parts = (
        _tree(builder, table) if "organs" in table else {"chains": {ANY_ORGAN: _chain(builder, table, "")}}
    )
    if builder.problems:
        lines = "\n".join(f"  {problem}" for problem in dict.fromkeys(builder.problems))
        raise RecipeError(f"The recipe {name} is wrong:\n{lines}")
    return Recipe(name=name, about=about, subjects=subjects, registry=registry, **parts)


def _present(builder: Builder, value: Any, path: str, keys: list[str] | None = None) -> dict[str, Any]:
    """A table's items, less those that `false` takes away."""
    return {key: item for key, item in builder.table(value, path, keys).items() if item is not False}


def _tree(builder: Builder, value: Any) -> dict[str, Any]:
    table = _present(builder, value, "", _TREE_KEYS)
    organs = _present(builder, table.get("organs", {}), "organs", _GROUPS)
    if not organs:
        builder.complain("organs", 'name a recipe for each organ, as in bark = "bark".')
    chains = {organ: _chain(builder, item, f"organs.{organ}") for organ, item in organs.items()}
    fusion = _fusion(builder, table.get("fusion", default("organ_fusion")), "fusion", list(organs))
    classifier = None
    if fusion and fusion.joins == "features":
        classifier = builder.component(Classifier, table.get("classifier"), "classifier")
    elif fusion and "classifier" in table:
        builder.complain("classifier", "only a fusion of features needs one here. Set classifier = false.")
    router = _chain(builder, table["router"], "router") if "router" in table else None
    return {"chains": chains, "fusion": fusion, "classifier": classifier, "router": router}


def _chain(builder: Builder, value: Any, path: str) -> Chain | None:
    before = len(builder.problems)
    table = _present(builder, value, path, _CHAIN_KEYS)
    framing = {key: table[key] for key in _FRAMING_KEYS if key in table}
    given = _present(builder, table.get("features", {}), join(path, "features"))
    branches = {name: _branch(builder, name, item, framing, path) for name, item in given.items()}
    classified = [name for name, branch in branches.items() if branch is None or branch.classify]
    if not classified:
        builder.complain(join(path, "features"), "add a table such as [features.texture], with a descriptor.")
    fusion = _fusion(builder, table.get("fusion", default("branch_fusion")), join(path, "fusion"), classified)
    if fusion and fusion.joins != "features":
        builder.complain(
            join(path, "fusion"),
            f"this one joins the scores of organs; branches need {default('branch_fusion')!r}.",
        )
    classifier = builder.component(Classifier, table.get("classifier"), join(path, "classifier"))
    training = builder.build(Training, {key: table[key] for key in _TRAINING_KEYS if key in table}, path)
    unknown = builder.build(Unknown, table["unknown"], join(path, "unknown")) if "unknown" in table else None
    for name in unknown.features if unknown else ():
        if name not in branches:
            builder.complain(join(path, "unknown.features"), f"no branch {name!r}. {suggest(name, branches)}")
    if len(builder.problems) > before or not (fusion and classifier and training):
        return None
    features = {name: branch for name, branch in branches.items() if branch}
    return Chain(features=features, fusion=fusion, classifier=classifier, unknown=unknown, training=training)


def _branch(
    builder: Builder, name: str, value: Any, framing: dict[str, Any], chain_path: str
) -> Branch | None:
    path = join(chain_path, f"features.{name}")
    if not re.fullmatch(r"[\w-]{1,64}", str(name)):
        builder.complain(path, "a branch's name takes letters, digits, - and _.")
    own = builder.table(value, path)
    before = len(builder.problems)
    branch = builder.build(Branch, framing | own, path)
    # A mistake in an inherited key lies where that key was written.
    for key in framing.keys() - own.keys():
        builder.problems[before:] = [
            problem.replace(f"{path}.{key}", join(chain_path, key), 1)
            for problem in builder.problems[before:]
        ]
    if branch is None:
        return None
    form = branch.descriptor.gives
    for position, encoder in enumerate(branch.encoders):
        if form not in encoder.takes:
            who = builder.registry.entry(encoder).name
            builder.complain(
                f"{path}.encoders.{position}", f"{who!r} takes a {encoder.takes[0]}, but gets a {form}."
            )
        form = encoder.gives or form
    if form != "vector":
        builder.complain(
            f"{path}.encoders", "the branch ends in a local set. Add an encoder such as 'fisher'."
        )
    return branch


def _fusion(builder: Builder, value: Any, path: str, parts: list[str]) -> Fusion | None:
    fusion = builder.component(Fusion, value, path)
    try:
        if fusion:
            fusion.check_parts(parts)
    except ValueError as error:
        builder.complain(path, error)
    return fusion

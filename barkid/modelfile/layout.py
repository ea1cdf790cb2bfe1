"""Lay a model out as a manifest and named states, and put it together again."""

from collections.abc import Callable, Iterator, Mapping
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import attrs
import cattrs

from barkid.contracts.components import Component
from barkid.contracts.features import State
from barkid.errors import BarkidError, ModelError, PluginError, RecipeError
from barkid.modelfile.container import damaged, read_container, write_container
from barkid.pipeline.branches import FittedBranch
from barkid.pipeline.calibration import CalibratedClassifier, Calibration
from barkid.pipeline.combining import Combination
from barkid.pipeline.featurizer import Featurizer
from barkid.pipeline.organ import OrganModel
from barkid.pipeline.provenance import LearnedPhotos, Provenance
from barkid.pipeline.subjects import Limits, SubjectModel
from barkid.recipes.file_parameters import located, recorded
from barkid.recipes.parameters import components_in, replace_components
from barkid.recipes.parsing import parse_recipe
from barkid.recipes.recipe import ANY_ORGAN, Chain, Recipe
from barkid.recipes.registry import BUILT_IN, THIS_PROGRAM, Registry, blaming
from barkid.taxa.lookup import Taxa

if TYPE_CHECKING:
    from barkid.model import Model

_EXTRAS = "extras/"
_FILES = "files"


@attrs.frozen
class _Needed:
    kind: str
    name: str
    version: int
    package: str


@attrs.frozen
class _OrganEntry:
    species: tuple[str, ...] = attrs.field(validator=attrs.validators.min_len(2))
    lengths: dict[str, int]
    calibration: Calibration
    novel_photos_vote: bool = False
    shortlists_unlearned: bool = True


_IN_FORMAT_1 = {"novel_photos_vote": True, "shortlists_unlearned": False}
"""What its organ models did without saying so. They keep their answers."""


@attrs.frozen
class _CombinationEntry:
    paired: tuple[str, ...]
    calibration: Calibration


@attrs.frozen
class _SubjectsEntry:
    recipe: dict[str, Any]
    model: _OrganEntry
    accepted: tuple[str, ...]
    limits: Limits


@attrs.frozen
class _Manifest:
    name: str
    recipe: dict[str, Any]
    components: tuple[_Needed, ...]
    bundled: tuple[str | None, ...]
    species: tuple[str, ...]
    trained_on: Provenance
    experts: dict[str, _OrganEntry]  # the organ models
    combinations: dict[str, _CombinationEntry]
    router: _OrganEntry | None
    names: tuple[dict[str, str], ...] = ()
    subjects: _SubjectsEntry | None = None


def check_saveable(recipe: Recipe) -> None:
    for component in components_in(recipe):
        if not component.saveable:
            raise ModelError(
                f"A model file cannot hold {recipe.registry.entry(component)}, which is for `evaluate` and `tune` "
                "only. Choose another to train with."
            )


def write_model(model: Model, file: BinaryIO, *, bundle: bool = False) -> None:
    check_saveable(model.recipe)
    registry = model.recipe.registry
    states: dict[str, State] = {}
    bundled: list[str | None] = []

    def export(component: Component) -> Component:
        with blaming(component):
            portable, arrays = component.export(bundle)
        # Components that hand over the very same arrays, such as one backbone's weights, share one copy.
        path = next((path for path, state in states.items() if state is arrays), f"bundled/{len(states)}")
        if arrays:
            states[path] = arrays
        bundled.append(path if arrays else None)
        return portable

    recipe = replace_components(model.recipe, export)
    table, states[_FILES] = recorded(recipe.table(), recipe, bundle)
    components, subjects = list(components_in(recipe)), None
    if model.subjects:
        chain = replace_components(model.subjects.model.featurizer.chain, export)
        entry = _store(model.subjects.model, "subjects", states)
        subjects = _SubjectsEntry(
            chain.table(registry), entry, model.subjects.accepted, model.subjects.limits
        )
        components += components_in(chain)
    entries = [(registry.entry(component), component.version) for component in components]
    for organs, combination in model.combinations.items():
        states[f"combinations/{'+'.join(organs)}/fusion"] = combination.state
        states[f"combinations/{'+'.join(organs)}/classifier"] = (
            combination.joint.state if combination.joint else {}
        )
    states.update({f"{_EXTRAS}{name}": state for name, state in model.extras.items()})
    states["photos"] = attrs.asdict(model.photos) if model.photos else {}
    manifest = _Manifest(
        name=recipe.name,
        recipe=table,
        components=tuple(
            dict.fromkeys(_Needed(e.kind, e.name, version, e.package) for e, version in entries)
        ),
        bundled=tuple(bundled),
        species=model.species,
        trained_on=model.trained_on,
        experts={key: _store(organ, f"experts/{key}", states) for key, organ in model.organs.items()},
        combinations={
            "+".join(organs): _CombinationEntry(combination.paired, combination.calibration)
            for organs, combination in model.combinations.items()
        },
        router=_store(model.router, "router", states) if model.router else None,
        names=tuple(map(dict, model.taxa.own)),
        subjects=subjects,
    )
    write_container(file, attrs.asdict(manifest), states)


def _store(organ: OrganModel, path: str, states: dict[str, State]) -> _OrganEntry:
    featurizer = organ.featurizer
    for name, branch in featurizer.branches.items():
        for position, state in enumerate(branch.states):
            states[f"{path}/features/{name}/{position}"] = state
    states[f"{path}/fusion"] = featurizer.fusion
    states[f"{path}/classifier"] = organ.classifier.state
    states[f"{path}/unknown"] = organ.novelty
    states.update({f"{path}/growth/{name}": state for name, state in organ.growth.items()})
    lengths = {name: branch.length for name, branch in featurizer.branches.items()}
    return _OrganEntry(
        organ.species,
        lengths,
        organ.classifier.calibration,
        organ.novel_photos_vote,
        organ.shortlists_unlearned,
    )


def read_model(
    file: BinaryIO, name: str, registry: Registry, adapt: Callable[[Component], Component] = lambda each: each
) -> dict[str, Any]:
    """The fields of a `Model`. `adapt` may change each component before it looks for its weights."""
    table, states = read_container(file, name)
    try:
        if table["format_version"] == 1:
            table["experts"] = {key: each | _IN_FORMAT_1 for key, each in table["experts"].items()}
        manifest = cattrs.Converter(detailed_validation=False).structure(table, _Manifest)
        for needed in manifest.components:
            _require(needed, name, registry)
        found = located(manifest.recipe, states.get(_FILES, {}), name, (Path(name).parent, Path()))
        bundled = iter(manifest.bundled)
        recipe = _restored(
            replace_components(parse_recipe(found, manifest.name, registry), adapt), bundled, states
        )
        subjects = None
        if entry := manifest.subjects:
            chain = _restored(parse_recipe(entry.recipe, "subjects", registry), bundled, states).chains[
                ANY_ORGAN
            ]
            subjects = SubjectModel(
                _organ_model(chain, entry.model, "subjects", states), entry.accepted, entry.limits
            )
        models = {
            key: _organ_model(chain, manifest.experts[key], f"experts/{key}", states)
            for key, chain in recipe.chains.items()
        }
        joined = {
            organs: _combination(recipe, organs, models, manifest.combinations["+".join(organs)], states)
            for size in range(2, len(models) + 1)
            for organs in combinations(models, size)
        }
        router = (
            _organ_model(recipe.router, manifest.router, "router", states)
            if recipe.router and manifest.router
            else None
        )
        if len(models) > 1 and not (set(models) <= set(router.species) if router else subjects):
            raise ValueError("the router does not match the organs")
        photos = LearnedPhotos(**states["photos"]) if "photos" in states else None
    except RecipeError as error:
        raise ModelError(
            f"{name} is damaged, or was saved with newer components than these. {error}"
        ) from error
    except BarkidError:
        raise
    except Exception as error:
        raise damaged(name, error) from error
    return {
        "recipe": recipe,
        "organs": models,
        "combinations": joined,
        "router": router,
        "trained_on": manifest.trained_on,
        "extras": _under(_EXTRAS, states),
        "taxa": Taxa(manifest.names),
        "subjects": subjects,
        "photos": photos,
    }


def _require(needed: _Needed, name: str, registry: Registry) -> None:
    what = f"{name} needs the {needed.kind} {needed.name!r}"
    if (needed.kind, needed.name) not in registry.entries:
        if needed.package == BUILT_IN:
            remedy = "It comes with a newer barkid: upgrade."
        elif needed.package == THIS_PROGRAM:
            remedy = "Pass its class to barkid.register first."
        elif needed.package.endswith(".py"):
            remedy = f"Pass the file that defines it: --plugin {needed.package}."
        else:
            remedy = f"Install the package {needed.package}."
        raise ModelError(" ".join([f"{what}, which is not installed. {remedy}", *registry.problems]))
    try:
        found = registry.component(needed.kind, needed.name).version
    except PluginError as error:
        raise ModelError(f"{what}. {error}") from error
    if found != needed.version:
        raise ModelError(
            f"{what} at version {needed.version}, and the installed one is at version {found}. "
            f"Install the release of {needed.package} that has it, or train the model anew."
        )


def _restored(recipe: Recipe, paths: Iterator[str | None], states: Mapping[str, State]) -> Recipe:
    check_saveable(recipe)

    def restore(component: Component) -> Component:
        path = next(paths)
        return component.restore(states[path]) if path else component

    return replace_components(recipe, restore).pinned()


def _organ_model(chain: Chain, entry: _OrganEntry, path: str, states: Mapping[str, State]) -> OrganModel:
    branches = {}
    for name, branch in chain.features.items():
        learned = tuple(states.get(f"{path}/features/{name}/{at}", {}) for at in range(len(branch.encoders)))
        branches[name] = FittedBranch(branch, learned, entry.lengths[name])
    featurizer = Featurizer(chain, branches, states.get(f"{path}/fusion", {}))
    classifier = CalibratedClassifier(
        chain.classifier, states.get(f"{path}/classifier", {}), len(entry.species), entry.calibration
    )
    novelty, growth = states.get(f"{path}/unknown", {}), _under(f"{path}/growth/", states)
    return OrganModel(
        featurizer,
        classifier,
        novelty,
        entry.species,
        entry.novel_photos_vote,
        entry.shortlists_unlearned,
        growth,
    )


def _under(prefix: str, states: Mapping[str, State]) -> dict[str, State]:
    return {path.removeprefix(prefix): state for path, state in states.items() if path.startswith(prefix)}


def _combination(
    recipe: Recipe,
    organs: tuple[str, ...],
    models: Mapping[str, OrganModel],
    entry: _CombinationEntry,
    states: Mapping[str, State],
) -> Combination:
    assert recipe.fusion
    path = f"combinations/{'+'.join(organs)}"
    species = tuple(sorted({name for organ in organs for name in models[organ].species}))
    if not set(entry.paired) <= set(species):
        raise ValueError("a paired species is known to no organ")
    joint = None
    if entry.paired and recipe.classifier:
        joint = CalibratedClassifier(
            recipe.classifier, states.get(f"{path}/classifier", {}), len(entry.paired), entry.calibration
        )
    state = states.get(f"{path}/fusion", {})
    return Combination(organs, species, recipe.fusion, state, entry.calibration, joint, entry.paired)

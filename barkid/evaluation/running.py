"""Train and score each recipe on each fold."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Unpack

import attrs

from barkid.data.reading import Data, read_data
from barkid.evaluation.entrants import Entrant, Wanted
from barkid.evaluation.leaks import leak_of
from barkid.evaluation.scores import Evaluation, Score
from barkid.evaluation.splits import Plan, Protocol, make_plan, photos_in_play, surely_learned
from barkid.files import StrPath
from barkid.model import Model, load
from barkid.pipeline.grouped import GroupedPhotos, on_readable
from barkid.recipes.parsing import RecipeSource, listed, load_recipes
from barkid.recipes.recipe import Recipe
from barkid.runtime.cache import Cache, MemoryCache
from barkid.runtime.context import RunContext
from barkid.runtime.options import RunOptions
from barkid.training import refuse_too_many, tell, to_score

_SCRATCH_GIGABYTES = 20


def evaluate(
    data: Data,
    recipes: RecipeSource | Sequence[RecipeSource] = (),
    *,
    models: Sequence[Model | StrPath] = (),
    overrides: Iterable[str] = (),
    protocol: Protocol | None = None,
    calibrate: bool = True,
    costs: bool = False,
    curve: bool = False,
    scratch: StrPath | None = None,
    skip_unreadable: bool = False,
    **options: Unpack[RunOptions],
) -> Evaluation:
    """Score recipes, all on the same folds, and saved models.

    Without `calibrate` it is quicker and reports rankings only. `costs` adds each one's size and speed, and
    `curve` each recipe's learning curve, for which it is also trained on 1, 2, 4, … trees a species.
    In the folder `scratch`, even descriptions too large for the cache are kept, so that none is computed twice.
    """
    overrides, protocol = listed(overrides), protocol or Protocol()
    checked: Sequence[Recipe] = load_recipes(recipes, overrides)
    loaded = [(m.recipe.name, m) if isinstance(m, Model) else (str(m), load(m)) for m in listed(models)]
    dataset = read_data(data)
    photos, notes = photos_in_play(dataset.photos, protocol)
    if checked or not loaded:
        checked, photos = to_score(checked, photos, overrides, options)
    wanted = Wanted(calibration=calibrate, costs=costs, curve=curve, known_only=protocol.across_collections)
    entrants = [Entrant.of(recipe.name, recipe, photos, None, wanted) for recipe in checked]
    for entrant in () if skip_unreadable else entrants:
        learned, share = surely_learned(list(entrant.photos), protocol)
        if learned:
            refuse_too_many(entrant.recipe, learned, share)
    entrants += [Entrant.of(name, model.recipe, photos, model, wanted) for name, model in loaded]
    taken = [photo for photo in photos if any(photo in entrant.photos for entrant in entrants)]

    def run(grouped: GroupedPhotos) -> Evaluation:
        plan = make_plan(grouped, protocol, context.seed)
        leak = leak_of(plan, loaded, grouped, context.digests)
        before = [*dataset.notes, *notes, *grouped.notes, *plan.notes, *leak.notes]
        tell(before)
        results = _run([entrant.afresh() for entrant in entrants], grouped, plan, context)
        tell(after := list(_on_absent_species(results)))
        trees = {(str(photo.species), grouped.groups[row]) for row, photo in enumerate(grouped.photos)}
        description = (
            plan.description if checked or len(plan) == 1 or protocol.across_collections else "all photos"
        )
        return Evaluation(
            results=results,
            protocol=description + " (leaky)" * bool(leak.leaky),
            leaky=leak.leaky,
            shared_with_training=leak.photos,
            seed=context.seed,
            notes=(*before, *after),
            trees=Counter(species for species, _ in sorted(trees)),
            data=tuple(dict.fromkeys(photo.dataset for photo in dataset.photos if photo.dataset)),
        )

    with RunContext.open(entrants[0].recipe.registry, options) as context:
        if scratch:
            context = attrs.evolve(context, scratch=Cache(scratch, _SCRATCH_GIGABYTES, context.pool.workers))
        return on_readable(taken, context, run, skip_unreadable=skip_unreadable)


def _run(
    entrants: Sequence[Entrant], grouped: GroupedPhotos, plan: Plan, context: RunContext
) -> tuple[Score, ...]:
    memory, count = MemoryCache(), len(plan) * len(entrants)
    context = attrs.evolve(context, described=memory, learned=memory if count > 1 else None)
    turns = ((entrant, fold) for fold in plan for entrant in entrants)
    for entrant, fold in context.pool.track("Evaluating", turns, count):
        entrant.run(fold, grouped, context)
    return tuple(entrant.score(context.seed) for entrant in entrants)


def _on_absent_species(results: Sequence[Score]) -> Iterator[str]:
    for score in results:
        if wrong := len({each.photo for each in score.predictions if each.rank is None}):
            yield f"{score.name}: {wrong} scored photos are of species absent from training, and count as wrong."
        if aside := score.not_scored:
            yield (
                f"{score.name}: {len(aside)} photos of {len({photo.species for photo in aside})} species "
                "are not scored, as training had no such photos of their species."
            )

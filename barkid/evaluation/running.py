"""Train and score each recipe on each fold."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Unpack

import attrs

from barkid.data.names import species_key
from barkid.data.reading import Data, read_data
from barkid.data.records import Photo
from barkid.errors import DataError
from barkid.evaluation.clef import score_predictions
from barkid.evaluation.costs import feature_count, measure_cost
from barkid.evaluation.metrics import TOP_K, Prediction, measure
from barkid.evaluation.scores import Cost, Evaluation, Score
from barkid.evaluation.splits import Plan, Protocol, make_plan, photos_in_play
from barkid.files import StrPath
from barkid.model import Model, load
from barkid.pipeline.grouped import GroupedPhotos, read_and_group
from barkid.pipeline.prediction import PhotoPrediction
from barkid.pipeline.routing import default_recipe
from barkid.recipes.parsing import RecipeSource, listed, load_recipe, load_recipes
from barkid.recipes.recipe import Recipe
from barkid.runtime.cache import Cache, MemoryCache
from barkid.runtime.context import RunContext
from barkid.runtime.options import RunOptions
from barkid.training import fit_model, prepare

log = logging.getLogger("barkid")

_PHOTOS_AT_ONCE = 512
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
    scratch: StrPath | None = None,
    skip_unreadable: bool = False,
    **options: Unpack[RunOptions],
) -> Evaluation:
    """Score recipes, all on the same folds, and saved models.

    Without `calibrate` it is quicker and reports rankings only. `costs` adds each one's size and speed.
    In the folder `scratch`, even descriptions too large for the cache are kept, so that none is computed twice.
    """
    overrides, protocol = listed(overrides), protocol or Protocol()
    checked = load_recipes(recipes, overrides)
    loaded = [(m.recipe.name, m) if isinstance(m, Model) else (str(m), load(m)) for m in listed(models)]
    dataset = read_data(data)
    photos, notes = photos_in_play(dataset.photos, protocol)
    if not checked and not loaded:
        checked = [load_recipe(default_recipe(photos), overrides)]
    entrants = [_Entrant.of(recipe.name, recipe, photos, None) for recipe in checked]
    entrants += [_Entrant.of(name, model.recipe, photos, model) for name, model in loaded]
    wanted = [photo for photo in photos if any(photo in entrant.photos for entrant in entrants)]
    with RunContext.open(entrants[0].recipe.registry, options) as context:
        if scratch:
            context = attrs.evolve(context, scratch=Cache(scratch, _SCRATCH_GIGABYTES, context.pool.workers))
        grouped = read_and_group(wanted, context, skip_unreadable=skip_unreadable)
        plan = make_plan(grouped, protocol, context.seed)
        notes = [*dataset.notes, *notes, *grouped.notes, *plan.notes]
        if loaded:
            notes.append(
                "A saved model is scored as it is: its figures hold only if it was not trained on these trees."
            )
        for note in notes:
            log.info("%s", note)
        results = _run(entrants, grouped, plan, context, calibrate, costs)
    for score in results:
        if unseen := len({each.photo for each in score.predictions if each.rank is None}):
            notes.append(
                f"{score.name}: {unseen} scored photos are of species absent from training, and count as wrong."
            )
            log.info("%s", notes[-1])
    trees = {(str(photo.species), grouped.groups[row]) for row, photo in enumerate(grouped.photos)}
    return Evaluation(
        results=results,
        protocol=plan.description if checked or len(plan) == 1 else "all photos",
        leaky=plan.leaky,
        shared_with_training=plan.shared_with_training,
        seed=context.seed,
        notes=tuple(notes),
        trees=Counter(species for species, _ in sorted(trees)),
    )


@attrs.define(eq=False)
class _Entrant:
    """A recipe or a saved model, the photos that it takes, and its answers so far."""

    name: str
    recipe: Recipe
    photos: set[Photo]
    saved: Model | None
    predictions: list[Prediction] = attrs.field(factory=list)
    tree_predictions: list[Prediction] = attrs.field(factory=list)
    features: int = 0
    cost: Cost | None = None

    @classmethod
    def of(cls, name: str, recipe: Recipe, photos: Sequence[Photo], saved: Model | None) -> "_Entrant":
        ready, taken = prepare(recipe, photos)
        return cls(name, ready, set(taken), saved)

    def share_of(self, grouped: GroupedPhotos, rows: Iterable[int]) -> GroupedPhotos:
        return grouped.take([row for row in rows if grouped.photos[row] in self.photos])


def _run(
    entrants: Sequence[_Entrant],
    grouped: GroupedPhotos,
    plan: Plan,
    context: RunContext,
    calibrate: bool,
    costs: bool,
) -> tuple[Score, ...]:
    memory = MemoryCache()
    context = attrs.evolve(
        context, described=memory, learned=memory if len(plan) * len(entrants) > 1 else None
    )
    turns = ((entrant, learn, scored) for learn, scored in plan for entrant in entrants)
    for entrant, learn, scored in context.pool.track("Evaluating", turns, len(plan) * len(entrants)):
        test = entrant.share_of(grouped, scored)
        if not test.photos:
            continue
        if entrant.saved is None and not (training := entrant.share_of(grouped, learn)).photos:
            raise DataError(
                f"No photo is left to train {entrant.name} on. Mark some as train, or pass --ignore-split."
            )
        model = entrant.saved or fit_model(entrant.recipe, training, context, calibrated=calibrate)
        _predict(entrant, model, test, context)
        if not entrant.features:
            entrant.features = feature_count(model, test.photos[0], context)
            entrant.cost = measure_cost(model, test.photos, context) if costs else None
    return tuple(
        _score(entrant, calibrate or entrant.saved is not None, context.seed) for entrant in entrants
    )


def _predict(entrant: _Entrant, model: Model, test: GroupedPhotos, context: RunContext) -> None:
    known = {species_key(name): name for name in model.species}
    predicted: list[PhotoPrediction] = []
    for start in range(0, len(test.photos), _PHOTOS_AT_ONCE):
        predicted += model.predict(test.photos[start : start + _PHOTOS_AT_ONCE], context)

    def answer(rows: Sequence[int]) -> Prediction:
        photo, whole = (
            test.photos[rows[0]],
            model.aggregate([predicted[row] for row in rows], top_k=len(model.species)),
        )
        truth, ranked = (
            known.get(species_key(str(photo.species))),
            [each.species for each in whole.candidates],
        )
        by_organ = {key: candidates[:TOP_K] for key, candidates in whole.by_organ.items()}
        result = attrs.evolve(whole, candidates=whole.candidates[:TOP_K], by_organ=by_organ)
        rank = ranked.index(truth) + 1 if truth in ranked else None
        return Prediction(photo, int(test.groups[rows[0]]), rank, truth in result.shortlist, result)

    trees: dict[tuple[str | None, str], list[int]] = defaultdict(list)
    for row, photo in enumerate(test.photos):
        entrant.predictions.append(answer([row]))
        if photo.tree:
            trees[photo.species, photo.tree].append(row)
    entrant.tree_predictions += map(answer, trees.values())


def _score(entrant: _Entrant, calibrated: bool, seed: int) -> Score:
    if not entrant.predictions:
        raise DataError(f"None of the test photos is of an organ that {entrant.name} takes.")
    by_organ: dict[str, list[Prediction]] = defaultdict(list)
    for prediction in entrant.predictions:
        if prediction.photo.organ:
            by_organ[prediction.photo.organ].append(prediction)
    trees = entrant.tree_predictions
    return Score(
        name=entrant.name,
        recipe=entrant.recipe,
        features=entrant.features,
        per_photo=measure(entrant.predictions, calibrated=calibrated, seed=seed),
        per_organ={
            organ: measure(mine, calibrated=calibrated, seed=seed) for organ, mine in sorted(by_organ.items())
        },
        per_tree=measure(trees, calibrated=calibrated, seed=seed) if trees else None,
        clef=score_predictions(entrant.predictions) if entrant.predictions[0].photo.author else (),
        cost=entrant.cost,
        predictions=tuple(entrant.predictions),
        tree_predictions=tuple(trees),
    )

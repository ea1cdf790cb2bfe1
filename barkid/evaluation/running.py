"""Train and score each recipe on each fold."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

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
from barkid.parallel import Progress, all_cores
from barkid.pipeline.bench import Bench, Memo
from barkid.pipeline.cache import Cache
from barkid.pipeline.collection import Collection, collect
from barkid.pipeline.deciding import decide_and_rank
from barkid.pipeline.observing import Evidence, Failure, observe_all
from barkid.pipeline.routing import default_recipe
from barkid.pipeline.trained import Trained, fit_recipe
from barkid.recipes.parsing import RecipeSource, load_recipe, load_recipes
from barkid.recipes.recipe import Recipe
from barkid.training import prepare

log = logging.getLogger("barkid")

_PHOTOS_AT_ONCE = 16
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
    seed: int = 0,
    workers: int | None = None,
    scheduler: str = "processes",
    cache: bool | StrPath = True,
    progress: Progress | None = None,
    skip_unreadable: bool = False,
) -> Evaluation:
    """Score recipes, all on the same folds, and saved models.

    Without `calibrate` it is quicker and reports rankings only. `costs` adds each one's size and speed.
    In the folder `scratch`, even descriptions too large for the cache are kept, so that none is computed twice.
    """
    overrides, protocol = list(overrides), protocol or Protocol()
    checked = load_recipes(recipes, overrides)
    loaded = [(m.recipe.name, m) if isinstance(m, Model) else (str(m), load(m)) for m in models]
    dataset = read_data(data)
    photos, notes = photos_in_play(dataset.photos, protocol)
    if not checked and not loaded:
        checked = [load_recipe(default_recipe(photos), overrides)]
    entrants = [_Entrant.of(recipe.name, recipe, photos, None) for recipe in checked]
    entrants += [_Entrant.of(name, model.recipe, photos, model.trained) for name, model in loaded]
    wanted = [photo for photo in photos if any(photo in entrant.photos for entrant in entrants)]
    with Bench.open(
        seed=seed,
        workers=workers,
        scheduler=scheduler,
        cache=cache,
        progress=progress,
        registry=entrants[0].recipe.registry,
        scratch=Cache(scratch, _SCRATCH_GIGABYTES, workers or all_cores()) if scratch else None,
        seconds={} if costs else None,
    ) as bench:
        collection = collect(wanted, bench, skip_unreadable=skip_unreadable)
        plan = make_plan(collection, protocol, seed)
        notes = [*dataset.notes, *notes, *collection.notes, *plan.notes]
        if loaded:
            notes.append(
                "A saved model is scored as it is: its figures hold only if it was not trained on these trees."
            )
        for note in notes:
            log.info("%s", note)
        results = _run(entrants, collection, plan, bench, calibrate)
    for score in results:
        if unseen := len({each.photo for each in score.predictions if each.rank is None}):
            notes.append(
                f"{score.name}: {unseen} scored photos are of species absent from training, and count as wrong."
            )
            log.info("%s", notes[-1])
    trees = {(str(photo.species), collection.groups[row]) for row, photo in enumerate(collection.photos)}
    return Evaluation(
        results=results,
        protocol=plan.description if checked or len(plan) == 1 else "all photos",
        leaky=plan.leaky,
        shared_with_training=plan.shared_with_training,
        seed=seed,
        notes=tuple(notes),
        trees=Counter(species for species, _ in sorted(trees)),
    )


@attrs.define(eq=False)
class _Entrant:
    """A recipe or a saved model, the photos that it takes, and its answers so far."""

    name: str
    recipe: Recipe
    photos: set[Photo]
    saved: Trained | None
    predictions: list[Prediction] = attrs.field(factory=list)
    tree_predictions: list[Prediction] = attrs.field(factory=list)
    features: int = 0
    cost: Cost | None = None

    @classmethod
    def of(cls, name: str, recipe: Recipe, photos: Sequence[Photo], saved: Trained | None) -> "_Entrant":
        ready, taken = prepare(recipe, photos)
        return cls(name, ready, set(taken), saved)

    def share_of(self, collection: Collection, rows: Iterable[int]) -> Collection:
        return collection.take([row for row in rows if collection.photos[row] in self.photos])


def _run(
    entrants: Sequence[_Entrant],
    collection: Collection,
    plan: Plan,
    bench: Bench,
    calibrate: bool,
) -> tuple[Score, ...]:
    if len(plan) * len(entrants) > 1:
        bench = attrs.evolve(bench, memo=Memo())
    turns = ((entrant, learn, scored) for learn, scored in plan for entrant in entrants)
    for entrant, learn, scored in bench.pool.track("Evaluating", turns, len(plan) * len(entrants)):
        test = entrant.share_of(collection, scored)
        if not test.photos:
            continue
        if entrant.saved is None and not (training := entrant.share_of(collection, learn)).photos:
            raise DataError(
                f"No photo is left to train {entrant.name} on. Mark some as train, or pass --ignore-split."
            )
        trained = entrant.saved or fit_recipe(entrant.recipe, training, bench, calibrated=calibrate)
        _predict(entrant, trained, test, bench)
        if not entrant.features:
            entrant.features = feature_count(trained, test.photos[0], bench)
            entrant.cost = None if bench.seconds is None else measure_cost(trained, test.photos, bench)
    return tuple(_score(entrant, calibrate or entrant.saved is not None, bench.seed) for entrant in entrants)


def _predict(entrant: _Entrant, trained: Trained, test: Collection, bench: Bench) -> None:
    known = {species_key(name): name for name in trained.species}

    def predict(evidence: Sequence[Evidence], group: int) -> Prediction:
        result, ranked = decide_and_rank(trained, evidence, bench, TOP_K)
        truth = known.get(species_key(str(evidence[0].photo.species)))
        rank = ranked.index(truth) + 1 if truth in ranked else None
        return Prediction(evidence[0].photo, group, rank, truth in result.shortlist, result)

    trees: dict[tuple[str | None, str], list[Evidence]] = defaultdict(list)
    group_of: Mapping[Photo, int] = dict(zip(test.photos, test.groups.tolist(), strict=True))
    outcomes = observe_all(trained, test.photos, bench, _PHOTOS_AT_ONCE)
    for outcome in bench.pool.track("Scoring photos", outcomes, len(test.photos)):
        if isinstance(outcome, Failure):
            raise outcome.error
        entrant.predictions.append(predict([outcome], group_of[outcome.photo]))
        if outcome.photo.tree:
            trees[outcome.photo.species, outcome.photo.tree].append(outcome)
    entrant.tree_predictions += [
        predict(evidence, group_of[evidence[0].photo]) for evidence in trees.values()
    ]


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

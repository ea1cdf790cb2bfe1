"""A trained model, as users hold it."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, SupportsIndex

import attrs

from barkid.contracts.features import State
from barkid.data.records import Photo
from barkid.errors import BarkidError, ModelError, PhotoError
from barkid.files import StrPath, replacing
from barkid.inputs import PhotoInput, TreeInput, as_photos, bytes_of
from barkid.modelfile.container import is_container
from barkid.modelfile.layout import read_model, write_model
from barkid.pipeline.aggregation import Query, aggregate
from barkid.pipeline.combining import Combination
from barkid.pipeline.organ import OrganModel
from barkid.pipeline.photo import LoadedPhoto
from barkid.pipeline.prediction import Failure, PhotoPrediction, Subject, joined_error, predictions
from barkid.pipeline.provenance import LearnedPhotos, Provenance
from barkid.pipeline.results import Result
from barkid.pipeline.routing import chains_for
from barkid.pipeline.subjects import SubjectModel
from barkid.pipeline.wording import Wording
from barkid.ready import ready_file
from barkid.recipes.catalogue import default
from barkid.recipes.recipe import Recipe
from barkid.recipes.registry import Registry, default_registry
from barkid.runtime.context import RunContext
from barkid.runtime.pool import Pool, Progress
from barkid.streaming import predict_trees
from barkid.taxa.languages import language
from barkid.taxa.lookup import Taxa
from barkid.taxa.restricting import allowed_species

Outcome = PhotoPrediction | Failure

READY_MODELS: list[str] = default("ready_models")
READY_MODEL = READY_MODELS[0]


@attrs.frozen(eq=False, repr=False)
class Model:
    """Made by `barkid.train` or `barkid.load`. It never changes, so threads can share it."""

    recipe: Recipe
    organs: Mapping[str, OrganModel]  # by the key of the recipe's chain
    combinations: Mapping[tuple[str, ...], Combination]
    router: OrganModel | None
    trained_on: Provenance
    extras: Mapping[str, State] = attrs.field(factory=dict)  # for explanations; they change no answer
    taxa: Taxa = attrs.field(factory=Taxa)
    subjects: SubjectModel | None = None
    photos: LearnedPhotos | None = None

    def __repr__(self) -> str:
        return f"<barkid.Model {self.recipe.name!r} of {len(self.species)} species>"

    @cached_property
    def species(self) -> tuple[str, ...]:
        return tuple(sorted({name for organ in self.organs.values() for name in organ.species}))

    @property
    def accuracy(self) -> dict[str, float | None]:
        """Top-1 on trees or sources that were left out, for each organ and set of organs; None with too few trees."""
        alone = {key: organ.classifier.calibration.accuracy for key, organ in self.organs.items()}
        return alone | {"+".join(keys): each.calibration.accuracy for keys, each in self.combinations.items()}

    def learned_from(self, digest: str) -> bool | None:
        """Whether a photo with this digest of its content trained the model. None if the file does not say."""
        return None if self.photos is None else digest in self.photos

    def predict(
        self, photos: Sequence[Photo | LoadedPhoto], context: RunContext | None = None
    ) -> list[PhotoPrediction]:
        """What each photo says on its own. With a `context`, they go through its caches and its executor."""
        records = [each.photo if isinstance(each, LoadedPhoto) else each for each in photos]
        if context is None:  # held from stage to stage, so that nothing is decoded or described twice
            photos = [LoadedPhoto.of(photo, self._context) for photo in photos]
        context, found = context or self._context, dict[int, PhotoPrediction]()
        subjects, keys = self.route(photos, context)
        for key, organ in self.organs.items():
            if rows := [row for row, routed in enumerate(keys) if routed == key]:
                features = organ.featurizer.transform([photos[row] for row in rows], context)
                own, shown = [records[row] for row in rows], [subjects[row] for row in rows]
                made = predictions(
                    organ, key, own, shown, features, self.trained_on.organs, bool(self.recipe.classifier)
                )
                found.update(zip(rows, made, strict=True))
        return [found[row] for row in range(len(photos))]

    def route(
        self, photos: Sequence[Photo | LoadedPhoto], context: RunContext
    ) -> tuple[list[Subject], list[str]]:
        """What each photo is of, and the key of its organ model."""
        records = [each.photo if isinstance(each, LoadedPhoto) else each for each in photos]
        subjects = [Subject(photo.organ) for photo in records]
        if self.subjects and photos:
            rows = zip(self.subjects.probabilities(photos, context), records, strict=True)
            organs = () if self.router else self.trained_on.organs
            subjects = [self.subjects.judge(row, photo.organ, organs) for row, photo in rows]
        choices = [
            chains_for(attrs.evolve(photo, organ=subject.organ), self.organs) or list(self.organs)
            for photo, subject in zip(records, subjects, strict=True)
        ]
        if self.router and (unsure := [row for row, keys in enumerate(choices) if len(keys) > 1]):
            features = self.router.featurizer.transform([photos[row] for row in unsure], context)
            for row, scores in zip(unsure, self.router.classifier.scores(features.vectors), strict=True):
                choices[row] = [
                    max(choices[row], key=dict(zip(self.router.species, scores, strict=True)).__getitem__)
                ]
        return subjects, [keys[0] for keys in choices]

    def try_predict(self, photos: Sequence[Photo | LoadedPhoto]) -> Sequence[Outcome]:
        """`predict`, with a `Failure` for each photo that cannot be used."""
        loaded = [LoadedPhoto.of(photo, self._context) for photo in photos]
        # Unless a descriptor likes batches, a photo goes through all stages at once, which can then share a network.
        if len(photos) == 1 or self.recipe.batch_size > 1:
            try:
                return self.predict(loaded)
            except BarkidError as error:
                if len(photos) == 1:
                    return [Failure.of(loaded[0].photo, error)]
        return [outcome for photo in loaded for outcome in self.try_predict([photo])]

    def predict_many(
        self,
        photos: Iterable[PhotoInput],
        *,
        workers: int | None = None,
        scheduler: str = "processes",
        progress: Progress | None = None,
    ) -> Iterator[Outcome]:
        """`try_predict` as a stream in the same order, with the options of `identify_many`."""
        trees = predict_trees(
            self.try_predict, self.recipe, photos, None, scheduler, Pool.of(workers, progress)
        )
        return (outcome for tree in trees for outcome in tree)

    def aggregate(
        self,
        outcomes: Sequence[Outcome],
        *,
        species: Iterable[str] | None = None,
        top_k: int | None = 5,
        lang: str = "en",
    ) -> Result:
        """One tree's answer from those of its photos. If none could be used, one error names them all."""
        if len(failures := [each for each in outcomes if isinstance(each, Failure)]) == len(outcomes):
            raise joined_error(failures) if failures else PhotoError("The list of photos is empty.")
        return aggregate(outcomes, self.organs, self.combinations, self._query(species, top_k, lang))

    def identify(
        self,
        photos: TreeInput,
        *,
        organs: str | Sequence[str | None] | None = None,
        species: Iterable[str] | None = None,
        top_k: int | None = 5,
        lang: str = "en",
    ) -> Result:
        """Name the species of one photo, or of a list of photos of one tree.

        A photo is a path, bytes, an open binary file, a PIL image or an RGB array. `organs` gives one organ for
        all the photos or one each, `species` limits the answer to a list, and `lang` is the language of
        common names. Raises `PhotoError` if no photo can be read.
        """
        return self.aggregate(
            self.try_predict(as_photos(photos, organs)), species=species, top_k=top_k, lang=lang
        )

    def identify_many(
        self,
        items: Iterable[TreeInput],
        *,
        organs: str | None = None,
        species: Iterable[str] | None = None,
        top_k: int | None = 5,
        lang: str = "en",
        workers: int | None = None,
        scheduler: str = "processes",
        progress: Progress | None = None,
    ) -> Iterator[Result]:
        """`identify` for each item, as a stream in the same order. What cannot be read gets the status `error`.

        `scheduler` is "processes", which only a long run starts, "threads", or the address of a Dask scheduler.
        """
        query, pool = self._query(species, top_k, lang), Pool.of(workers, progress)
        trees = predict_trees(self.try_predict, self.recipe, items, organs, scheduler, pool)
        return (aggregate(outcomes, self.organs, self.combinations, query) for outcomes in trees)

    @cached_property
    def _context(self) -> RunContext:
        return RunContext(self.recipe.registry)

    def _query(self, species: Iterable[str] | None, top_k: int | None, lang: str) -> Query:
        top_k = len(self.species) if top_k is None else top_k
        if not isinstance(top_k, SupportsIndex) or top_k < 1:
            raise ModelError(f"top_k must be at least 1, or None for all species, not {top_k!r}.")
        wording = Wording(self.taxa, language(lang, self.taxa))
        return Query(top_k, allowed_species(species, self.species, self.taxa), wording)

    def save(self, path: StrPath, *, bundle: bool = False) -> None:
        """Write the model file, whole or not at all. `bundle` puts a deep recipe's weights in it."""
        with replacing(path) as file:
            write_model(self, file, bundle=bundle)

    def to_bytes(self, *, bundle: bool = False) -> bytes:
        """What `save` would write."""
        write_model(self, file := io.BytesIO(), bundle=bundle)
        return file.getvalue()


def load(source: StrPath | bytes | IO[bytes] = READY_MODEL, *, registry: Registry | None = None) -> Model:
    """Open a model (a path, bytes or a binary file), or by default the ready model. No code in it can run."""
    registry = registry or default_registry()
    if not isinstance(source, str | os.PathLike):
        source = bytes_of(source, ModelError("Give a model's path, its bytes, or a file opened with 'rb'."))
    if isinstance(source, bytes):
        return Model(**read_model(io.BytesIO(source), "The model", registry))
    path = ready_file(str(source)) if source in READY_MODELS else Path(source)
    try:
        with path.open("rb") as file:
            return Model(**read_model(file, str(source), registry))
    except OSError as error:
        beside = Path(f"{path}.barkid")
        others = f"Name a file that `barkid train` wrote, or a ready model: {', '.join(READY_MODELS)}."
        remedy = f"Did you mean {beside}?" if beside.is_file() else others
        raise ModelError(f"Cannot read the model {source}: {error.strerror or error}. {remedy}") from error


def names_a_model(path: Path) -> bool:
    """Whether a path that could also be of photos is meant as a model."""
    return str(path) in READY_MODELS or path.suffix.lower() == ".barkid" or is_container(path)

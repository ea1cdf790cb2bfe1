"""Grow a model: add species and photos to it, or drop species, without the photos that it learned from."""

import hashlib
import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Unpack

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.data.grouping import group_photos
from barkid.data.problems import some
from barkid.data.reading import Data, read_data
from barkid.data.records import ORGANS, Photo
from barkid.errors import DataError, ModelError, PhotoError
from barkid.explanation.renumbering import renumbered_extras
from barkid.files import StrPath
from barkid.model import Model, load
from barkid.photos.likeness import Fingerprint
from barkid.pipeline.combining import fit_combinations
from barkid.pipeline.grouped import unreadable_notes
from barkid.pipeline.growth import AddedRows, added_rows, grow_organ
from barkid.pipeline.photo import LoadedPhoto
from barkid.pipeline.provenance import Growth, LearnedPhotos, short_digests
from barkid.pipeline.routing import borrowed_rows, organ_of
from barkid.recipes.recipe import ANY_ORGAN
from barkid.runtime.context import RunContext
from barkid.runtime.options import RunOptions
from barkid.subjects import lost_species_notes, nothing_to_learn, sorting_notes
from barkid.taxa.labels import match_labels
from barkid.taxa.restricting import restrict
from barkid.taxa.user_names import Names, read_names
from barkid.training import tell, training_photos

log = logging.getLogger("barkid")

_NAMES_SHOWN = 40
_MOST_NOVEL = 0.25


@attrs.frozen(eq=False)
class _Examined:
    """`vectors` has a row for each view, for each organ model that learns from the photo. `key` is its own one."""

    fingerprint: Fingerprint
    organ: str | None
    key: str
    vectors: Mapping[str, Array]
    useless: str | None = None
    is_novel: bool = False


def grow(
    model: Model | StrPath,
    data: Data | None = None,
    *,
    drop: Iterable[str] | None = None,
    only: Iterable[str] | None = None,
    skip_unreadable: bool = False,
    ignore_split: bool = False,
    names: Names = None,
    **options: Unpack[RunOptions],
) -> Model:
    """A new model that also knows the photos of `data`, and has the same features, organs, refusals and names.

    Of the species that `model` has, those in `drop` go, or those not in `only`. Notes go to the logger `barkid`.
    """
    model = model if isinstance(model, Model) else load(model)
    _check_growable(model)
    model = attrs.evolve(model, taxa=model.taxa | read_names(names))
    dropped = _dropped(model, drop, only)
    if data is None and drop is None and only is None:
        raise DataError("Give photos to add, or species to drop or keep.")
    photos = [] if data is None else _labelled_photos(model, data, ignore_split, dropped)
    with RunContext.open(model.recipe.registry, options) as context:
        bare = attrs.evolve(
            model, organs={k: attrs.evolve(organ, growth={}) for k, organ in model.organs.items()}
        )
        found = context.executor.map(
            partial(_examine, bare), (LoadedPhoto(each, context) for each in photos), len(photos)
        )
        outcomes = list(context.pool.track("Describing photos", found, len(photos)))
        tell(
            unreadable_notes(
                [each for each in outcomes if isinstance(each, PhotoError)], len(photos), skip_unreadable
            )
        )
        examined = {
            photo: each for photo, each in zip(photos, outcomes, strict=True) if isinstance(each, _Examined)
        }
        return _grown(model, _new_and_useful(model, examined, dropped), dropped, context.seed)


def _tell_of(note: str, names: Collection[str]) -> None:
    if names:
        tell([note.format(some(sorted(names), _NAMES_SHOWN))])


def _check_growable(model: Model) -> None:
    remedy = "Train it again on all the photos, with a -deep recipe or the classifier lda."
    if model.photos is None:
        raise ModelError(
            f"The model is from an earlier barkid, which kept nothing to grow it by. {remedy}",
            code="cannot_grow",
        )
    if model.recipe.classifier:
        raise ModelError(
            f"The model joins its organs' features, so it cannot be grown. {remedy}", code="cannot_grow"
        )
    for organ in model.organs.values():
        if not organ.growth:
            who = model.recipe.registry.entry(organ.classifier.classifier).name
            raise ModelError(
                f"The model cannot be grown: its classifier {who!r} kept no summary of these features. {remedy}",
                code="cannot_grow",
            )


def _dropped(model: Model, drop: Iterable[str] | None, only: Iterable[str] | None) -> frozenset[str]:
    kept = frozenset(model.species)
    for listed, keep in ((only, True), (drop, False)):
        if listed is not None:
            named, absent = restrict(listed, model.species, model.taxa)
            _tell_of("The model does not know {}.", absent)
            kept = kept & named if keep else kept - named
    return frozenset(model.species) - kept


def _labelled_photos(model: Model, data: Data, ignore_split: bool, dropped: frozenset[str]) -> list[Photo]:
    dataset = read_data(data, names=model.taxa)
    tell(dataset.notes)
    photos = dataset.photos if ignore_split else training_photos(dataset.photos)
    matches = match_labels((str(photo.species) for photo in photos), model.species, model.taxa)
    tell(matches.notes)
    known = set(matches.mapping.values()) - set(matches.added)
    _tell_of("The model already knows {}.", known - dropped)
    _tell_of("Dropped, and learned anew from these photos alone: {}.", known & dropped)
    _tell_of("New to it: {}.", matches.added)
    return [attrs.evolve(photo, species=matches.mapping[str(photo.species)]) for photo in photos]


def _examine(model: Model, photo: LoadedPhoto) -> _Examined | PhotoError:
    """All in one go, so that the photo is decoded once and the network runs once."""
    context = RunContext(photo.context.registry)
    try:
        fingerprint = photo.fingerprint()
        (subject,), (key,) = model.route([photo], context)
        # A user who names an organ of the model's has looked at the photo.
        is_vouched_for = photo.photo.organ in (ORGANS if model.trained_on.organs else _organs(model))
        useless = subject.doubt.code if subject.doubt and not is_vouched_for else None
        told = attrs.evolve(photo.photo, organ=subject.organ)
        learners = [
            other for other in model.organs if other != key and borrowed_rows(model.recipe, other, [told])
        ]
        if model.trained_on.organs and subject.organ not in (None, *model.trained_on.organs):
            key, useless = "", useless or (None if learners else "organ_lacked")
        vectors, is_novel = {}, False
        for each in () if useless else filter(None, (key, *learners)):
            views = [None, *dict.fromkeys(model.recipe.chains[each].training.augment)]
            features = model.organs[each].featurizer.transform([photo] * len(views), context, views)
            vectors[each], useless = features.vectors, "blank" if features.blank[0] else None
            if each == key and model.organs[key].novelty:
                is_novel = bool(model.organs[key].predict(features)[2][0])
    except PhotoError as error:
        return error.with_traceback(None)
    return _Examined(fingerprint, subject.organ, key, vectors, useless, is_novel)


def _organs(model: Model) -> tuple[str, ...]:
    """Those that its training photos declared, or else those that they showed."""
    return model.trained_on.organs or (model.subjects.accepted if model.subjects else ())


def _new_and_useful(
    model: Model, examined: Mapping[Photo, _Examined], dropped: Collection[str]
) -> dict[Photo, _Examined]:
    assert model.photos
    kept: dict[str, Photo] = {}
    useless, again, twice_named = Counter[str](), 0, []
    for photo, each in examined.items():
        label = model.photos.label_of(digest := each.fingerprint.digest)
        if each.useless:
            useless[each.useless] += 1
        elif digest in kept and kept[digest].species != photo.species:
            twice_named.append(f"{photo.name} (as {kept[digest].species})")
        elif digest in kept or (label is not None and model.species[label] == photo.species not in dropped):
            again += 1
        else:
            kept[digest] = photo
    told = Counter(organ for photo in kept.values() if not photo.organ and (organ := examined[photo].organ))
    tell(sorting_notes(told, useless))
    if useless and not (kept or again):
        raise nothing_to_learn(_organs(model))
    tell([f"{again} photos were learned before, and do not count twice."] * bool(again))
    _tell_of("These photos are given under two names, and count under the first: {}.", twice_named)
    tell(lost_species_notes(examined, {*model.species, *(str(each.species) for each in kept.values())}))
    new = {photo: examined[photo] for photo in kept.values()}
    _warn(model, new, dropped)
    return new


def _warn(model: Model, new: Mapping[Photo, _Examined], dropped: Collection[str]) -> None:
    """Of what only training on all the photos can put right."""
    assert model.photos
    remedy = "To put that right, train again on all the photos."
    added = {
        digest for rows in filter(None, map(added_rows, model.organs.values())) for digest in rows.digests
    }
    renamed = [
        f"{photo.name} ({model.species[label]})"
        for photo, each in new.items()
        if (label := model.photos.label_of(each.fingerprint.digest)) is not None
        and model.species[label] not in dropped
        and short_digests([each.fingerprint.digest])[0] not in added
    ]
    if renamed:
        log.warning(
            "The first training had these photos under another name, and they now count under both: %s. %s",
            some(renamed),
            remedy,
        )


def _grown(model: Model, new: Mapping[Photo, _Examined], dropped: Collection[str], seed: int) -> Model:
    trees, digests = _trees(new), short_digests(each.fingerprint.digest for each in new.values())
    fitted = {}
    for key, organ in model.organs.items():
        novel = [each.is_novel for each in new.values() if each.key == key]
        if sum(novel) > _MOST_NOVEL * len(novel):
            tell(
                [
                    f"{sum(novel)} new photos are far from the first ones, so photos are no longer refused for that."
                ]
            )
            organ = attrs.evolve(organ, novelty={})
        rows = _rows(new, trees, key)
        if earlier := added_rows(organ):
            # A photo that comes again under another name has been corrected.
            earlier = earlier.take(
                ~np.isin(earlier.species, list(dropped)) & ~np.isin(earlier.digests, digests)
            )
            rows = earlier + rows if rows else earlier
        if grown := grow_organ(organ, rows if rows and len(rows.species) else None, dropped, seed):
            fitted[key] = grown
    if not fitted:
        raise DataError("A model needs at least two species. Keep or add more.")
    lost = {organ_of(key) for key in model.organs} - {organ_of(key) for key in fitted}
    tell(
        f"Fewer than two species are left with {organ} photos, so that organ goes." for organ in sorted(lost)
    )
    recipe, subjects = model.recipe.narrowed(fitted), model.subjects
    grown_model = attrs.evolve(
        model,
        recipe=recipe,
        organs={key: each.model for key, each in fitted.items()},
        combinations=fit_combinations(recipe, fitted),
        subjects=subjects
        and attrs.evolve(subjects, accepted=tuple(n for n in subjects.accepted if n not in lost)),
    )
    return attrs.evolve(_accounted(model, grown_model, dropped), extras=renumbered_extras(model, grown_model))


def _trees(new: Mapping[Photo, _Examined]) -> list[int]:
    """A number for each photo's tree, which is the same whatever else is added with it."""
    if not new:
        return []
    groups = group_photos(list(new), [each.fingerprint for each in new.values()]).numbers.tolist()
    names: dict[int, list[str]] = {}
    for group, (photo, each) in zip(groups, new.items(), strict=True):
        names.setdefault(group, []).append(
            f" {photo.species} {photo.tree}" if photo.tree else each.fingerprint.digest
        )
    numbers = {group: _number(min(of_group)) for group, of_group in names.items()}
    return [numbers[group] for group in groups]


def _number(text: str) -> int:
    """So that no id or observer's name goes into the model."""
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:7])


def _rows(new: Mapping[Photo, _Examined], trees: Sequence[int], key: str) -> AddedRows | None:
    rows = [
        (
            vector,
            photo.species,
            short_digests([each.fingerprint.digest])[0],
            view,
            tree,
            bool(photo.tree),
            _number(photo.collection or ""),
            each.key == key,
        )
        for (photo, each), tree in zip(new.items(), trees, strict=True)
        for view, vector in enumerate(each.vectors.get(key, ()))
    ]
    return AddedRows(*map(np.array, zip(*rows, strict=True))) if rows else None


def _accounted(before: Model, after: Model, dropped: Collection[str]) -> Model:
    """With what came from where, and the digests of all the photos that it now stands on."""
    assert before.photos
    facts, earlier = before.trained_on, before.trained_on.growth or Growth({}, 0, ())
    added: dict[int, tuple[str, int]] = {}
    for rows in filter(None, map(added_rows, after.organs.values())):
        added |= zip(
            rows.digests.tolist(), zip(rows.species.tolist(), rows.trees.tolist(), strict=True), strict=True
        )
    counts = Counter(name for name, _ in added.values())
    first = Counter(facts.photos_of_species) - Counter(earlier.photos_of_species)
    gone = {name for name in first if name in dropped or name not in after.species}
    total = Counter({name: count for name, count in first.items() if name not in gone}) + counts
    growth = Growth(
        dict(sorted(counts.items())),
        len({tree for _, tree in added.values()}),
        tuple(sorted(gone.union(earlier.dropped))),
    )
    organs = facts.organs if ANY_ORGAN in after.organs else tuple(sorted(set(map(organ_of, after.organs))))
    facts = attrs.evolve(
        facts,
        photos=total.total(),
        trees=facts.trees - earlier.trees + growth.trees,
        organs=organs,
        photos_of_species=dict(sorted(total.items())),
        growth=growth,
    )
    old = np.array(before.species)[before.photos.labels]
    stays = np.isin(old, after.species) & ~np.isin(old, list(dropped))
    digests = np.concatenate([np.array(list(added), dtype=np.uint64), before.photos.digests[stays]])
    names = [*(name for name, _ in added.values()), *old[stays]]
    return attrs.evolve(
        after, trained_on=facts, photos=LearnedPhotos.of(digests, np.searchsorted(after.species, names))
    )

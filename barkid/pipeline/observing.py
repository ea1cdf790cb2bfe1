"""What each photo says on its own."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.data.records import Photo
from barkid.errors import BarkidError, PhotoError
from barkid.pipeline.bench import Bench
from barkid.pipeline.expert import Expert
from barkid.pipeline.featurizer import run_heads
from barkid.pipeline.jobs import PhotoJob
from barkid.pipeline.novelty import strangeness, tolerance
from barkid.pipeline.routing import chains_for, organ_of
from barkid.pipeline.shot import Shot
from barkid.pipeline.trained import Trained
from barkid.recipes.recipe import ANY_ORGAN


@attrs.frozen(eq=False)
class Evidence:
    """One photo's log-confidences over the species of the expert `key`.

    `doubt` is why the photo is unknown, if it is; `useless` that it cannot say anything about its tree.
    """

    photo: Photo
    key: str
    organ: str | None
    logs: Array
    vector: Array | None
    empty_mask: bool
    doubt: str | None
    useless: bool


@attrs.frozen(eq=False)
class Failure:
    photo: Photo
    error: BarkidError


def observe_all(
    trained: Trained, photos: Iterable[Photo], bench: Bench, at_once: int = 1
) -> Iterator[Evidence | Failure]:
    """Stream any number of photos through the workers, and keep their order."""
    branches = (branch for chain in trained.recipe.chains.values() for branch in chain.features.values())
    step = max(at_once, *(branch.descriptor.batch_size for branch in branches))
    remaining = iter(photos)
    batches = iter(lambda: list(islice(remaining, step)), [])
    for outcomes in observing(trained, bench).map(batches):
        yield from outcomes


def observing(trained: Trained, bench: Bench) -> PhotoJob[Sequence[Photo], Sequence[Evidence | Failure]]:
    """The job whose tasks are a few photos each."""
    experts = [*trained.experts.values(), *filter(None, [trained.router])]
    return PhotoJob(
        partial(_observe_or_fail, attrs.evolve(trained, combinations={}, extras={})),
        bench,
        uses=trained.recipe,
        recalls=[(head.token, None) for expert in experts for head in expert.featurizer.heads.values()],
    )


def _observe_or_fail(trained: Trained, photos: Sequence[Photo], bench: Bench) -> Sequence[Evidence | Failure]:
    try:
        return observe(trained, [Shot(photo, bench) for photo in photos], bench)
    except BarkidError as error:
        if len(photos) > 1:
            return [outcome for photo in photos for outcome in _observe_or_fail(trained, [photo], bench)]
        name = f"{photos[0].name}: "
        message = str(error) if isinstance(error, PhotoError) else name + str(error).removeprefix(name)
        return [Failure(photos[0], type(error)(message))]


def observe(trained: Trained, shots: Sequence[Shot], bench: Bench) -> list[Evidence]:
    keys = [_route(trained, shot, bench) for shot in shots]
    found: dict[Shot, Evidence] = {}
    for key in dict.fromkeys(keys):
        mine = [shot for shot, its_key in zip(shots, keys, strict=True) if its_key == key]
        found.update(zip(mine, _judge(trained, key, mine, bench), strict=True))
    return [found[shot] for shot in shots]


def _route(trained: Trained, shot: Shot, bench: Bench) -> str:
    keys = chains_for(shot.photo, trained.experts) or list(trained.experts)
    if len(keys) == 1 or trained.router is None:
        return keys[0]
    featurizer = trained.router.featurizer
    parts = featurizer.parts(run_heads(featurizer.heads, [(shot, None)], bench), bench)
    scores = trained.router.scorer.scores(featurizer.join(parts, bench), bench)[0]
    return max(keys, key=dict(zip(trained.router.species, scores, strict=True)).__getitem__)


def _judge(trained: Trained, key: str, shots: Sequence[Shot], bench: Bench) -> Iterator[Evidence]:
    expert: Expert = trained.experts[key]
    raw = run_heads(expert.featurizer.heads, [(shot, None) for shot in shots], bench)
    parts = expert.featurizer.parts(raw, bench)
    vectors = expert.featurizer.join(parts, bench)
    logs = expert.scorer.log_confidences(vectors, bench)
    strange = strangeness(expert.featurizer.chain.unknown, parts, expert.novelty) > tolerance(logs)
    known = trained.provenance.organs
    organ = (known[0] if known else None) if key == ANY_ORGAN else organ_of(key)
    for at, shot in enumerate(shots):
        foreign = bool(known) and shot.photo.organ not in (None, *known)
        doubt = None
        if raw.blank[at]:
            doubt = "The photo is blank."
        elif foreign:
            doubt = f"The model knows {' and '.join(known)}, and this photo is of {shot.photo.organ}."
        elif strange[at]:
            doubt = (
                f"The photo is unlike the {f'{organ} ' if organ else ''}photos that the model learned from."
            )
        vector = np.array(vectors[at]) if trained.recipe.classifier else None
        useless = foreign or bool(raw.blank[at])
        yield Evidence(
            shot.photo,
            key,
            shot.photo.organ or organ,
            logs[at],
            vector,
            bool(raw.empty_mask[at]),
            doubt,
            useless,
        )

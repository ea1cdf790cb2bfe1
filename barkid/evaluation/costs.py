"""How large and how quick a trained recipe is."""

import io
import time
from collections.abc import Sequence
from statistics import fmean, median

import attrs

from barkid.data.records import Photo
from barkid.evaluation.scores import Cost
from barkid.modelfile.layout import write_model
from barkid.pipeline.bench import Bench
from barkid.pipeline.describing import describe, encode
from barkid.pipeline.expert import Expert
from barkid.pipeline.featurizer import run_heads
from barkid.pipeline.routing import chains_for
from barkid.pipeline.shot import Shot
from barkid.pipeline.trained import Trained
from barkid.recipes.parameters import components_in

_PHOTOS_TO_TIME = 5


def feature_count(trained: Trained, photo: Photo, bench: Bench) -> int:
    total, shot = 0, Shot(photo, bench)
    for expert in trained.experts.values():
        featurizer = expert.featurizer
        raw = run_heads(featurizer.heads, [(shot, None)], bench)
        total += featurizer.join(featurizer.parts(raw, bench), bench).shape[1]
    return total


def measure_cost(trained: Trained, photos: Sequence[Photo], bench: Bench) -> Cost:
    """`bench` must gather `seconds`."""
    size = None
    if all(component.saveable for component in components_in(trained.recipe)):
        write_model(trained, file := io.BytesIO())
        size = file.tell()
    seconds = []
    for key, expert in trained.experts.items():
        own = [photo for photo in photos if key in chains_for(photo, trained.experts)] or photos
        timed = own[:: max(1, len(own) // _PHOTOS_TO_TIME)][:_PHOTOS_TO_TIME]
        rest = median(_seconds_after_describing(expert, Shot(photo, bench), bench) for photo in timed)
        seconds.append(_seconds_describing(expert, timed, bench) + rest)
    return Cost(size, fmean(seconds))


def _seconds_describing(expert: Expert, photos: Sequence[Photo], bench: Bench) -> float:
    """As the run has already timed it, unless the cache had spared it the work."""
    assert bench.seconds is not None
    uncached = attrs.evolve(bench, cache=None, scratch=None)
    keys = set()
    for branch in expert.featurizer.chain.features.values():
        stages = {bench.description_key(branch), bench.identity(branch.segmenter)} - {""}
        if stages - bench.seconds.keys():
            describe([(Shot(photo, uncached), None) for photo in photos], branch, uncached)
        keys |= stages
    return sum(median(bench.seconds.get(key, [0])) for key in keys)


def _seconds_after_describing(expert: Expert, shot: Shot, bench: Bench) -> float:
    featurizer = expert.featurizer
    raw = run_heads(featurizer.heads, [(shot, None)], bench)
    local = [
        (head, describe([(shot, None)], head.branch, bench)[0])
        for head in featurizer.heads.values()
        if head.states
    ]
    start = time.thread_time()
    for head, described in local:
        encode(described.feature, head.branch.head, head.states, bench)
    expert.scorer.scores(featurizer.join(featurizer.parts(raw, bench), bench), bench)
    return time.thread_time() - start

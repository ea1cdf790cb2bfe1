"""How large and how quick a trained recipe is."""

import time
from collections.abc import Sequence
from statistics import fmean, median

import numpy as np

from barkid.data.records import Photo
from barkid.evaluation.scores import Cost
from barkid.model import Model
from barkid.pipeline.organ import OrganModel
from barkid.pipeline.photo import LoadedPhoto
from barkid.pipeline.routing import chains_for
from barkid.recipes.parameters import components_in
from barkid.runtime.context import RunContext

_PHOTOS_TO_TIME = 5


def feature_count(model: Model, photo: Photo, context: RunContext) -> int:
    return sum(
        organ.featurizer.transform([photo], context).vectors.shape[1] for organ in model.organs.values()
    )


def measure_cost(model: Model, photos: Sequence[Photo], context: RunContext) -> Cost:
    saveable = all(component.saveable for component in components_in(model.recipe))
    here = RunContext(context.registry, cache=context.cache, scratch=context.scratch, digests=context.digests)
    seconds = []
    for key, organ in model.organs.items():
        own = [photo for photo in photos if key in chains_for(photo, model.organs)] or photos
        timed = [
            LoadedPhoto(photo, here)
            for photo in own[:: max(1, len(own) // _PHOTOS_TO_TIME)][:_PHOTOS_TO_TIME]
        ]
        seconds.append(
            median(_seconds_describing(organ, each) + _seconds_after(organ, each) for each in timed)
        )
    return Cost(len(model.to_bytes()) if saveable else None, fmean(seconds))


def _seconds_describing(organ: OrganModel, loaded: LoadedPhoto) -> float:
    """As the run has timed it, unless the cache had spared it the work."""
    context, seconds = loaded.context, dict[str, float]()
    uncached = LoadedPhoto(loaded.photo, RunContext(context.registry))
    for branch in organ.featurizer.chain.features.values():
        for key in filter(None, (context.description_key(branch), context.identity(branch.segmenter))):
            if (kept := loaded.recall("seconds", key, lasting=False)) is None:
                uncached.describe(branch)
                kept = {"seconds": np.array(uncached.seconds.get(key, 0.0))}
                loaded.keep(kept, "seconds", key, lasting=False)
            seconds[key] = float(kept["seconds"])
    return sum(seconds.values())


def _seconds_after(organ: OrganModel, loaded: LoadedPhoto) -> float:
    for branch in organ.featurizer.chain.features.values():
        loaded.describe(branch)
    start = time.thread_time()
    organ.classifier.scores(organ.featurizer.transform([loaded], loaded.context).vectors)
    return time.thread_time() - start

"""What a model keeps for its explanations."""

from barkid.contracts.features import State
from barkid.pipeline.bench import Bench
from barkid.pipeline.collection import Collection
from barkid.pipeline.trained import Trained


def learn_extras(
    trained: Trained, collection: Collection, bench: Bench, thumbnails: bool
) -> dict[str, State]:
    return {}

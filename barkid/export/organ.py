"""An organ model as a graph: from a photo's pixels to what `OrganModel.predict` gives."""

from typing import Any

import attrs
import numpy as np

from barkid.contracts.components import has_graph
from barkid.contracts.features import State, as_feature
from barkid.contracts.tensors import Tensor
from barkid.drawing import SPECIES, draw_bark
from barkid.errors import ModelError
from barkid.export.framing import framed, is_blank
from barkid.pipeline.branches import FittedBranch
from barkid.pipeline.calibration import SMALLEST_PROBABILITY
from barkid.pipeline.organ import OrganModel
from barkid.recipes.registry import blaming, name_in_messages

_SAMPLE_SIDE = 64
_REMEDY = (
    "Train with a recipe that can, such as `train`'s defaults: bark-deep, leaf-deep, flower-deep, tree-deep."
)


@attrs.frozen(eq=False)
class OrganGraph:
    """Each tensor is one row. `described` are the descriptors' outputs."""

    scores: Tensor
    logs: Tensor
    known: Tensor
    novel: Tensor
    blank: Tensor
    described: tuple[Tensor, ...]


def organ_graph(model: OrganModel, image: Tensor) -> OrganGraph:
    featurizer, classifier = model.featurizer, model.classifier
    chain, open_set = featurizer.chain, classifier.calibration.open_set
    described = {name: _described(each, image) for name, each in featurizer.branches.items()}
    parts = {name: _encoded(each, described[name]) for name, each in featurizer.branches.items()}
    vectors = graph_of(chain.fusion, chain.classified(parts), featurizer.fusion)
    scores = graph_of(classifier.classifier, vectors, classifier.state)
    if classifier.classifier.scores == "probability":
        scores = scores.maximum(SMALLEST_PROBABILITY).op("Log")
    tempered = scores / classifier.calibration.temperature
    logs = tempered.log_softmax()
    known = open_set.bias + open_set.score * tempered.max() + open_set.confidence * logs.max()
    novel = Tensor.of([[False]])
    if chain.unknown and model.novelty:
        novel = _is_novel(Tensor.join(parts[name] for name in chain.unknown.features or parts), model.novelty)
    blanks = Tensor.join(is_blank(image, branch).astype(np.float32) for branch in chain.features.values())
    return OrganGraph(scores, logs, known, novel, blanks.max() > 0, tuple(described.values()))


def graph_of(component: Any, *given: Any) -> Tensor:
    """What a component's `graph` method makes of these, or else an error that names it."""
    if not has_graph(component):
        raise unexportable(name_in_messages(component), "it has no `graph` method")
    with blaming(component):
        try:
            made = component.graph(*given)
        except NotImplementedError as error:
            raise unexportable(name_in_messages(component), str(error) or "its `graph` declines") from error
        if not isinstance(made, Tensor):
            raise TypeError(f"its graph gave {type(made).__name__}, not a barkid.Tensor")
    return made


def unexportable(what: str, why: str) -> ModelError:
    return ModelError(f"T{what[1:]} cannot be exported: {why}. {_REMEDY}", code="not_exportable")


def _described(fitted: FittedBranch, image: Tensor) -> Tensor:
    branch = fitted.branch
    if branch.segmenter:
        raise unexportable(name_in_messages(branch.segmenter), "no segmenter can")
    if branch.upright:
        raise unexportable("the recipe's `upright`", "a file takes a photo as it stands")
    if branch.local_encoders:
        raise unexportable(name_in_messages(branch.descriptor), "it gives local sets, not vectors")
    return graph_of(branch.descriptor, framed(image, branch))


def _encoded(fitted: FittedBranch, vectors: Tensor) -> Tensor:
    """Only running the components tells their blocks, so a drawn photo goes along."""
    descriptor, drawn = fitted.branch.descriptor, draw_bark(SPECIES[0], size=_SAMPLE_SIDE)
    with blaming(descriptor):
        sample: Any = as_feature(descriptor.describe(drawn, np.ones(drawn.shape[:2], dtype=bool)))
    for encoder, state in zip(fitted.branch.encoders, fitted.states, strict=True):
        vectors = graph_of(encoder, vectors, sample.blocks, state)
        with blaming(encoder):
            sample = as_feature(encoder.encode(sample, state))
    return vectors


def _is_novel(vectors: Tensor, gaussian: State) -> Tensor:
    centred = vectors - gaussian["mean"]
    along = centred @ gaussian["axes"].T
    across = centred - along @ gaussian["axes"]
    squared = (along * along / gaussian["variances"]).sum() + (across * across).sum() / gaussian["rest"]
    return squared.op("Sqrt") > gaussian["limit"]

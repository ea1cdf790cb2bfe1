"""`Model.predict` as a graph: from one photo to the row that stands for it in its tree."""

from collections.abc import Mapping

import attrs
import numpy as np

from barkid.contracts.tensors import Tensor
from barkid.data.records import ORGANS, Photo
from barkid.errors import ModelError
from barkid.export.codes import NEVER, NONE, ORGANS_OR_NONE, Codes, looked_up, organ_code, rearranged
from barkid.export.organ import OrganGraph, organ_graph
from barkid.model import Model
from barkid.pipeline.prediction import BLANK, novel_doubt, organ_lacked, organ_of_chain
from barkid.pipeline.routing import chains_for
from barkid.pipeline.subjects import CLEARLY, CLOSE_UPS, SubjectModel


@attrs.frozen(eq=False)
class Rows:
    """A `PhotoPrediction` in each row. All but `logs` have one column.

    `logs` span all the model's species: those that a photo's chain lacks have what a blind guess would give.
    """

    chain: Tensor
    organ: Tensor
    doubt: Tensor
    known: Tensor
    logs: Tensor

    @staticmethod
    def lengths(model: Model) -> dict[str, int]:
        return dict.fromkeys(attrs.fields_dict(Rows), 1) | {"logs": len(model.species)}

    def packed(self) -> Tensor:
        return Tensor.join(attrs.astuple(self, recurse=False))


def photo_graph(model: Model, image: Tensor, declared: Tensor, doubts: Codes) -> tuple[Rows, list[Tensor]]:
    """Also gives the descriptors' outputs. Every chain is computed, as their networks are as a rule one."""
    graphs = {key: organ_graph(each, image) for key, each in model.organs.items()}
    router = organ_graph(model.router, image) if model.router else None
    organ, doubt = declared, Tensor.of([[float(NONE)]])
    if model.subjects:
        organs = () if model.router else model.trained_on.organs
        organ, doubt = _judged(
            model.subjects, _probabilities(model.subjects, image), declared, organs, doubts
        )
    rows = Tensor.join((_row(model, key, graphs, organ, doubt, doubts).packed() for key in graphs), axis=0)
    row = rows.take(_chain(model, organ, router).reshape(1), axis=0)
    return Rows(**row.split(Rows.lengths(model))), [
        each for graph in graphs.values() for each in graph.described
    ]


def _probabilities(subjects: SubjectModel, image: Tensor) -> Tensor:
    try:
        return organ_graph(subjects.model, image).logs.op("Exp")
    except ModelError as error:
        remedy = "It is part of the subject model, so training with --set subjects=false would also do."
        raise ModelError(f"{error} {remedy}", code=error.code) from error


def _judged(
    subjects: SubjectModel, probabilities: Tensor, declared: Tensor, organs: tuple[str, ...], doubts: Codes
) -> tuple[Tensor, Tensor]:
    """The organ and the doubt of `SubjectModel.judge`."""
    names, limits = subjects.model.species, subjects.limits

    def likeliest_but(ruled_out: tuple[str, ...]) -> tuple[Tensor, Tensor]:
        others = [name for name in names if name not in (*subjects.accepted, *ruled_out)]
        shares = rearranged(probabilities, names, others)
        return looked_up((doubts(subjects.doubt(name)) for name in others), shares.argmax()), shares.max()

    accepted, plant = (probabilities @ each[:, None] for each in subjects.totals(np.eye(len(names))))
    other, share = likeliest_but(())
    unaccepted = (share >= CLEARLY).where(other, doubts(subjects.doubt(None)))
    doubt = (accepted < limits.accepted).where(unaccepted, NONE)
    doubt = (plant < limits.plant).where(likeliest_but(CLOSE_UPS)[0], doubt)
    if not (subjects.tells_organs and organs):
        return declared, doubt
    likeliest = looked_up(map(organ_code, organs), rearranged(probabilities, names, organs).argmax())
    # An organ that is no subject is certain if the model has learned it, and else impossible.
    certain = [organ not in names and organ in organs for organ in ORGANS]
    shares = rearranged(probabilities, names, ORGANS) + np.array(certain, np.float32)
    overruled = (shares.reshape(-1).take(declared) < limits.declared) & (doubt < 0)
    return ((declared < 0) | overruled).where(likeliest, declared), doubt


def _chain(model: Model, organ: Tensor, router: OrganGraph | None) -> Tensor:
    """The number of the chain that `Model.route` chooses."""
    keys = list(model.organs)
    choices = [chains_for(Photo(b"", "", organ=each), keys) or keys for each in ORGANS_OR_NONE]
    possible = looked_up(([key in own for key in keys] for own in choices), organ.reshape(1))
    if router and model.router:
        return (possible > 0).where(rearranged(router.scores, model.router.species, keys), NEVER).argmax()
    return possible.argmax()


def _row(
    model: Model, key: str, graphs: Mapping[str, OrganGraph], organ: Tensor, doubt: Tensor, doubts: Codes
) -> Rows:
    """As `barkid.pipeline.prediction.predictions`."""
    own, graph, learned = model.organs[key], graphs[key], model.trained_on.organs
    own_organ = organ_of_chain(key, learned)
    lacked = looked_up((doubts(organ_lacked(each, learned)) for each in ORGANS_OR_NONE), organ)
    unless_lacked = graph.novel.where(doubts(novel_doubt(own, own_organ)), doubt)
    doubt = ((lacked >= 0) & (doubt < 0)).where(lacked, unless_lacked)
    return Rows(
        chain=Tensor.of([[float(list(graphs).index(key))]]),
        organ=(organ < 0).where(organ_code(own_organ), organ),
        doubt=graph.blank.where(doubts(BLANK), doubt),
        known=graph.known,
        logs=rearranged(graph.logs, own.species, model.species, -np.log(len(own.species))),
    )

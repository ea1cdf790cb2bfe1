"""`barkid.pipeline.aggregation` as a graph: from the rows of a tree's photos to its answer.

A graph cannot branch cheaply, so the species' scores are worked out for every set of organs, and one set is taken.
"""

from collections.abc import Mapping

import attrs
import numpy as np

from barkid.contracts.tensors import Tensor
from barkid.export.codes import NEVER, NONE, Codes, columns_of, looked_up, organ_code, rearranged
from barkid.export.organ import graph_of, unexportable
from barkid.export.photo import Rows
from barkid.model import Model
from barkid.pipeline.aggregation import MOST_TELLING_FIRST, SPECIES_LACKED
from barkid.pipeline.calibration import Calibration
from barkid.pipeline.routing import organ_of
from barkid.pipeline.verdict import PRIOR_LOG_ODDS, RANKS, ranks_of
from barkid.recipes.recipe import ANY_ORGAN
from barkid.recipes.registry import name_in_messages


@attrs.frozen(eq=False)
class Answer:
    """A `Result` in numbers: each has one row, but for `by_organ` and `photo_used`."""

    confidences: Tensor
    shortlist: Tensor
    among: Tensor
    refusal: Tensor
    verdict: Tensor
    verdict_confidence: Tensor
    would_help: Tensor
    mixed: Tensor
    by_organ: Tensor
    photo_used: Tensor


@attrs.frozen(eq=False)
class _Joined:
    """What one set of organs says, with a flag for each of the model's `species` that it knows, and its limits."""

    log_threshold: Tensor
    calibrated: Tensor
    genus: Tensor
    family: Tensor
    least: Tensor
    agreement: Tensor
    species: Tensor
    logs: Tensor


def tree_graph(model: Model, rows: Rows, allowed: Tensor, doubts: Codes, verdicts: Codes) -> Answer:
    lacked = doubts(SPECIES_LACKED)
    voting = looked_up([*(doubt.votes for doubt in doubts.items), True], rows.doubt)
    used = voting.equals(voting.max(axis=0))  # all of them, where none votes
    members = _number(used & rows.chain.equals(np.arange(len(model.organs)))).op("Transpose")
    present, averaging = members.max(), members / members.sum().maximum(1)
    of_chain = np.array([np.isin(model.species, each.species) for each in model.organs.values()])
    logs = Tensor.of(of_chain).where(averaging @ rows.logs, NEVER).log_softmax()
    joined = _joined(model, logs, present)

    among = (joined.species > 0) & allowed
    count, kept = _number(among).sum(), among.where(joined.logs, NEVER)
    confidences = _confidences(kept, among)
    first = kept.argmax().equals(np.arange(len(model.species)))
    doubted = _number(used & (rows.doubt < 0)).sum(axis=0) < 1
    first_doubt = rows.doubt.reshape(-1).take(_number(used).argmax(axis=0))
    refusal = (count < 1).where(lacked, doubted.where(first_doubt, NONE))
    mixed = (refusal < 0) & (joined.calibrated > 0) & _disagree(rows.logs, used, joined)
    answered = (refusal < 0) & ~mixed

    evidence = (averaging @ (rows.known - PRIOR_LOG_ODDS)).sum(axis=0)
    support = kept.op("ReduceLogSumExp", [1]) + (joined.species.sum() / count.maximum(1)).op("Log")
    known = (PRIOR_LOG_ODDS + evidence + support).op("Sigmoid")
    verdict, confidence, of_species = _verdict(model, confidences, known, joined, verdicts)
    given = answered & (joined.calibrated > 0)
    listed = [name for each in model.organs.values() if each.shortlists_unlearned for name in each.species]
    unlearned = (joined.species < 1) & allowed & Tensor.of(np.isin(model.species, listed))
    blind_guess = (1 / (count + _number(unlearned).sum())).op("Log")
    likely = among & (first | (kept.log_softmax() >= joined.log_threshold))
    return Answer(
        confidences=confidences,
        shortlist=likely | (unlearned & (count > 0) & (blind_guess >= joined.log_threshold)),
        among=count,
        refusal=refusal,
        verdict=given.where(verdict, NONE),
        verdict_confidence=given.where(confidence, 0),
        would_help=(answered & ~(given & of_species)).where(_would_help(model, rows.organ, used), NONE),
        mixed=mixed,
        by_organ=_confidences(logs, (present > 0) & of_chain & allowed),
        photo_used=used,
    )


def _number(flags: Tensor) -> Tensor:
    return flags.astype(np.float32)


def _confidences(logs: Tensor, among: Tensor) -> Tensor:
    return among.where(among.where(logs, NEVER).op("Softmax"), 0)


def _joined(model: Model, logs: Tensor, present: Tensor) -> _Joined:
    """That of the chains which are `present`, from a row of `logs` for each."""
    by_key = {key: logs.slice(at, at + 1, axis=0) for at, key in enumerate(model.organs)}
    cases: dict[tuple[str, ...], Tensor] = {
        (key,): _case(model, (key,), by_key[key], each.species, each.classifier.calibration)
        for key, each in model.organs.items()
    }
    for keys, each in model.combinations.items():
        cases[keys] = _case(model, keys, _combined(model, keys, by_key), each.species, each.calibration)
    signs = np.array([[1 if key in keys else -1 for key in model.organs] for keys in cases])
    chosen = Tensor.join(cases.values(), axis=0).take((signs @ present).reshape(-1).argmax(), axis=0)
    lengths = dict.fromkeys(("species", "logs"), len(model.species))
    return _Joined(**chosen.split(dict.fromkeys(attrs.fields_dict(_Joined), 1) | lengths))


def _case(
    model: Model, keys: tuple[str, ...], logs: Tensor, species: tuple[str, ...], calibration: Calibration
) -> Tensor:
    """The fields of `_Joined` in one row."""
    open_set = model.organs[keys[0]].classifier.calibration.open_set
    threshold = np.log(calibration.threshold) if calibration.threshold else NEVER
    limits = (
        threshold,
        calibration.photos,
        open_set.genus,
        open_set.family,
        open_set.least,
        open_set.agreement,
    )
    return Tensor.join([[[*limits, *np.isin(model.species, species)]], logs])


def _combined(model: Model, keys: tuple[str, ...], logs: Mapping[str, Tensor]) -> Tensor:
    """As `Combination.log_confidences`."""
    combination, parts = model.combinations[keys], {}
    if combination.fusion.joins == "features":
        why = "it joins the organs' features, and a file keeps only each photo's scores"
        raise unexportable(name_in_messages(combination.fusion), why)
    for key in keys:
        own = model.organs[key].species
        mine = logs[key].take(columns_of(own, model.species))
        parts[key] = rearranged(mine, own, combination.species, -np.log(len(own))).log_softmax()
    scores = graph_of(combination.fusion, parts, combination.state)
    joined = (scores / combination.calibration.temperature).log_softmax()
    return rearranged(joined, combination.species, model.species, NEVER)


def _disagree(logs: Tensor, used: Tensor, joined: _Joined) -> Tensor:
    """As `OpenSet.disagree`."""
    known, count = joined.species > 0, _number(used).sum(axis=0)
    own = (known & used).where(known.where(logs, NEVER).log_softmax(), 0)
    rest = known.where((own.sum(axis=0) - own) / (count - 1).maximum(1), NEVER).log_softmax()
    agreements = joined.species.sum() * (own + rest).op("Exp").sum()
    return (count > 1) & (_number(used & (agreements < 2 * joined.agreement / count)).max(axis=0) > 0)


def _verdict(
    model: Model, confidences: Tensor, known: Tensor, joined: _Joined, verdicts: Codes
) -> tuple[Tensor, Tensor, Tensor]:
    """As `OpenSet.verdict`: its code, its confidence, and whether its rank is species."""
    codes, chances = [], []
    ranks = zip(RANKS, (0.0, joined.genus, joined.family), ranks_of(model.species, model.taxa), strict=True)
    for rank, worth, (names, groups) in ranks:
        zeros = Tensor.of(np.zeros((1, len(names))))
        totals = zeros.op(
            "ScatterElements", groups[None].astype(np.int64), confidences, axis=1, reduction="add"
        )
        codes.append(looked_up((verdicts((rank, name) if name else None) for name in names), totals.argmax()))
        chances.append(totals.max() * (known + (1 - known) * worth))
    sure = (Tensor.join(codes) >= 0) & (Tensor.join(chances) >= joined.least)
    first = Tensor.join([_number(sure), [[1]]]).argmax().reshape(1)
    code, chance = Tensor.join([*codes, [[NONE]]]).take(first), Tensor.join([*chances, [[0]]]).take(first)
    return code, chance.minimum(1), first < 1


def _would_help(model: Model, organs: Tensor, used: Tensor) -> Tensor:
    """The most telling organ that the model offers: one that was not seen, if there is such."""
    codes = [organ_code(organ) for organ in MOST_TELLING_FIRST]
    seen = _number(used & organs.equals(codes)).max(axis=0)
    learned = np.isin(MOST_TELLING_FIRST, [organ_of(key) for key in model.organs])
    merits = seen if ANY_ORGAN in model.organs else (2 - seen) * learned.astype(np.float32)
    return (merits.max() > 0).where(looked_up(codes, merits.argmax()), NONE)

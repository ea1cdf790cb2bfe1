"""A fitted chain: what names the species in one organ's photos."""

from collections.abc import Mapping
from functools import partial

import attrs
import numpy as np

from barkid.contracts.features import Array, State
from barkid.contracts.learning import Labelled
from barkid.pipeline.calibration import CalibratedClassifier, log_softmax
from barkid.pipeline.featurizer import Features, Featurizer, Refitter
from barkid.pipeline.grouped import TrainingRows
from barkid.pipeline.novelty import fit_novelty, novelty_scores
from barkid.recipes.recipe import Chain
from barkid.recipes.registry import blaming
from barkid.runtime.context import RunContext

_SUPERVISED_FOLDS = 3


@attrs.frozen(eq=False)
class OrganModel:
    """`species` names the classifier's columns. In a router they are the keys of other chains."""

    featurizer: Featurizer
    classifier: CalibratedClassifier
    novelty: State
    species: tuple[str, ...]
    novel_photos_vote: bool = False
    shortlists_unlearned: bool = True  # species that only other organs know
    growth: Mapping[str, State] = attrs.field(factory=dict)  # see `barkid.pipeline.growth`

    def predict(self, features: Features) -> tuple[Array, Array, Array]:
        """Each row's log-confidences, the log-odds that its species is known, and whether it is novel."""
        calibration = self.classifier.calibration
        tempered = calibration.tempered(self.classifier.scores(features.vectors))
        unknown = self.featurizer.chain.unknown
        novelty = (
            novelty_scores(unknown, features.parts, self.novelty) if unknown else np.zeros(len(tempered))
        )
        return log_softmax(tempered), calibration.open_set.log_odds(tempered), novelty > 1


@attrs.frozen(eq=False)
class FittedOrgan:
    """A model with its training rows and their out-of-fold scores, for joining it to other organs' models."""

    model: OrganModel
    training: Labelled
    held_out: Array
    empty_masks: int


def fit_organ(chain: Chain, rows: TrainingRows, context: RunContext, *, calibrated: bool) -> FittedOrgan:
    """Without `calibrated` it is quicker, refuses nothing, and only its rankings mean anything."""
    with blaming(chain.classifier):
        chain.classifier.check_rows(len(rows.labels))
    featurizer, features, refitter = Featurizer.fit(chain, rows, context)
    rows = refitter.rows  # in which like photos without ids count as one tree
    training, empty_masks = rows.labelled(features.vectors), int(features.empty_mask[rows.original].sum())
    novelty: State = {}
    held_out = None
    if calibrated and chain.unknown:
        originals = np.flatnonzero(rows.original)
        novelty = fit_novelty(chain.unknown, features.parts, refitter.parts, originals, rows.trees, rows.seed)
    if calibrated and chain.supervised:
        held_out = training.held_out(partial(_fold_scores, chain, rows, refitter), _SUPERVISED_FOLDS)
    del features, refitter  # each is as large as the vectors that the classifier is about to work on
    classifier, held_out = CalibratedClassifier.fit(
        chain.classifier, training, calibrated=calibrated, held_out=held_out, species=rows.species
    )
    return FittedOrgan(
        OrganModel(featurizer, classifier, novelty, rows.species), training, held_out, empty_masks
    )


def _fold_scores(chain: Chain, rows: TrainingRows, refitter: Refitter, learn: Array, scored: Array) -> Array:
    """For a chain whose features see labels, and are therefore refitted in each fold."""
    learned, new = refitter.vectors(learn, scored)
    classifier, _ = CalibratedClassifier.fit(
        chain.classifier, rows.take(learn).labelled(learned), calibrated=False
    )
    return classifier.scores(new)

import attrs

from barkid_plugins.fusions._ranks import RankFusion


@attrs.frozen(kw_only=True)
class InverseRank(RankFusion):
    """Order the species by the weighted sum of 1 / rank, which favours each organ's first answers.

    Ties go to the species with the higher product of confidences.

    Args:
        weights: a weight for each organ, by name (1 where none is given), or "learned": fitted to
            cross-validated answers, and kept near equal where those are few.
    """

    citation = "Cormack, Clarke and Büttcher 2009, Reciprocal rank fusion (here with k = 0)"

    _exponent = -1

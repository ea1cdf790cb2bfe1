import attrs

from barkid_plugins.fusions._ranks import RankFusion


@attrs.frozen(kw_only=True)
class Borda(RankFusion):
    """The Borda count: order the species by their weighted mean rank among the organs.

    Ties go to the species with the higher product of confidences.

    Args:
        weights: a weight for each organ, by name (1 where none is given), or "learned": fitted to
            cross-validated answers, and kept near equal where those are few.
    """

    citation = "Ho, Hull and Srihari 1994, Decision combination in multiple classifier systems"

    _exponent = 1

from typing import Literal

import attrs
import numpy as np

from barkid import Image, Mask, Segmenter
from barkid_plugins.segmenters._centre import central_object
from barkid_plugins.segmenters._paper import find_paper, leaf_on_paper
from barkid_plugins.segmenters._petiole import without_petiole


@attrs.frozen(kw_only=True)
class Leaf(Segmenter):
    """A leaf on plain paper of any colour, or the central leaf of a photo with a natural background.

    The paper's colour and lighting are learned from the photo's rim. The leaf is what differs from them,
    with colour counting for more than lightness so that shadows stay out. Where the rim is not plain,
    GrabCut separates the middle of the photo from the rest; the mask is empty if no one leaf stands out.

    Args:
        petiole: keep the leaf's stalk. The stalks between the leaflets of a compound leaf always stay.
        natural: what to keep where the background is not plain: the "centre" leaf, or the "whole" photo,
            which is quicker.
    """

    citation = "Rother, Kolmogorov and Blake (2004), GrabCut, ACM Transactions on Graphics 23(3)"

    petiole: bool = False
    natural: Literal["centre", "whole"] = "centre"

    def segment(self, image: Image) -> Mask:
        paper = find_paper(image)
        if paper is None and self.natural == "whole":
            return np.ones(image.shape[:2], dtype=bool)
        leaf = central_object(image) if paper is None else leaf_on_paper(image, paper)
        return leaf if self.petiole else without_petiole(leaf)

import attrs
import numpy as np
from attrs.validators import and_, deep_iterable, ge, gt, le, max_len, min_len

from barkid import Descriptor, Form, Image, LocalSet, Mask
from barkid_plugins.descriptors._grid import united
from barkid_plugins.descriptors._outline import POINTS, Outline
from barkid_plugins.segmenters._petiole import without_petiole

_FARTHEST = 0.45 * POINTS


@attrs.frozen(kw_only=True)
class Contour(Descriptor):
    """The shape of the mask's outline round each of its points, from single teeth to whole lobes.

    At each reach, a point forms a triangle with the points that far before and after it. It is described by
    the triangle's angle, how straight the outline runs along its sides, and how its base is turned against
    that of the next reach; then by where the point lies from the centre. None of this depends on the leaf's
    angle or size, and each point is given a second time as in a mirror. A photo used whole has no points.

    Args:
        reaches: distances along the outline, rising, as multiples of the shape's radius. A point has three
            values for each, and two more.
        points: how many places to describe, evenly spaced along the outline.
        petiole: false cuts off the leaf's stalk first.
    """

    citation = (
        "Mouine, Yahiaoui, Verroust-Blondet 2013, A shape-based approach for leaf classification "
        "using multiscale triangular representation"
    )

    reaches: tuple[float, ...] = attrs.field(
        default=(0.025, 0.042, 0.072, 0.12, 0.21, 0.35, 0.6, 1.0),
        validator=deep_iterable(and_(gt(0.0), le(10.0)), and_(min_len(1), max_len(32))),
    )
    points: int = attrs.field(default=512, validator=[ge(8), le(POINTS)])
    petiole: bool = True

    @property
    def gives(self) -> Form:
        return "set"

    @property
    def cached(self) -> bool:
        return False

    def describe(self, image: Image, mask: Mask) -> LocalSet:
        outline = None if mask.all() else Outline.of(mask if self.petiole else without_petiole(mask))
        if outline is None:
            return united([], 3 * len(self.reaches) + 2)
        curve = outline.points - outline.points.mean()
        radius = np.abs(curve).max()
        steps = (np.array(self.reaches) * radius / outline.step).clip(1, _FARTHEST).round().astype(int)
        at = np.arange(self.points)[:, None] * POINTS // self.points
        before, after = curve[at] - curve[at - steps], curve[(at + steps) % POINTS] - curve[at]

        angles = np.angle(after * before.conj())
        straightness = (np.abs(before) + np.abs(after)) / (steps * outline.step)
        bases, round_centre = before + after, 1j * curve[at]
        twists = np.sin(np.angle(bases * np.hstack([bases[:, 1:], round_centre]).conj()))
        facing = np.cos(np.angle(bases[:, [len(steps) // 4]] * round_centre.conj()))
        # The root spreads out the slight bends that most of an outline has.
        bends = np.copysign(np.sqrt(np.abs(angles)), angles)
        unhanded = np.hstack([bends, straightness, 2 * np.abs(curve[at]) / radius, facing])

        places = outline.points[at]
        positions = np.hstack([places.real, places.imag]) / mask.shape[::-1]
        return LocalSet(np.block([[unhanded, twists], [unhanded, -twists]]), np.tile(positions, (2, 1)))

from typing import Self

import attrs

from barkid import Description, Descriptor, Form, Image, LocalSet, Mask, State, Vectors, as_feature
from barkid_plugins.descriptors._grid import filled, rescaled, united, valid_scales
from barkid_plugins.descriptors.dense_sift import DenseSift


@attrs.frozen(kw_only=True)
class Pyramid(Descriptor):
    """Run another descriptor on the picture at several scales.

    Vectors are put end to end, with the level's number before each block's name. Local sets become one set.

    Args:
        descriptor: the descriptor to run.
        scales: the factors by which the picture is resized.
    """

    citation = "Burt, Adelson 1983, The Laplacian pyramid as a compact image code"

    descriptor: Descriptor = attrs.field(factory=lambda: DenseSift(scales=(1.0,)))
    scales: tuple[float, ...] = attrs.field(default=(1.0, 0.5, 0.25), validator=valid_scales)

    @property
    def gives(self) -> Form:
        return self.descriptor.gives

    @property
    def cached(self) -> bool:
        return self.descriptor.cached

    @property
    def light(self) -> bool:
        return self.descriptor.light

    def pinned(self) -> Self:
        return attrs.evolve(self, descriptor=self.descriptor.pinned())

    def export(self, bundle: bool) -> tuple[Self, State]:
        descriptor, arrays = self.descriptor.export(bundle)
        return attrs.evolve(self, descriptor=descriptor), arrays

    def restore(self, arrays: State) -> Self:
        return attrs.evolve(self, descriptor=self.descriptor.restore(arrays))

    def describe(self, image: Image, mask: Mask) -> Description:
        images, masks = zip(*rescaled(filled(image, mask), mask, self.scales), strict=True)
        levels = [as_feature(level) for level in self.descriptor.describe_batch(images, masks)]
        if sets := [level for level in levels if isinstance(level, LocalSet)]:
            return united(sets, sets[0].values.shape[1])
        return {
            f"{number}-{name}": block
            for number, level in enumerate(levels)
            if isinstance(level, Vectors)
            for name, block in level.split().items()
        }

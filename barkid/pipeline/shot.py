"""One photo while it is being worked on."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

import numpy as np

from barkid.contracts.components import Segmenter
from barkid.contracts.features import Array, Mask
from barkid.data.records import Photo
from barkid.errors import PhotoError
from barkid.photos.likeness import LIKENESS_VERSION, Fingerprint, likeness
from barkid.photos.loader import LOADER_VERSION, Content, Picture, decode, digest, read_content
from barkid.pipeline.bench import Bench
from barkid.pipeline.cache import Cache, cache_key
from barkid.pipeline.framing import SMALLEST_WORKING_SIDE, Frame, augmented, frame, resize_mask, working_side
from barkid.recipes.recipe import Branch, View

# Once a block this large has been freed, glibc keeps that much free memory for the next photo. Otherwise each
# photo's arrays go back to the system and are faulted in anew, which takes a fifth of the time.
np.empty(24 << 20, dtype=np.uint8)


class Shot:
    """Reads, decodes and segments a photo at most once, and only when the cache does not have the outcome."""

    def __init__(self, photo: Photo, bench: Bench) -> None:
        self.photo = photo
        self.bench = bench
        self._pictures: dict[int, Picture] = {}
        self._masks: dict[str, Mask] = {}
        self._frames: dict[str, Frame] = {}

    @cached_property
    def _content(self) -> Content:
        return read_content(self.photo.source, self.photo.name)

    @cached_property
    def _mask_content(self) -> Content | None:
        mask = self.photo.mask
        return None if mask is None else read_content(mask, f"the mask of {self.photo.name}")

    @cached_property
    def _digests(self) -> tuple[str, str | None]:
        known = self.bench.digests
        if self.photo not in known:
            mask = self._mask_content
            known[self.photo] = digest(self._content), None if mask is None else digest(mask)
        return known[self.photo]

    def _store(self, lasting: bool = True) -> Cache | None:
        return (self.bench.cache if lasting else None) or self.bench.scratch

    def recall(self, *what: Any, lasting: bool = True) -> dict[str, Array] | None:
        """What `keep` was given for this photo, in this run or an earlier one."""
        cache = self._store(lasting)
        return cache.get(cache_key(self._digests, LOADER_VERSION, what)) if cache else None

    def keep(self, arrays: dict[str, Array], *what: Any, lasting: bool = True) -> None:
        if cache := self._store(lasting):
            cache.put(cache_key(self._digests, LOADER_VERSION, what), arrays)

    def _cached(self, compute: Callable[[], dict[str, Array]], *what: Any) -> dict[str, Array]:
        if (arrays := self.recall(*what)) is None:
            self.keep(arrays := compute(), *what)
        return arrays

    def picture(self, side: int = SMALLEST_WORKING_SIDE) -> Picture:
        if side in self._pictures:
            return self._pictures[side]
        if kept := self.recall("picture", side):
            taken = float(kept["taken"]) if "taken" in kept else None
            picture = Picture(kept["pixels"], kept.get("visible"), reduced=True, taken=taken)
        else:
            picture = decode(self._content, self.photo.name, side)
        # A photo that was not reduced decodes as fast as the cache reads.
        if picture.reduced and self.bench.pictures.admits(picture.pixels.nbytes, self._store()) and not kept:
            arrays = _arrays(pixels=picture.pixels, visible=picture.visible, taken=picture.taken)
            self.keep(arrays, "picture", side)
        return self._pictures.setdefault(side, picture)

    def fingerprint(self) -> Fingerprint:
        """Having one also proves that the photo and its mask can be read."""

        def compute() -> dict[str, Array]:
            picture = self.picture()
            self._given_mask(SMALLEST_WORKING_SIDE)
            return _arrays(likeness=likeness(picture), taken=picture.taken)

        kept = self._cached(compute, "fingerprint", LIKENESS_VERSION)
        return Fingerprint(
            self._digests[0], kept["likeness"], float(kept["taken"]) if "taken" in kept else None
        )

    def mask(self, branch: Branch) -> Mask | None:
        """The user's own mask, or else the segmenter's, over `picture(working_side(branch))`."""
        side = working_side(branch)
        if self.photo.mask is not None:
            return self._given_mask(side)
        return self._segment(branch.segmenter, side) if branch.segmenter else None

    def frame(self, branch: Branch, view: View | None = None) -> Frame:
        key = self.bench.framing_key(branch)
        if key not in self._frames:
            picture = self.picture(working_side(branch))
            self._frames[key] = frame(picture.pixels, self.mask(branch), picture.visible, branch)
        result = augmented(self._frames[key], view) if view else self._frames[key]
        # Branches share a frame, so a descriptor that wrote to it would spoil the next one's.
        result.image.flags.writeable = result.mask.flags.writeable = False
        return result

    def _given_mask(self, side: int) -> Mask | None:
        if self._mask_content is None:
            return None
        height, width = self.picture(side).pixels.shape[:2]
        drawn = decode(self._mask_content, f"the mask of {self.photo.name}", side)
        levels = drawn.pixels.max(axis=2)
        if abs(np.log(levels.shape[0] / levels.shape[1] * width / height)) > 0.05:
            raise PhotoError(f"{self.photo.name}: its mask has another shape. Draw it on the upright photo.")
        marked = drawn.visible if drawn.visible is not None else levels > levels.max() // 2
        return resize_mask(marked, (height, width))

    def _segment(self, segmenter: Segmenter, side: int) -> Mask:
        key = cache_key(self.bench.identity(segmenter), side)
        if key in self._masks:
            return self._masks[key]
        pixels = self.picture(side).pixels

        def compute() -> dict[str, Array]:
            with (
                self.bench.registry.blaming(segmenter, [self.photo.name]),
                self.bench.timing(self.bench.identity(segmenter)),
            ):
                mask = np.asarray(segmenter.segment(pixels), dtype=bool)
                if mask.shape != pixels.shape[:2]:
                    raise ValueError(
                        f"it gave a mask of shape {mask.shape} for an image of shape {pixels.shape}"
                    )
            return {"bits": np.packbits(mask, axis=1)}

        bits = self._cached(compute, "mask", key)["bits"]
        mask = cast(Mask, np.unpackbits(bits, axis=1, count=pixels.shape[1]).view(bool))
        return self._masks.setdefault(key, mask)


def _arrays(**values: Any) -> dict[str, Array]:
    return {name: np.asarray(value) for name, value in values.items() if value is not None}

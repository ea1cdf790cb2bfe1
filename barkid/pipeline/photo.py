"""One photo while it is being worked on."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, cast

import attrs
import numpy as np

from barkid.contracts.components import Component, Lookup, Segmenter
from barkid.contracts.features import Array, Feature, LocalSet, Mask, Vectors
from barkid.data.records import Photo
from barkid.errors import PhotoError
from barkid.photos.likeness import LIKENESS_VERSION, Fingerprint, likeness
from barkid.photos.loader import LOADER_VERSION, Content, Picture, decode, digest, read_content
from barkid.photos.sources import Source
from barkid.pipeline.checked import checked_feature
from barkid.pipeline.framing import SMALLEST_WORKING_SIDE, Frame, augmented, frame, resize_mask, working_side
from barkid.pipeline.upright import likely_turns
from barkid.recipes.recipe import Branch, View
from barkid.recipes.registry import blaming
from barkid.runtime.cache import Cache, cache_key
from barkid.runtime.context import Digests, RunContext


@attrs.frozen(eq=False)
class Described:
    """One photo's feature. `flags` tell whether its mask came out empty, and whether it is blank."""

    feature: Feature
    flags: Array


class LoadedPhoto:
    """Reads, decodes, segments and describes a photo at most once, and only what the cache does not have.

    `seconds` has the CPU time of each segmenter and descriptor that really ran, by its key.
    """

    def __init__(self, photo: Photo, context: RunContext) -> None:
        self.photo, self.context = photo, context
        self.seconds: dict[str, float] = {}
        self._known_digests = context.digests.get(photo)
        self._pictures: dict[int, Picture] = {}
        self._likely_turns: dict[int, tuple[int, ...]] = {}
        self._masks: dict[str, Mask] = {}
        self._frames: dict[str, Frame] = {}
        self._described: dict[str, Described] = {}

    @staticmethod
    def of(photo: Photo | LoadedPhoto, context: RunContext) -> LoadedPhoto:
        return photo if isinstance(photo, LoadedPhoto) else LoadedPhoto(photo, context)

    @cached_property
    def _content(self) -> Content:
        return self._read(self.photo.source, self.photo.name, 0)

    @cached_property
    def _mask_content(self) -> Content | None:
        mask = self.photo.mask
        return None if mask is None else self._read(mask, f"the mask of {self.photo.name}", 1)

    def _read(self, source: Source, name: str, which: int) -> Content:
        """Other content than the run first saw would be cached under that one's digest."""
        content = read_content(source, name)
        if self._known_digests and digest(content) != self._known_digests[which]:
            raise PhotoError(f"{name}: it changed during the run. Run again.", code="photo_changed")
        return content

    @cached_property
    def digests(self) -> Digests:
        if self._known_digests:
            return self._known_digests
        return digest(self._content), None if self._mask_content is None else digest(self._mask_content)

    def _store(self, lasting: bool = True) -> Cache | None:
        return (self.context.cache if lasting else None) or self.context.scratch

    def recall(self, *what: Any, lasting: bool = True) -> dict[str, Array] | None:
        """What `keep` was given for this photo, in this run or an earlier one."""
        cache = self._store(lasting)
        return cache.get(cache_key(self.digests, LOADER_VERSION, what)) if cache else None

    def keep(self, arrays: dict[str, Array], *what: Any, lasting: bool = True) -> None:
        if cache := self._store(lasting):
            cache.put(cache_key(self.digests, LOADER_VERSION, what), arrays)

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
        if picture.reduced and (cache := self._store()) and cache.admits(picture.pixels.nbytes) and not kept:
            arrays = _arrays(pixels=picture.pixels, visible=picture.visible, taken=picture.taken)
            self.keep(arrays, "picture", side)
        return self._pictures.setdefault(side, picture)

    def fingerprint(self) -> Fingerprint:
        """Having one also proves that the photo and its mask can be read."""

        def compute() -> dict[str, Array]:
            picture = self.picture()
            self._given_mask(SMALLEST_WORKING_SIDE)
            return _arrays(likeness=likeness(picture), taken=picture.taken)

        _ = self._content, self._mask_content  # read, whatever the cache has
        kept = self._cached(compute, "fingerprint", LIKENESS_VERSION)
        return Fingerprint(
            self.digests[0], kept["likeness"], float(kept["taken"]) if "taken" in kept else None
        )

    def mask(self, branch: Branch) -> Mask | None:
        """The user's own mask, or else the segmenter's, over `picture(working_side(branch))`."""
        side = working_side(branch)
        if self.photo.mask is not None:
            return self._given_mask(side)
        return self._segment(branch.segmenter, side, self.turns(branch)) if branch.segmenter else None

    def frame(self, branch: Branch, view: View | None = None) -> Frame:
        key = self.context.framing_key(branch)
        if key not in self._frames:
            picture = self.picture(working_side(branch))
            framed = frame(picture.pixels, self.mask(branch), picture.visible, branch)
            self._frames[key] = augmented(framed, "turn-90") if self.turns(branch) else framed
        result = augmented(self._frames[key], view) if view else self._frames[key]
        # Branches share a frame, so a descriptor that wrote to it would spoil the next one's.
        result.image.flags.writeable = result.mask.flags.writeable = False
        return result

    def describe(self, branch: Branch) -> Feature:
        return next(describe([(self, None)], branch)).feature

    def turns(self, branch: Branch) -> int:
        """The quarter turns that stand the trunk upright, where the branch asks for that."""
        if not branch.upright:
            return 0
        side = working_side(branch)
        if side not in self._likely_turns:
            self._likely_turns[side] = likely_turns(self.picture(side).pixels)
        options = self._likely_turns[side]
        if len(options) > 1 and branch.segmenter and self.photo.mask is None:
            # A trunk that stands out from its background one way up only settles the doubt.
            for turns in options:
                if not self._segment(branch.segmenter, side, turns).all():
                    return turns
        return options[0]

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

    def _segment(self, segmenter: Segmenter, side: int, turns: int) -> Mask:
        key = cache_key(self.context.identity(segmenter), side, turns)
        if key in self._masks:
            return self._masks[key]
        pixels = self.picture(side).pixels

        def compute() -> dict[str, Array]:
            with _running(segmenter, self.context.identity(segmenter), [self]):
                image = np.ascontiguousarray(np.rot90(pixels, turns))
                mask = np.asarray(segmenter.segment(image), dtype=bool)
                if mask.shape != image.shape[:2]:
                    raise ValueError(
                        f"it gave a mask of shape {mask.shape} for an image of shape {image.shape}"
                    )
            return {"bits": np.packbits(np.rot90(mask, -turns), axis=1)}

        bits = self._cached(compute, "mask", key)["bits"]
        mask = cast(Mask, np.unpackbits(bits, axis=1, count=pixels.shape[1]).view(bool))
        return self._masks.setdefault(key, mask)


def describe(rows: Sequence[tuple[LoadedPhoto, View | None]], branch: Branch) -> Iterator[Described]:
    """Run a branch's descriptor on photos or views of them, in the batches that it likes."""
    descriptor = branch.descriptor
    if isinstance(descriptor, Lookup):
        yield from (_looked_up(descriptor, loaded.photo) for loaded, _ in rows)
        return
    for start in range(0, len(rows), descriptor.batch_size):
        batch = rows[start : start + descriptor.batch_size]
        key = batch[0][0].context.description_key(branch)
        found = {
            (photo, view): (not view and photo._described.get(key))
            or _unpacked(photo.recall(key, view, lasting=descriptor.cached))
            for photo, view in batch
        }
        if missing := [row for row, known in found.items() if known is None]:
            frames = [photo.frame(branch, view) for photo, view in missing]
            with _running(descriptor, key, [photo for photo, _ in missing]):
                given = descriptor.describe_batch([f.image for f in frames], [f.mask for f in frames])
                features = [
                    checked_feature(each, descriptor.gives, 1) for each, _ in zip(given, frames, strict=True)
                ]
            for (photo, view), feature, seen in zip(missing, features, frames, strict=True):
                found[photo, view] = described = Described(feature, np.array([seen.empty_mask, seen.blank]))
                photo.keep(_packed(described), key, view, lasting=descriptor.cached)
        for photo, view in batch:
            described = cast(Described, found[photo, view])
            yield described if view else photo._described.setdefault(key, described)


def _looked_up(descriptor: Lookup, photo: Photo) -> Described:
    with blaming(descriptor, [photo.name]):
        return Described(
            checked_feature(descriptor.look_up(photo.name), descriptor.gives, 1), np.zeros(2, bool)
        )


@contextmanager
def _running(component: Component, key: str, photos: Sequence[LoadedPhoto]) -> Iterator[None]:
    start = time.thread_time()
    with blaming(component, [each.photo.name for each in photos]):
        yield
    seconds = (time.thread_time() - start) / len(photos)
    for photo in photos:
        photo.seconds[key] = seconds
        photo.keep(_arrays(seconds=seconds), "seconds", key, lasting=False)


def _packed(described: Described) -> dict[str, Array]:
    feature = described.feature
    if isinstance(feature, LocalSet):
        return _arrays(values=feature.values, flags=described.flags, positions=feature.positions)
    blocks = [(name, str(length)) for name, length in feature.blocks.items()]
    return _arrays(values=feature.values, flags=described.flags, blocks=blocks)


def _unpacked(arrays: dict[str, Array] | None) -> Described | None:
    if arrays is None:
        return None
    if "positions" in arrays:
        return Described(LocalSet(arrays["values"], arrays["positions"]), arrays["flags"])
    blocks = {name: int(length) for name, length in arrays["blocks"].tolist()}
    return Described(Vectors(arrays["values"], blocks), arrays["flags"])


def _arrays(**values: Any) -> dict[str, Array]:
    return {name: np.asarray(value) for name, value in values.items() if value is not None}

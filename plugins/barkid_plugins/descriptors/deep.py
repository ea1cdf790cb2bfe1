from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, Self

import attrs
import numpy as np
from attrs.validators import and_, deep_iterable, ge, gt, le, matches_re, min_len

from barkid import Array, Description, Descriptor, Image, Mask, PluginError, State, Tensor
from barkid_plugins.descriptors._deep_graph import input_graph, pooled_graph, tokens_graph
from barkid_plugins.descriptors._loading import Loaded, Request
from barkid_plugins.descriptors._network import Intake, Network
from barkid_plugins.descriptors._onnx_network import OnnxNetwork, origin_of
from barkid_plugins.descriptors._pooling import network_input, pooled, shrunk, unpooled

_BUNDLED = "(bundled)"
_MAX_LAYERS = 64
_SMALL_SIDE = 336


def _layer_numbers(_: object, field: Any, layers: tuple[int, ...]) -> None:
    if len(set(layers)) < len(layers) or not all(0 < abs(layer) <= _MAX_LAYERS for layer in layers):
        raise ValueError(f"'{field.name}' must list different layers: 1 is the first, and -1 the last")


def _by_colour(_: object, field: Any, values: tuple[float, ...]) -> None:
    if len(values) not in (0, 1, 3):
        raise ValueError(f"'{field.name}' must list one number, or one each for red, green and blue")


@attrs.frozen(kw_only=True)
class Deep(Descriptor):
    """Pool the layers of a pretrained network: a plain vision transformer, or a convolutional one.

    DINOv2 (small, base or large) and ONNX files run on ONNX Runtime. Other networks need the `deep` extra.
    Each pooled layer is a block, such as `token-12` or `spread-3`. Layers count from 1, or back from -1; those
    of a convolutional network are its stages, and those of an ONNX file its outputs. Early layers tell of
    texture, and late ones of whole objects. A transformer's tokens are each scaled to a mean of 0 and a
    variance of 1 first. Pixels outside the mask are painted grey, and their patches are not pooled.

    Args:
        model: an ONNX file; or a Hugging Face id or a folder, with config.json, preprocessor_config.json and
            model.safetensors.
        revision: the branch, tag or commit on Hugging Face. Training fills in the commit.
        digest: identifies the weights, and any others are refused. Training fills it in.
        side: the photo is scaled to about this many pixels squared. It keeps its aspect, up to 4 to 1. An ONNX
            file that takes only one size gets that.
        token: layers whose class token is taken. Where the network has none, the mean stands in.
        mean: layers whose mean over the patches is taken.
        spread: layers whose standard deviation over the patches is taken.
        precision: with "int8", DINOv2 multiplies in 8 bits: far quicker, and its values move by about 7%.
            With "int8" or "auto", a network of the `deep` extra multiplies in bfloat16 where the processor
            can, and its values move by about 1%. An ONNX file runs as it is.
        pixel_mean: what is taken from red, green and blue, on a scale of 0 to 1. By default the network's own,
            and for an ONNX file ImageNet's.
        pixel_spread: what they are then divided by, with the same default.
        patch: the side of an ONNX file's patches, of which its input's sides are multiples. By default 32.
    """

    citation = "Oquab et al. 2023, DINOv2: Learning Robust Visual Features without Supervision"

    model: str = attrs.field(default="facebook/dinov2-small", validator=min_len(1))
    revision: str = attrs.field(default="main", validator=matches_re(r"(\w[\w-]*([./][\w-]+)*)?"))
    digest: str = attrs.field(default="", validator=matches_re(r"\w*(\+\w+)?"))
    side: int = attrs.field(default=224, validator=[ge(16), le(1024)])
    token: tuple[int, ...] = attrs.field(default=(-1,), validator=_layer_numbers)
    mean: tuple[int, ...] = attrs.field(default=(), validator=_layer_numbers)
    spread: tuple[int, ...] = attrs.field(default=(), validator=_layer_numbers)
    precision: Literal["float32", "auto", "int8"] = "float32"
    pixel_mean: tuple[float, ...] = attrs.field(
        default=(), validator=deep_iterable(and_(ge(0), le(1)), _by_colour)
    )
    pixel_spread: tuple[float, ...] = attrs.field(
        default=(), validator=deep_iterable(and_(gt(0), le(1)), _by_colour)
    )
    patch: int | None = attrs.field(default=None, validator=attrs.validators.optional([ge(1), le(256)]))

    _network: Any = attrs.field(default=None, eq=False, repr=False)

    def __attrs_post_init__(self) -> None:
        if not self._layers:
            raise ValueError("name a layer in at least one of 'token', 'mean' and 'spread'")

    @property
    def light(self) -> bool:
        return False

    @property
    def batch_size(self) -> int:
        return 32 if self._ready.batches else 1

    def pinned(self) -> Self:
        return self if self._network else self._with(self._request.find())

    def export(self, bundle: bool) -> tuple[Self, State]:
        ready = self.pinned()
        if ready.revision and not bundle:
            return attrs.evolve(ready, digest=origin_of(ready.digest)), {}
        digest, arrays = ready._network.bundle(ready.digest)
        return attrs.evolve(ready, model=ready.model if ready.revision else _BUNDLED, digest=digest), arrays

    def restore(self, arrays: State) -> Self:
        return self._with(self._request.restore(arrays))

    def describe(self, image: Image, mask: Mask) -> Description:
        return self.describe_batch([image], [mask])[0]

    def describe_batch(self, images: Sequence[Image], masks: Sequence[Mask]) -> list[Description]:
        network, intake, wanted = self._ready, self._intake, self._blocks
        inputs = [network_input(*photo, self.side, intake) for photo in zip(images, masks, strict=True)]
        groups = defaultdict(list)
        for at, pixels in enumerate(inputs):
            groups[pixels.shape if network.batches else at].append(at)
        descriptions: dict[int, Description] = {}
        for group in groups.values():
            batch = np.stack([inputs[at] for at in group])
            grid = batch.shape[1] // intake.patch, batch.shape[2] // intake.patch
            for at, states in zip(group, network.forward(batch, {layer for _, layer in wanted}), strict=True):
                vectors = {layer: pooled(state, grid, masks[at]) for layer, state in states.items()}
                descriptions[at] = {f"{how}-{layer}": vectors[layer][how] for how, layer in wanted}
        return [descriptions[at] for at in range(len(images))]

    def describe_patches(self, image: Image, mask: Mask) -> Array:
        pixels, patch = network_input(image, mask, self.side, self._intake), self._intake.patch
        grid = pixels.shape[0] // patch, pixels.shape[1] // patch
        (states,) = self._ready.forward(pixels[None], {layer for _, layer in self._blocks})
        maps = {layer: unpooled(state, grid, mask) for layer, state in states.items()}
        blocks = [maps[layer][how] for how, layer in self._blocks]
        # The stages of a convolutional network differ in size.
        rows, columns = (min(block.shape[axis] for block in blocks) for axis in (0, 1))
        return np.concatenate([shrunk(block, rows, columns) for block in blocks], axis=2)

    def graph(self, image: Tensor) -> Tensor:
        if not (isinstance(network := self._ready, OnnxNetwork) and network.converted):
            raise NotImplementedError(
                f"only DINOv2 can, from its checkpoint, and its model is {self.model!r}"
            )
        pixels, patches = input_graph(image, self.side, self._intake)
        layers = tokens_graph(network.content, pixels)
        return Tensor.join(pooled_graph(layers[layer - 1], patches)[how] for how, layer in self._blocks)

    @property
    def _blocks(self) -> list[tuple[str, int]]:
        return [
            (pooling, layer if layer > 0 else self._ready.depth + 1 + layer)
            for pooling in ("token", "mean", "spread")
            for layer in getattr(self, pooling)
        ]

    @property
    def _layers(self) -> tuple[int, ...]:
        return self.token + self.mean + self.spread

    @cached_property
    def _ready(self) -> Network:
        return self.pinned()._network

    @property
    def _intake(self) -> Intake:
        own = self._ready.intake
        mean, spread = (np.array(values, np.float32) for values in (self.pixel_mean, self.pixel_spread))
        return Intake(
            mean if mean.size else own.mean,
            spread if spread.size else own.spread,
            self.patch or own.patch,
            own.size,
        )

    @property
    def _request(self) -> Request:
        return Request(
            model=self.model,
            revision=self.revision,
            digest=self.digest,
            precision=self.precision,
            depth=max(self._layers) if min(self._layers) > 0 else None,
            few_patches=self.side <= _SMALL_SIDE,
        )

    def _with(self, loaded: Loaded) -> Self:
        if abs(furthest := max(self._layers, key=abs)) > loaded.network.depth:
            raise PluginError(
                f"The backbone {self.model!r} has {loaded.network.depth} layers, so it has no layer {furthest}. "
                "Set the descriptor's token, mean and spread to layers that it has."
            )
        return attrs.evolve(self, revision=loaded.revision, digest=loaded.digest, network=loaded.network)

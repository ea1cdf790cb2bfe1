"""What each kind of component is tried on. A trial's function takes the component, a `Keep`, and its input."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from barkid.contracts.components import Classifier, Component, Descriptor, Encoder, Fusion, Lookup, Segmenter
from barkid.contracts.features import Array, Form, Image, LocalSet, Mask, State, Vectors
from barkid.contracts.learning import Labelled, Stream
from barkid.drawing import SPECIES, draw_bark
from barkid.pipeline.calibration import log_softmax
from barkid.pipeline.checked import checked_feature
from barkid.runtime.pool import Pool

Keep = Callable[[Any, State], tuple[Any, State]]
"""Stands between fitting and use: it gives the component and the state to go on with."""

USUAL = "usual input"
_LABELS = np.repeat(np.arange(3), 12)
_TREES = np.arange(36) // 2
_BLOCKS = dict.fromkeys(("first", "second", "third"), 64)


@attrs.frozen
class Trial:
    """`run` gives arrays, and raises if their shape is wrong. The first array's rows are vectors, if any is."""

    name: str
    run: Callable[..., list[Array]]
    make_input: Callable[[], tuple[Any, ...]]


def trials_for(component: Component) -> list[Trial]:
    if isinstance(component, Lookup):
        return []  # it knows no drawn photo
    if isinstance(component, Segmenter | Descriptor):
        run = _segment if isinstance(component, Segmenter) else describe
        return [Trial(name, run, make) for name, make in _IMAGES.items()]
    if isinstance(component, Encoder):
        return [trial for form in component.takes for trial in _encoder_trials(form == "set")]
    if isinstance(component, Classifier):
        return [Trial(name, _classify, _bound(_vectors, rows)) for name, rows in _ROWS.items()]
    assert isinstance(component, Fusion)
    rows = _ROWS | ({"no rows to learn from": np.arange(0)} if component.joins == "scores" else {})
    return [Trial(name, _join, _bound(_vectors, chosen)) for name, chosen in rows.items()]


def _bound(make: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    return lambda: make(*arguments)


def textured_oval(height: int = 112, width: int = 128, number: int = 0) -> tuple[Image, Mask]:
    """Bark on white paper, and the mask of the bark."""
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    mask = (x / 0.9) ** 2 + (y / 0.75) ** 2 < 1
    bark = draw_bark(SPECIES[number], size=max(height, width))[:height, :width]
    return np.where(mask[..., None], bark, 245).astype(np.uint8), mask


def _whole(image: Array) -> tuple[Array, Mask]:
    return np.ascontiguousarray(image), np.ones(image.shape[:2], dtype=bool)


_IMAGES: Mapping[str, Callable[[], tuple[Array, Mask]]] = {
    USUAL: textured_oval,
    "another size": lambda: _whole(draw_bark(SPECIES[1], size=90)[:, :61]),
    "a tiny image (1×1)": lambda: _whole(draw_bark(SPECIES[2], size=32)[:1, :1]),
    "a tiny image (2×3)": lambda: _whole(draw_bark(SPECIES[2], size=32)[:2, :3]),
    "a thin image": lambda: _whole(draw_bark(SPECIES[2], size=90)[:4]),
    "a flat image, with no keypoints": lambda: _whole(np.full((64, 64, 3), 120, dtype=np.uint8)),
    "a black image": lambda: _whole(np.zeros((64, 64, 3), dtype=np.uint8)),
    "an empty mask": lambda: (textured_oval()[0], np.zeros((112, 128), dtype=bool)),
}

_ROWS = {
    USUAL: np.arange(36),
    "two species": np.arange(24),
    "a species with one photo": np.arange(25),
    "one photo of each species": np.array([0, 12, 24]),
}


def _segment(segmenter: Segmenter, keep: Keep, image: Image, _mask: Mask, workers: int = 1) -> list[Array]:
    mask = keep(segmenter, {})[0].segment(image)
    if mask.dtype != bool or mask.shape != image.shape[:2]:
        raise ValueError(
            f"it gave a {mask.dtype} array of shape {mask.shape}, not a bool one of {image.shape[:2]}"
        )
    return [mask]


def describe(descriptor: Descriptor, keep: Keep, image: Image, mask: Mask, workers: int = 1) -> list[Array]:
    descriptor = keep(descriptor, {})[0]
    outputs = Pool(workers).map(lambda _: descriptor.describe(image, mask), range(workers))
    return arrays_of(checked_feature(list(outputs)[-1], descriptor.gives, 1))


def arrays_of(feature: Vectors | LocalSet) -> list[Array]:
    return [feature.values, feature.positions] if isinstance(feature, LocalSet) else [feature.values]


def _vectors(rows: Array) -> tuple[Array, Array, Array]:
    """Histogram-like vectors of three species, the labels of some `rows` to learn from, and those rows."""
    random = np.random.default_rng(0)
    values = random.random((3, sum(_BLOCKS.values())))[_LABELS] + random.random((36, sum(_BLOCKS.values())))
    return values.astype(np.float32), _LABELS[rows], rows


def _sets(points: list[int], rows: Array) -> tuple[list[LocalSet], Array, Array]:
    random = np.random.default_rng(0)
    counts = np.resize(points, 36)
    sets = [
        LocalSet(random.random((n, 128)) + label, random.random((n, 2)))
        for n, label in zip(counts, _LABELS, strict=True)
    ]
    return sets, _LABELS[rows], rows


def _encoder_trials(local: bool) -> Iterator[Trial]:
    for name, rows in _ROWS.items():
        yield Trial(name, encode, _bound(_sets, [20], rows) if local else _bound(_vectors, rows))
    if local:
        yield Trial("some photos with no keypoints", encode, _bound(_sets, [0, 1, 20], _ROWS[USUAL]))
        yield Trial("no keypoints in any photo", encode, _bound(_sets, [0], _ROWS[USUAL]))
    else:
        yield Trial(
            "flat vectors", encode, lambda: (np.zeros_like(_vectors(_TREES)[0]), _LABELS, _ROWS[USUAL])
        )


def encode(
    encoder: Encoder, keep: Keep, features: Any, labels: Array, rows: Array, workers: int = 1
) -> list[Array]:
    local = isinstance(features, list)
    learn = [features[row] for row in rows] if local else Vectors(_view(features, rows), _BLOCKS)
    encoder, state = keep(encoder, encoder.fit(Stream.of(learn, labels, _TREES[rows], pool=Pool(workers))))
    form: Form = encoder.gives or ("set" if local else "vector")
    each = features[:3] if local else [Vectors(features[row : row + 1], _BLOCKS) for row in range(3)]
    alone = [checked_feature(encoder.encode(feature, state), form, 1).values for feature in each]
    if len({values.shape[1] for values in alone}) > 1:
        raise ValueError("the length of what it gives differs from photo to photo")
    if not local:
        together = checked_feature(encoder.encode(Vectors(features, _BLOCKS), state), form, len(features))
        _same_alone(together.values[:3], np.vstack(alone))
    return [np.vstack(alone)]


def _view(values: Array, rows: Array) -> Array:
    """The caller's own memory where it can be, so that writing to it shows."""
    return values if len(rows) == len(values) else values[rows]


def _same_alone(together: Array, alone: Array) -> None:
    if not np.allclose(together, alone, rtol=1e-3, atol=1e-3 * np.abs(together).max()):
        raise ValueError("a row's result depends on the rows that come with it")


def _classify(
    classifier: Classifier, keep: Keep, vectors: Array, labels: Array, rows: Array, workers: int = 1
) -> list[Array]:
    training = Labelled(_view(vectors, rows), labels, _TREES[rows], pool=Pool(workers))
    state, held_out = classifier.fit_with_held_out(training)
    classifier, state = keep(classifier, state)
    scores = np.asarray(classifier.score(vectors, state))
    if scores.shape != (len(vectors), training.species_count) or held_out.shape != (
        len(rows),
        scores.shape[1],
    ):
        raise ValueError(f"it gave scores of shape {scores.shape}, and out-of-fold ones of {held_out.shape}")
    _same_alone(scores[:1], classifier.score(vectors[:1], state))
    if len(rows) == len(vectors) and (scores.argmax(axis=1) == labels).mean() < 0.5:
        raise ValueError(
            "the highest score is mostly not that of the right species, on species that are far apart"
        )
    return [scores]


def misgrown(classifier: Classifier, keep: Keep) -> str | None:
    """Grow two species by the third and by more of their own rows, and then drop one."""
    vectors, labels, _ = _vectors(_ROWS[USUAL])
    rows = Labelled(vectors, labels, _TREES)
    first = (labels != 1) & (_TREES % 6 < 4)
    if not (summary := classifier.summarize(rows.subset(np.flatnonzero(first))[0])):
        return None
    classifier, summary = keep(classifier, summary)
    for array in summary.values():
        array.flags.writeable = False  # every later growth starts from it
    added, none = rows.take(np.flatnonzero(~first)), rows.take(np.arange(0))
    for former, more, expected in (([0, -1, 1], added, labels), ([1, 0], none, np.array([1, -1, 0])[labels])):
        scores = np.asarray(classifier.score(vectors, classifier.grow(summary, np.array(former), more)))
        if scores.shape != (len(vectors), len(former)) or not np.isfinite(scores).all():
            return f"with former = {former}, it gave scores of shape {scores.shape}, or that are not finite"
        for species in range(len(former)):
            if (scores[expected == species].argmax(axis=1) == species).mean() < 0.5:
                return f"with former = {former}, it seldom names species {species}, though they are far apart"
    return None


def _join(
    fusion: Fusion, keep: Keep, vectors: Array, labels: Array, rows: Array, workers: int = 1
) -> list[Array]:
    parts = {"bark": vectors[:, :3], "leaf": vectors[:, 3:6]}
    if fusion.joins == "scores":
        parts = {name: log_softmax(part + np.eye(3)[_LABELS]) for name, part in parts.items()}
    before = {name: part.copy() for name, part in parts.items()}
    fusion, state = keep(
        fusion, fusion.fit({name: _view(part, rows) for name, part in parts.items()}, labels)
    )
    joined = np.asarray(fusion.join(parts, state))
    if any(not np.array_equal(parts[name], before[name]) for name in parts):
        raise ValueError("it changed its input")
    if joined.ndim != 2 or len(joined) != len(vectors) or (fusion.joins == "scores" and joined.shape[1] != 3):
        raise ValueError(f"it gave an array of shape {joined.shape}")
    _same_alone(joined[:1], fusion.join({name: part[:1] for name, part in parts.items()}, state))
    return [joined]

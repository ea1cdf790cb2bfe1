"""Every built-in keeps the contract, and each check catches a component that does not."""

import importlib.util

import attrs
import numpy as np
import pytest

import barkid
import toys
from barkid.recipes.registry import default_registry
from barkid.testing import assert_contract, breaches
from support import cli

BUILT_IN = barkid.Registry.installed()
EXTRAS = {"surf": "mahotas"}


@pytest.mark.parametrize(
    ("kind", "name"), [key for key, entry in BUILT_IN.entries.items() if entry.package == "barkid"]
)
def test_every_built_in_keeps_the_contract_and_is_documented(kind, name, weights):
    if name in EXTRAS and not importlib.util.find_spec(EXTRAS[name]):
        pytest.skip(f"the extra {name} is not installed")
    component = BUILT_IN.component(kind, name)
    for field in attrs.fields(component):
        assert field.inherited or field.name.startswith("_") or f"{field.name}:" in component.__doc__
    if name == "deep":
        weights({"features": {"deep": {"descriptor": "deep"}}, "classifier": "ridge"})
    if not issubclass(component, barkid.Lookup):  # which knows no drawn photo
        assert_contract(component)


def descriptor(describe, **more):
    return attrs.frozen(
        type(
            "Broken", (barkid.Descriptor,), {"describe": lambda _, image, mask: describe(image, mask), **more}
        )
    )


def total(image, mask):
    return np.array([image[mask].sum()])


def darkens(image, mask):
    result = total(image, mask)
    image //= 2
    return result


def first_keypoint(image, mask):
    values = image[mask].astype(float)
    corners = values[values[:, 0] != values[:1, 0]] if len(values) > 6 else np.zeros((1, 3))
    return barkid.LocalSet(corners[[0]], np.zeros((1, 2)))


class KeepsItToItself(barkid.Encoder):
    def fit(self, training):
        object.__setattr__(self, "mean", training.vectors().values.mean(axis=0))
        return {}

    def encode(self, feature, state):
        return feature.values - getattr(self, "mean", 0)


class CentresOnTheBatch(barkid.Encoder):
    def encode(self, feature, state):
        return feature.values - feature.values.mean(axis=0)


class PeeksAtLabels(toys.Memorise):
    supervised = False


class NeedsKeypoints(barkid.Encoder):
    takes, gives = ("set",), "vector"

    def encode(self, feature, state):
        return feature.values.max(axis=0)


class LearnsAnObject(toys.Centroid):
    def fit(self, training):
        return super().fit(training) | {"helper": object()}


class GivesDistances(toys.Centroid):
    def score(self, vectors, state):
        return -super().score(vectors, state)


class NeedsTwoPhotos(toys.Centroid):
    def fit(self, training):
        assert np.bincount(training.labels).min() > 1
        return super().fit(training)


class ForgetsWhenGrown(toys.Centroid):
    def summarize(self, training):
        return self.fit(training)

    def grow(self, summary, former, added):
        return {"centres": summary["centres"][former]}


class Transposes(barkid.Segmenter):
    def segment(self, image):
        return image[..., 0].T > 9


class AddsInPlace(barkid.Fusion):
    joins = "scores"

    def join(self, parts, state):
        first, second = parts.values()
        first += second
        return first


@pytest.mark.parametrize(
    ("component", "breach"),
    [
        (descriptor(lambda image, mask: np.random.default_rng().random(3)), "is deterministic"),
        (descriptor(lambda image, mask: total(image, mask) * np.inf), "not finite"),
        (descriptor(lambda image, mask: mask.sum(axis=1)), "has a fixed length"),
        (descriptor(darkens), "leaves its input unchanged"),
        (descriptor(lambda image, mask: image.mean(axis=(0, 1))), "honours the mask"),
        (descriptor(lambda image, mask: image[1, 1]), "works on a tiny image (1×1)"),
        (descriptor(lambda image, mask: total(image, mask) / np.ptp(image)), "works on a flat image"),
        (descriptor(lambda image, mask: image[mask].max(axis=0)), "works on an empty mask"),
        (descriptor(first_keypoint, gives="set"), "with no keypoints"),
        (
            descriptor(total, describe_batch=lambda _, images, masks: [np.ones(1)] * len(images)),
            "is the same in a batch",
        ),
        (ForgetsWhenGrown, "grows from its summary"),
        (KeepsItToItself, "is the same after saving and loading"),
        (CentresOnTheBatch, "depends on the rows that come with it"),
        (PeeksAtLabels, "set supervised = True"),
        (NeedsKeypoints, "works on some photos with no keypoints"),
        (LearnsAnObject, "numeric arrays"),
        (GivesDistances, "mostly not that of the right species"),
        (NeedsTwoPhotos, "works on a species with one photo"),
        (Transposes, "not a bool one of (112, 128)"),
        (AddsInPlace, "changed its input"),
        (barkid.Descriptor, "can be built"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_each_check_catches_a_broken_component(component, breach):
    assert any(breach in str(found) for found in breaches(component))


def test_sound_components_pass_without_being_registered():
    for component in (descriptor(total), toys.MeanColour(scale=2), toys.Memorise, toys.Centroid, toys.Bright):
        assert breaches(component) == []


def test_the_command_names_the_component_its_file_and_the_rule(tmp_path, monkeypatch):
    monkeypatch.setattr(default_registry(), "entries", dict(BUILT_IN.entries))
    (tmp_path / "mine.py").write_text(
        "import barkid\nclass Nosy(barkid.Descriptor):\n"
        "    def describe(self, image, mask): return image.mean(axis=(0, 1))"
    )
    shown = cli("plugins", "check", "--plugin", tmp_path / "mine.py", status=1).stdout
    assert "nosy (descriptor, from mine.py): FAILED\n  honours the mask" in shown
    assert cli("plugins", "check", "hue").stdout == "hue (descriptor, from barkid): ok\n"

"""Files with a network in them: what they see of a photo, their layout, and what is refused."""

import resource

import attrs
import numpy as np
import onnx
import pytest

import backbones
import barkid
from barkid.testing import SPECIES, draw_bark
from exported import Exported, operators
from support import cli


def confidences(model, image):
    found = {each.species: each.confidence for each in model.identify(image, top_k=None).candidates}
    return [found[name] for name in model.species]


@pytest.mark.parametrize("resize", ["shrink", "long-side", "area", "square"])
def test_photos_of_any_size_are_framed_as_the_recipe_says(resize, tiny, tmp_path):
    model = tiny("size=72", f"resize={resize}")
    barkid.export_onnx(model, tmp_path / "model.onnx")
    file, photo = Exported(tmp_path / "model.onnx"), draw_bark(SPECIES[0], tree=9, size=700)
    for height, width in (8, 8), (30, 50), (72, 60), (300, 200), (9, 400), (700, 640):
        image = np.ascontiguousarray(photo[:height, :width])
        assert file.run(image)["confidences"] == pytest.approx(confidences(model, image), abs=0.03)


def test_the_file_is_standard_and_runs_one_network_once(tiny, backbone, tmp_path):
    other = f'features.other.descriptor={{use="deep", model="{backbone}", side=32, precision="int8"}}'
    barkid.export_onnx(tiny("features.deep.descriptor.precision=int8", other), tmp_path / "model.onnx")
    file = onnx.load(tmp_path / "model.onnx")
    nodes = list(operators(file.graph))
    assert {node.domain for node in nodes} == {""}
    assert [node.op_type for node in nodes].count("Conv") == 1
    # Signed weights overflow on some processors, and the browser's runtime lacks 64-bit floats.
    assert not {onnx.TensorProto.INT8, onnx.TensorProto.DOUBLE} & {
        each.data_type for each in file.graph.initializer
    }


def test_a_grown_model_opens_with_the_same_bytes(tiny, backbone, tmp_path):
    barkid.export_onnx(model := tiny(), tmp_path / "old.onnx")
    barkid.export_onnx(barkid.grow(model, drop=[model.species[0]]), tmp_path / "new.onnx")
    old, new = ((tmp_path / name).read_bytes() for name in ("old.onnx", "new.onnx"))
    weights = slice(20, (backbone / "model.safetensors").stat().st_size * 3 // 4)  # after the graph's length
    assert old != new
    assert old[weights] == new[weights]


def test_the_command_writes_the_same_file_each_time(tiny, tmp_path):
    tiny().save(tmp_path / "tiny.barkid", bundle=True)
    call = "export", "-m", tmp_path / "tiny.barkid", "-o", tmp_path / "tiny.onnx"
    assert "4 species" in cli(*call).stderr
    first = (tmp_path / "tiny.onnx").read_bytes()
    assert cli(*call, "-q").output == ""
    assert (tmp_path / "tiny.onnx").read_bytes() == first
    cli(*call, "--no-defaults")
    inputs = Exported(tmp_path / "tiny.onnx").session.get_inputs()
    assert [each.name for each in inputs] == ["image", "organ", "earlier", "allowed"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "either -o"),
        (("-o", "a.onnx", "--web", "site"), "either -o"),
        (("-o", "a.onnx", "--runtime", "."), "goes with --web"),
        (("-o", "a.barkid"), "End its name in .onnx"),
        (("-o", "mine.onnx"), "--force"),
    ],
)
def test_a_wrong_call_writes_nothing(arguments, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.onnx").write_text("my own")
    assert words in cli("export", *arguments, status=2).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"mine.onnx": "my own"}


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("features.deep.descriptor=hue", "The descriptor 'hue'.* no `graph` method"),
        ("classifier=knn", "The classifier 'knn'"),
        ('classifier={use="ridge", kernel="rbf"}', "'ridge'.* only its linear kernel"),
        ("subjects=true", "The descriptor 'overview'.* subjects=false"),
        ("segmenter=hsv-range", "The segmenter 'hsv-range'"),
    ],
)
def test_what_cannot_be_exported_is_named(override, words, tiny, tmp_path):
    with pytest.raises(barkid.ModelError, match=words) as refusal:
        barkid.export_onnx(tiny(override), tmp_path / "model.onnx")
    assert refusal.value.code == "not_exportable"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "overrides",
    [
        ['features.deep.encoders=["average-blocks", {use="normalize", per_block=true, power=0.5}, "pca"]'],
        ['features.deep.encoders=["standardize", {use="normalize", norm="l1"}]', "classifier=ridge"],
        ['features.deep.encoders=[{use="average-blocks", run=1}, "standardize"]'],
        ['classifier={use="logistic", hidden=4}'],
    ],
)
def test_other_components_export_too(overrides, tiny, tmp_path):
    barkid.export_onnx(model := tiny(*overrides), tmp_path / "model.onnx")
    image = draw_bark(SPECIES[1], tree=9, size=96)
    found = Exported(tmp_path / "model.onnx").run(image)["confidences"]
    assert found == pytest.approx(confidences(model, image), abs=0.003)


@attrs.frozen
class Doubled(barkid.Encoder):
    in_graph: float = 2

    def encode(self, feature, state):
        return feature.values * 2

    def graph(self, vectors, blocks, state):
        return vectors * self.in_graph


@attrs.frozen
class Brightness(barkid.Descriptor):
    rows_in_graph: int | None = None

    def describe(self, image, mask):
        return image[mask].sum(axis=0) / mask.size

    def graph(self, image):
        return image.astype(np.float32).slice(0, self.rows_in_graph, axis=0).reshape(-1, 3).mean(axis=0)


class Inheriting(Doubled):
    def encode(self, feature, state):
        return feature.values * 3


class Misspelt(Doubled):
    def graph(self, vectors, blocks, state):
        return vectors.op("Double")


class Forgetful(Doubled):
    def graph(self, vectors, blocks, state):
        vectors * 2


@pytest.mark.parametrize(
    ("encoder", "words"),
    [
        (Inheriting, "no `graph` method"),
        (Misspelt, "not valid.*Double"),
        (Forgetful, "'mine'.* not a barkid.Tensor"),
    ],
)
def test_a_plugins_mistake_writes_no_file(encoder, words, backbone, drawn, tmp_path):
    barkid.register(encoder, name="mine", registry=(registry := barkid.Registry.installed()))
    overrides = ['features.deep.encoders=["mine"]', "subjects=false"]
    model = barkid.train(
        drawn, barkid.load_recipe(backbones.recipe(backbone), overrides, registry=registry), workers=1
    )
    with pytest.raises(barkid.BarkidError, match=words):
        barkid.export_onnx(model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_file_past_2_gb_is_refused_before_it_is_built(backbone, drawn, tmp_path):
    @attrs.frozen
    class Huge(Doubled):
        def graph(self, vectors, blocks, state):
            return vectors * barkid.Tensor.of(np.zeros(2_000_000_001, np.uint8)).astype(np.float32).max()

    barkid.register(Huge, name="huge", registry=(registry := barkid.Registry.installed()))
    overrides = ['features.deep.encoders=["huge"]', "subjects=false"]
    model = barkid.train(
        drawn, barkid.load_recipe(backbones.recipe(backbone), overrides, registry=registry), workers=1
    )
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with pytest.raises(barkid.ModelError, match="at most 2 GB"):
        barkid.export_onnx(model, tmp_path / "model.onnx")
    # Zeros that are only read take no memory, whereas a copy of them would.
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 500_000
    assert not list(tmp_path.iterdir())


def test_the_contract_holds_a_graph_to_its_component(backbone):
    deep = barkid.load_recipe(backbones.recipe(backbone)).chains["any"].features["deep"].descriptor
    for right in Doubled(), Brightness(), deep, attrs.evolve(deep, precision="int8"):
        assert barkid.testing.breaches(right) == []
    for wrong in Doubled(2.02), Brightness(40):
        assert [each.rule for each in barkid.testing.breaches(wrong)] == ["is the same when exported"]

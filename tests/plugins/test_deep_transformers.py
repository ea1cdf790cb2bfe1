"""The `deep` descriptor beside transformers, and on the backbones that need it."""

import numpy as np
import pytest

import barkid
from backbones import (
    MEAN,
    REFUSE_SOCKETS,
    SPREAD,
    TINY_VIT,
    edit_config,
    error_between,
    noise,
    recipe,
    save_dinov2,
    save_scaling,
    vector,
    whole,
)
from barkid import PluginError
from barkid_plugins.descriptors.deep import Deep
from support import run_python

torch = pytest.importorskip("torch", reason="the deep extra is not installed")
transformers = pytest.importorskip("transformers", reason="the deep extra is not installed")


def save(folder, kind, seed=0):
    torch.manual_seed(seed)
    network = {
        "dinov2": lambda: transformers.Dinov2ForImageClassification(
            transformers.Dinov2Config(**TINY_VIT, image_size=32)
        ),
        "swiglu": lambda: transformers.Dinov2Model(
            transformers.Dinov2Config(**TINY_VIT, image_size=32, use_swiglu_ffn=True)
        ),
        "vit": lambda: transformers.ViTForImageClassification(
            transformers.ViTConfig(**TINY_VIT, image_size=48, intermediate_size=32)
        ),
        "resnet": lambda: transformers.ResNetForImageClassification(
            transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 12, 16, 20], depths=[1] * 4)
        ),
    }[kind]().eval()
    network.save_pretrained(folder)
    save_scaling(folder)
    return network.base_model


def hidden_states(network, image, **options):
    pixels = torch.from_numpy((image.astype(np.float32) / 255 - MEAN) / SPREAD).permute(2, 0, 1)[None]
    with torch.no_grad():
        return [state[0] for state in network(pixels, output_hidden_states=True, **options).hidden_states]


@pytest.mark.parametrize("registers", [0, 2])
@pytest.mark.parametrize("shape", [(32, 32), (16, 64), (48, 24), (96, 96), (16, 16)])
def test_dinov2s_graph_computes_what_transformers_does(tmp_path, registers, shape):
    network, image = (
        transformers.AutoModel.from_pretrained(save_dinov2(tmp_path, 0, registers)),
        noise(*shape),
    )
    states = [torch.layer_norm(state, [16]) for state in hidden_states(network, image)]
    descriptor = Deep(model=str(tmp_path), side=round(np.prod(shape) ** 0.5), mean=(1,), spread=(3,))
    expected = (
        states[3][0],
        states[1][1 + registers :].mean(0),
        states[3][1 + registers :].std(0, correction=0),
    )
    np.testing.assert_allclose(vector(descriptor, image), torch.cat(expected), atol=1e-5)


@pytest.mark.parametrize(("kind", "extra_tokens"), [("dinov2", 1), ("swiglu", 1), ("vit", 1)])
def test_a_transformer_is_pooled_as_transformers_computes_it(tmp_path, kind, extra_tokens):
    network, image = save(tmp_path, kind), noise(16, 64)
    options = {"interpolate_pos_encoding": True} if kind == "vit" else {}
    states = [torch.layer_norm(state, [16]) for state in hidden_states(network, image, **options)]
    blocks = Deep(model=str(tmp_path), side=32, mean=(1,), spread=(-2,)).describe(image, whole(image))
    expected = {
        "token-3": states[3][0],
        "mean-1": states[1][extra_tokens:].mean(0),
        "spread-2": states[2][extra_tokens:].std(0, correction=0),
    }
    assert list(blocks) == list(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(blocks[name], values, atol=1e-5)


@pytest.mark.parametrize("kind", ["swiglu", "vit", "resnet"])
@pytest.mark.parametrize("capable", [False, True])
def test_auto_precision_rounds_only_where_that_is_quick(tmp_path, monkeypatch, kind, capable):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": capable})
    save(tmp_path, kind, seed=10 + capable)  # other weights, so that no loaded network is shared
    exact, auto, int8 = (
        vector(Deep(model=str(tmp_path), side=64, mean=(1,), precision=precision), noise(64, 64))
        for precision in ("float32", "auto", "int8")
    )
    error = error_between(auto, exact)
    assert 0 < error < 0.03 if capable else error == 0
    np.testing.assert_array_equal(int8, auto)


def test_a_convolutional_network_is_pooled_by_stage(tmp_path):
    network, image = save(tmp_path, "resnet"), noise(64, 64)
    states = hidden_states(network, image)
    blocks = Deep(model=str(tmp_path), side=64, spread=(2,)).describe(image, whole(image))
    np.testing.assert_allclose(blocks["token-4"], states[4].mean((1, 2)), atol=1e-5)
    np.testing.assert_allclose(blocks["spread-2"], states[2].std((1, 2), correction=0), atol=1e-5)


def test_later_layers_are_not_built_and_change_nothing(tmp_path):
    save(tmp_path, "vit")
    early = Deep(model=str(tmp_path), side=32, token=(2,)).pinned()
    assert early._network.depth == 2
    both = Deep(model=str(tmp_path), side=32, token=(2, 3))
    np.testing.assert_array_equal(vector(early, noise(40, 30)), vector(both, noise(40, 30))[:16])


def test_only_the_masked_pixels_and_patches_count(tmp_path):
    network, image = save(tmp_path, "dinov2"), noise(32, 32)
    mask = whole(image)
    mask[8:] = False
    painted = np.where(mask[..., None], image, np.round(255 * MEAN))
    top_row = torch.layer_norm(hidden_states(network, painted)[1], [16])[1:5]
    descriptor = Deep(model=str(tmp_path), side=32, token=(), mean=(1,))
    np.testing.assert_allclose(vector(descriptor, image, mask), top_row.mean(0), atol=1e-5)


@pytest.mark.parametrize(("batches", "tolerance"), [(False, 0), (True, 1e-5)])
def test_a_batch_of_mixed_shapes_gives_each_photo_its_own_vector(tmp_path, monkeypatch, batches, tolerance):
    save(tmp_path, "vit")
    descriptor = Deep(model=str(tmp_path), side=32, spread=(2,)).pinned()
    images = [noise(*shape, seed) for seed, shape in enumerate([(40, 40), (20, 70), (50, 50), (20, 70)])]
    alone = [vector(descriptor, image) for image in images]
    monkeypatch.setattr(descriptor._network, "batches", batches)
    together = descriptor.describe_batch(images, [whole(image) for image in images])
    np.testing.assert_allclose([barkid.as_feature(d).values[0] for d in together], alone, 0, tolerance)


def test_a_bundle_holds_the_weights_once_and_runs_silently(tmp_path, drawn):
    save(folder := tmp_path / "vit", "vit")  # its spare keys invite a report
    one, two, photo = recipe(folder), recipe(folder), next(drawn.rglob("*.jpg"))
    two["features"]["early"] = {"descriptor": {"use": "deep", "model": str(folder), "side": 16, "token": [1]}}
    (model := barkid.train(drawn, two)).save(path := tmp_path / "model.barkid")
    growth = path.stat().st_size - len(barkid.train(drawn, one).to_bytes())
    assert growth < (folder / "model.safetensors").stat().st_size / 2
    code = "import barkid; print(barkid.load(sys.argv[1]).identify(sys.argv[2]).candidates[0].species)"
    assert (
        run_python(REFUSE_SOCKETS + code, path, photo).strip() == model.identify(photo).candidates[0].species
    )


def test_a_config_cannot_bring_code(tmp_path):
    save(folder := tmp_path, "vit")
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    code = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    edit_config(folder, auto_map=code, attn_implementation="no-such-kernel")
    assert vector(Deep(model=str(folder), side=32), noise(9, 9)).shape == (16,)
    edit_config(folder, model_type="home-made")
    with pytest.raises(PluginError, match="never runs a backbone's own code"):
        Deep(model=str(folder)).pinned()
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "model.safetensors").write_bytes(b"version https"), "is damaged"),
        (lambda folder: edit_config(folder, num_hidden_layers=4), "does not fit its config"),
        (lambda folder: edit_config(folder, model_type="bert"), "no image backbone"),
    ],
)
def test_a_wrong_folder_is_explained(tmp_path, spoil, message):
    save(tmp_path, "vit")
    spoil(tmp_path)
    with pytest.raises(PluginError, match=message):
        Deep(model=str(tmp_path)).pinned()

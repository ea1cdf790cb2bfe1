import gc
import json
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image as Pil

import barkid
from barkid import PluginError
from barkid_plugins.descriptors.deep import Deep
from support import run_python

torch = pytest.importorskip("torch", reason="the deep extra is not installed")
transformers = pytest.importorskip("transformers", reason="the deep extra is not installed")

MEAN, SPREAD = np.float32([0.4, 0.5, 0.6]), np.float32([0.2, 0.3, 0.25])
TINY_VIT = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "patch_size": 8}
COMMIT = "c0ffee" * 6 + "abcd"

REFUSE_SOCKETS = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("tried the network")
        raise OSError("no network")

sys.addaudithook(refuse)
sys.stderr = sys.stdout
"""


def save(folder, kind, seed=0):
    torch.manual_seed(seed)
    network = {
        "dinov2": lambda: transformers.Dinov2Model(transformers.Dinov2Config(**TINY_VIT, image_size=32)),
        "registers": lambda: transformers.Dinov2WithRegistersModel(
            transformers.Dinov2WithRegistersConfig(**TINY_VIT, image_size=32, num_register_tokens=2)
        ),
        "vit": lambda: transformers.ViTForImageClassification(
            transformers.ViTConfig(**TINY_VIT, image_size=48, intermediate_size=32)
        ),
        "resnet": lambda: transformers.ResNetForImageClassification(
            transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 12, 16, 20], depths=[1] * 4)
        ),
    }[kind]().eval()
    network.save_pretrained(folder)
    scaling = {"image_mean": MEAN.tolist(), "image_std": SPREAD.tolist()}
    (folder / "preprocessor_config.json").write_text(json.dumps(scaling))
    return network.base_model


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def hidden_states(network, image, **options):
    pixels = torch.from_numpy((image.astype(np.float32) / 255 - MEAN) / SPREAD).permute(2, 0, 1)[None]
    with torch.no_grad():
        return [state[0] for state in network(pixels, output_hidden_states=True, **options).hidden_states]


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8)


def whole(image):
    return np.ones(image.shape[:2], dtype=bool)


def vector(descriptor, image, mask=None):
    return barkid.as_feature(descriptor.describe(image, whole(image) if mask is None else mask)).values[0]


def recipe(model):
    descriptor = {"use": "deep", "model": str(model), "side": 32, "mean": [1], "spread": [1]}
    return {"features": {"deep": {"descriptor": descriptor}}, "classifier": "ridge"}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbone")
    save(folder, "dinov2")
    return folder


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "my-private-backbone")


@pytest.fixture
def hub_cache(saved, tmp_path, monkeypatch):
    """Hugging Face's cache as it is once `example/tiny` has been downloaded."""
    repository = tmp_path / "hub" / "models--example--tiny"
    shutil.copytree(saved, repository / "snapshots" / COMMIT)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(COMMIT)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return repository.parent


@pytest.mark.parametrize(("kind", "extra_tokens"), [("dinov2", 1), ("registers", 3), ("vit", 1)])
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


@pytest.mark.parametrize("kind", ["dinov2", "vit", "resnet"])
@pytest.mark.parametrize("capable", [False, True])
def test_auto_precision_rounds_only_where_that_is_quick(tmp_path, monkeypatch, kind, capable):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": capable})
    save(tmp_path, kind, seed=10 + capable)  # other weights, so that no loaded network is shared
    exact, auto = (
        vector(Deep(model=str(tmp_path), side=64, mean=(1,), precision=precision), noise(64, 64))
        for precision in ("float32", "auto")
    )
    error = np.linalg.norm(auto - exact) / np.linalg.norm(exact)
    assert 0 < error < 0.03 if capable else error == 0


def test_a_convolutional_network_is_pooled_by_stage(tmp_path):
    network, image = save(tmp_path, "resnet"), noise(64, 64)
    states = hidden_states(network, image)
    blocks = Deep(model=str(tmp_path), side=64, spread=(2,)).describe(image, whole(image))
    np.testing.assert_allclose(blocks["token-4"], states[4].mean((1, 2)), atol=1e-5)
    np.testing.assert_allclose(blocks["spread-2"], states[2].std((1, 2), correction=0), atol=1e-5)


def test_later_layers_are_not_built_and_change_nothing(saved):
    early = Deep(model=str(saved), side=32, token=(2,)).pinned()
    assert early._backbone.depth == 2
    both = Deep(model=str(saved), side=32, token=(2, 3))
    np.testing.assert_array_equal(vector(early, noise(40, 30)), vector(both, noise(40, 30))[:16])


def test_only_the_masked_pixels_and_patches_count(tmp_path):
    network, image = save(tmp_path, "dinov2"), noise(32, 32)
    mask = whole(image)
    mask[8:] = False
    painted = np.where(mask[..., None], image, np.round(255 * MEAN))
    top_row = torch.layer_norm(hidden_states(network, painted)[1], [16])[1:5]
    descriptor = Deep(model=str(tmp_path), side=32, token=(), mean=(1,))
    np.testing.assert_allclose(vector(descriptor, image, mask), top_row.mean(0), atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 900), (45, 70)])
def test_any_shape_and_mask_gives_a_finite_vector_that_ignores_the_outside(saved, shape):
    descriptor = Deep(model=str(saved), side=32, mean=(1,), spread=(1,))
    image, other = noise(*shape), noise(*shape, seed=1)
    for mask in (whole(image), ~whole(image), image[..., 0] > 100):
        values = vector(descriptor, image, mask)
        assert values.shape == (48,)
        assert np.isfinite(values).all()
        changed = np.where(mask[..., None], image, other)
        np.testing.assert_array_equal(vector(descriptor, changed, mask), values)


@pytest.mark.parametrize(("batches", "tolerance"), [(False, 0), (True, 1e-5)])
def test_a_batch_of_mixed_shapes_gives_each_photo_its_own_vector(saved, monkeypatch, batches, tolerance):
    descriptor = Deep(model=str(saved), side=32, spread=(2,)).pinned()
    images = [noise(*shape, seed) for seed, shape in enumerate([(40, 40), (20, 70), (50, 50), (20, 70)])]
    alone = [vector(descriptor, image) for image in images]
    monkeypatch.setattr(descriptor._backbone, "batches", batches)
    together = descriptor.describe_batch(images, [whole(image) for image in images])
    np.testing.assert_allclose([barkid.as_feature(d).values[0] for d in together], alone, 0, tolerance)


def test_threads_share_one_network_and_get_the_serial_answers(saved):
    images = [noise(30, 40, seed) for seed in range(16)]
    with ThreadPoolExecutor(8) as threads:
        pinned = list(threads.map(lambda side: Deep(model=str(saved), side=side).pinned(), range(32, 40)))
        threaded = list(threads.map(lambda image: vector(pinned[0], image), images))
    assert len({id(each._backbone) for each in pinned}) == 1
    np.testing.assert_array_equal(threaded, [vector(pinned[0], image) for image in images])


def test_new_weights_in_the_same_folder_are_never_served_old_features(folder, drawn):
    before = barkid.extract(drawn, recipe(folder)).features
    save(folder, "dinov2", seed=1)
    assert not np.allclose(barkid.extract(drawn, recipe(folder)).features, before, atol=0.01)


def test_a_model_records_its_weights_and_refuses_others(hub_cache, drawn):
    model, photo = barkid.train(drawn, recipe("example/tiny")), next(drawn.rglob("*.jpg"))
    content = model.to_bytes()
    snapshot = hub_cache / "models--example--tiny" / "snapshots" / COMMIT
    assert len(content) < len(model.to_bytes(bundle=True)) - (snapshot / "model.safetensors").stat().st_size
    assert COMMIT.encode() in content
    assert barkid.load(content).identify(photo).candidates == model.identify(photo).candidates
    save(snapshot, "dinov2", seed=1)
    with pytest.raises(PluginError, match="'example/tiny' has other weights than are needed"):
        barkid.load(content)
    shutil.rmtree(hub_cache)
    with pytest.raises(PluginError, match=r"cannot be had from Hugging Face.*--bundle"):
        barkid.load(content)


def test_a_model_from_a_folder_holds_the_weights_and_no_path(folder, drawn, tmp_path):
    edit_config(folder, _name_or_path=str(folder))
    model, photo = barkid.train(drawn, recipe(folder)), next(drawn.rglob("*.jpg"))
    expected = model.identify(photo).candidates
    shutil.rmtree(folder)
    model.save(path := tmp_path / "model.barkid")
    del model
    gc.collect()
    with zipfile.ZipFile(path) as archive:
        assert not any(b"my-private-backbone" in archive.read(name) for name in archive.namelist())
    loaded = barkid.load(path)
    assert loaded.identify(photo).candidates == expected
    assert barkid.load(loaded.to_bytes()).identify(photo).candidates == expected


def test_branches_that_share_weights_bundle_them_once(saved, drawn):
    one, two = recipe(saved), recipe(saved)
    two["features"]["early"] = {"descriptor": {"use": "deep", "model": str(saved), "side": 16, "token": [1]}}
    sizes = [len(barkid.train(drawn, table).to_bytes()) for table in (one, two)]
    assert sizes[1] - sizes[0] < (saved / "model.safetensors").stat().st_size / 2


def test_bundled_and_downloaded_weights_run_silently_with_no_network(hub_cache, drawn, tmp_path):
    save(hub_cache / "models--example--tiny" / "snapshots" / COMMIT, "vit")  # its spare keys invite a report
    model, photo = barkid.train(drawn, recipe("example/tiny")), next(drawn.rglob("*.jpg"))
    model.save(tmp_path / "bundled.barkid", bundle=True)
    model.save(tmp_path / "plain.barkid")
    (home := tmp_path / "home").mkdir()
    code = """
import os, barkid
folder, photo, downloaded = sys.argv[1:]
print(barkid.load(folder + "/bundled.barkid").identify(photo).candidates[0].species)
os.rename(downloaded, folder + "/later")
print(barkid.load(folder + "/plain.barkid").identify(photo).candidates[0].species)
"""
    env = {"HOME": str(home), "HF_HOME": str(home), "HF_HUB_CACHE": str(tmp_path / "later")}
    output = run_python(REFUSE_SOCKETS + code, tmp_path, photo, hub_cache, env=env)
    assert output.splitlines() == [model.identify(photo).candidates[0].species] * 2
    assert not list(home.iterdir())


def test_a_config_cannot_bring_code(folder):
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
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "It needs"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"version https"), "is damaged"),
        (lambda folder: (folder / "config.json").write_text("{"), "does not hold a backbone"),
        (lambda folder: edit_config(folder, num_hidden_layers=4), "does not fit its config"),
        (lambda folder: edit_config(folder, model_type="bert"), "no image backbone"),
    ],
)
def test_a_wrong_folder_is_explained(folder, spoil, message):
    spoil(folder)
    with pytest.raises(PluginError, match=message):
        Deep(model=str(folder)).pinned()


def test_wrong_layers_are_refused_before_any_photo(saved):
    for layer in (4, -4):
        with pytest.raises(PluginError, match=f"has 3 layers, so it has no layer {layer}"):
            Deep(model=str(saved), mean=(layer,)).pinned()
    for layers in ((), (0,), (2, 2)):
        with pytest.raises(ValueError, match="layer"):
            Deep(token=layers)


def test_without_the_extra_the_recipes_load_and_training_says_what_to_install(drawn):
    code = """
        import sys, barkid
        sys.modules["torch"] = None
        recipe = barkid.load_recipe("bark-deep")
        try:
            barkid.train(sys.argv[1], recipe)
        except barkid.PluginError as error:
            print(error)
    """
    assert "pip install 'barkid[deep]'" in run_python(code, drawn)


def test_dinov2_finds_a_flower_nearest_to_its_own_kind(shared):
    try:
        descriptor = Deep(side=112).pinned()
    except PluginError as error:
        pytest.skip(str(error))
    kinds = sorted((shared / "flowers17" / "train").iterdir())[:3]
    paths = [path for kind in kinds for path in sorted(kind.iterdir())[:2]]
    vectors = np.stack([vector(descriptor, np.asarray(Pil.open(path))) for path in paths])
    assert vectors.shape == (6, 384)
    assert (vectors @ vectors.T).argsort(axis=1)[:, -2].tolist() == [1, 0, 3, 2, 5, 4]

"""The `deep` descriptor on DINOv2, which needs no torch."""

import gc
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest
from PIL import Image as Pil
from safetensors.numpy import load_file, save_file

import barkid
from backbones import (
    edit_config,
    error_between,
    noise,
    recipe,
    save_dinov2,
    vector,
    whole,
)
from barkid import PluginError
from barkid_plugins.descriptors._session import open_session
from barkid_plugins.descriptors.deep import Deep
from support import run_python


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return save_dinov2(tmp_path_factory.mktemp("backbone"), registers=2)


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "my-private-backbone")


def test_8_bits_stay_near_float32_although_a_channel_is_far_out(folder):
    tensors = load_file(path := folder / "model.safetensors")
    tensors["encoder.layer.0.norm2.weight"][3] *= 100
    tensors["encoder.layer.0.mlp.fc1.weight"][:, 3] /= 100
    save_file(tensors, path)
    exact, auto, int8 = (
        vector(Deep(model=str(folder), side=32, precision=precision), noise(32, 32))
        for precision in ("float32", "auto", "int8")
    )
    np.testing.assert_array_equal(auto, exact)
    assert 0 < error_between(int8, exact) < 0.02


def test_weights_in_half_precision_are_read(folder, saved):
    tensors = load_file(saved / "model.safetensors")
    for kind in np.float16, ml_dtypes.bfloat16:
        save_file({name: each.astype(kind) for name, each in tensors.items()}, folder / "model.safetensors")
        half, full = (vector(Deep(model=str(each), side=32), noise(32, 32)) for each in (folder, saved))
        assert 0 < error_between(half, full) < 0.02


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 900), (45, 70)])
def test_any_shape_and_mask_gives_a_finite_vector_that_ignores_the_outside(saved, shape, precision):
    descriptor = Deep(model=str(saved), side=32, mean=(1,), spread=(1,), precision=precision)
    image, other = noise(*shape), noise(*shape, seed=1)
    for mask in (whole(image), ~whole(image), image[..., 0] > 100):
        values = vector(descriptor, image, mask)
        assert values.shape == (48,)
        assert np.isfinite(values).all()
        changed = np.where(mask[..., None], image, other)
        np.testing.assert_array_equal(vector(descriptor, changed, mask), values)


def test_a_photos_vector_does_not_depend_on_its_batch(saved):
    descriptor = Deep(model=str(saved), side=32, spread=(2,), precision="int8")
    images = [noise(*shape, seed) for seed, shape in enumerate([(40, 40), (20, 70), (50, 50), (20, 70)])]
    together = descriptor.describe_batch(images, [whole(image) for image in images])
    alone = [vector(descriptor, image) for image in images]
    np.testing.assert_array_equal([barkid.as_feature(each).values[0] for each in together], alone)


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_threads_share_one_network_and_get_the_serial_answers(saved, precision):
    images = [noise(30, 40, seed) for seed in range(16)]
    with ThreadPoolExecutor(8) as threads:
        pinned = list(
            threads.map(
                lambda side: Deep(model=str(saved), side=side, precision=precision).pinned(), range(32, 40)
            )
        )
        threaded = list(threads.map(lambda image: vector(pinned[0], image), images))
    assert len({id(each._network) for each in pinned}) == 1
    np.testing.assert_array_equal(threaded, [vector(pinned[0], image) for image in images])


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_new_weights_in_the_same_folder_are_never_served_old_features(folder, drawn, precision):
    before = barkid.extract(drawn, recipe(folder, precision=precision)).features
    save_dinov2(folder, seed=1, registers=2)
    assert not np.allclose(
        barkid.extract(drawn, recipe(folder, precision=precision)).features, before, atol=0.01
    )


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_model_from_a_folder_holds_the_weights_and_no_path(folder, drawn, tmp_path, precision):
    edit_config(folder, _name_or_path=str(folder))
    model, photo = barkid.train(drawn, recipe(folder, precision=precision)), next(drawn.rglob("*.jpg"))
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


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "It needs"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"version https"), "is damaged"),
        (lambda folder: (folder / "config.json").write_text("{"), "does not hold a backbone"),
        (lambda folder: edit_config(folder, num_hidden_layers=4), "does not fit its config"),
        (lambda folder: edit_config(folder, hidden_size=32), "does not fit its config"),
        (lambda folder: (folder / "config.json").write_text("[1]"), "does not hold a backbone"),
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


def test_dinov2_needs_no_torch_and_another_backbone_says_what_to_install(saved, folder):
    edit_config(folder, use_swiglu_ffn=True)
    code = """
        import sys, barkid
        from barkid_plugins.descriptors.deep import Deep
        sys.modules["torch"] = None
        Deep(model=sys.argv[1], precision="int8").pinned()
        try:
            Deep(model=sys.argv[2]).pinned()
        except barkid.PluginError as error:
            print(error)
    """
    assert "pip install '.[deep]'" in run_python(code, saved, folder)


def test_real_dinov2_in_8_bits_stays_near_float32_and_knows_like_flowers(shared, weights):
    weights(recipe(Deep().model))
    kinds = sorted((shared / "flowers17" / "train").iterdir())[:3]
    images = [np.asarray(Pil.open(path)) for kind in kinds for path in sorted(kind.iterdir())[:2]]
    descriptors = Deep(side=112), Deep(side=112, precision="int8")
    exact, int8 = (np.stack([vector(descriptor, image) for image in images]) for descriptor in descriptors)
    assert exact.shape == (6, 384)
    assert error_between(int8, exact) < 0.12
    assert (int8 @ int8.T).argsort(axis=1)[:, -2].tolist() == [1, 0, 3, 2, 5, 4]


def test_the_largest_8_bit_products_are_exact_on_this_processor():
    graph = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 20]> g (uint8[8, 64] a) => (int32[8, 16] y) {y = MatMulInteger(a, b)}'
    )
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.full((64, 16), 127, np.int8), "b"))
    (product,) = open_session(graph.SerializeToString()).run(None, {"a": np.full((8, 64), 255, np.uint8)})
    assert (product == 64 * 255 * 127).all()

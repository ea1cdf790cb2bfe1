import types

import attrs
import numpy as np
import pytest

import barkid
import toys
from support import run_python


def plugin(**hooks):
    return lambda: types.SimpleNamespace(**{name: barkid.hookimpl(hook) for name, hook in hooks.items()})


def test_a_plugin_that_fails_to_import_is_named_and_breaks_nothing_else():
    registry = toys.registry()
    registry.add_plugin(lambda: __import__("no_such_module"), "barkid-broken")
    assert "barkid-broken" in registry.problems[0]
    assert barkid.load_recipe("toy", registry=registry)
    with pytest.raises(barkid.RecipeError, match=r"barkid-broken failed to load.*no_such_module"):
        barkid.load_recipe("toy", ["classifier=theirs"], registry=registry)


def test_a_component_that_fails_to_import_breaks_only_recipes_that_use_it():
    registry = toys.registry()
    registry.add_plugin(plugin(barkid_classifiers=lambda: {"late": "no_such_module:Late"}), "barkid-late")
    assert barkid.load_recipe("toy", registry=registry)
    with pytest.raises(barkid.RecipeError, match=r"'late' \(from barkid-late\).*no_such_module"):
        barkid.load_recipe("toy", ["classifier=late"], registry=registry)


def test_a_repeated_name_is_reported_and_the_first_stays():
    registry = toys.registry()
    registry.add_plugin(plugin(barkid_classifiers=lambda: {"svm": toys.Centroid}), "barkid-twin")
    assert "barkid-twin repeats the name of the classifier 'svm'" in registry.problems[0]
    assert registry.component("classifier", "svm") is not toys.Centroid


def test_a_misspelled_hook_is_reported():
    registry = barkid.Registry()
    registry.add_plugin(plugin(barkid_descriptor=lambda: None), "barkid-typo")
    assert "unknown hook 'barkid_descriptor'" in registry.problems[0]


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda image: np.zeros((2, 2)), r"shape \(2, 2\)"),
        (lambda image: np.array([np.nan]), "not finite"),
        (lambda image: np.zeros(1 + image[0, 0, 0] % 2), "length must be fixed"),
        (lambda image: image.fill(0), "read-only"),
        (lambda image: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_descriptor_that_breaks_its_contract_is_named_with_its_package(result, message):
    @attrs.frozen
    class Wrong(barkid.Descriptor):
        def describe(self, image, mask):
            return result(image)

    registry = toys.registry()
    registry.add_plugin(plugin(barkid_descriptors=lambda: {"wrong": Wrong}), "barkid-wrong")
    recipe = barkid.load_recipe("toy", ["features.colour.descriptor=wrong"], registry=registry)
    with pytest.raises(barkid.PluginError, match=rf"'wrong' \(from barkid-wrong\).*{message}"):
        barkid.train(toys.data(toys.photos(toys.BARKS)), recipe, cache=False)


LOOSE = """
import attrs, numpy as np, barkid

@attrs.frozen
class RedShare(barkid.Descriptor):
    def describe(self, image, mask):
        return np.array([{factor} * image[mask][:, 0].mean()])
"""


def test_editing_a_loose_file_never_serves_stale_features(tmp_path):
    def extract(factor):
        (tmp_path / "mine.py").write_text(LOOSE.format(factor=factor))
        barkid.register_file(tmp_path / "mine.py", registry=registry)
        recipe = barkid.load_recipe("toy", ["features.colour.descriptor=red-share"], registry=registry)
        return barkid.extract(data, recipe, cache=tmp_path, workers=2).features

    registry, data = toys.registry(), toys.data(toys.photos(toys.BARKS, trees=2))
    np.testing.assert_allclose(extract(2), 2 * extract(1))


def test_registering_a_class_again_never_serves_stale_features(tmp_path):
    def extract(factor):
        @attrs.frozen
        class RedShare(barkid.Descriptor):
            def describe(self, image, mask):
                return np.array([factor])

        barkid.register(RedShare, registry=registry)
        recipe = barkid.load_recipe("toy", ["features.colour.descriptor=red-share"], registry=registry)
        return barkid.extract(data, recipe, cache=tmp_path).features[0, 0]

    registry, data = toys.registry(), toys.data(toys.photos(toys.BARKS, trees=2))
    assert (extract(1), extract(2)) == (1, 2)


@pytest.mark.parametrize(("source", "message"), [("x = (", "SyntaxError"), ("x = 1", "defines no component")])
def test_a_wrong_loose_file_is_an_error(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(barkid.PluginError, match=message):
        barkid.register_file(tmp_path / "mine.py", registry=barkid.Registry())


def test_announcing_imports_no_method():
    code = """
        import sys, barkid
        barkid.Registry.installed()
        print(sorted({"numba", "sklearn", "torch", "cv2", "scipy"} & set(sys.modules)))
    """
    assert run_python(code).strip() == "[]"


WRONGLY_DECLARED = [
    ("Encoder", 'takes = "set"; encode = print', "has `takes = 'set'`. Set it to a tuple: (\"set\",)"),
    ("Encoder", 'gives = "vectors"; encode = print', "has `gives = 'vectors'`. Set it to \"vector\" or"),
    ("Fusion", "join = print", 'does not set `joins`. Set it to "features" or "scores".'),
    ("Classifier", 'scores = "logits"; fit = score = print', "has `scores = 'logits'`. Set it to \"margin\""),
    ("Classifier", "fit = predict = print", "does not define score."),
    ("Descriptor", "gives = lambda self: 'set'; describe = print", "has `gives` as a method."),
    ("Segmenter", 'version = "1.0"; segment = print', "has `version = '1.0'`. Set it to a whole number."),
]


@pytest.mark.parametrize(("base", "body", "told"), WRONGLY_DECLARED)
def test_a_wrong_declaration_is_told_at_registration(tmp_path, monkeypatch, base, body, told):
    (tmp_path / "declared.py").write_text(f"import barkid\nclass Mine(barkid.{base}): {body}")
    kind, registry = base.lower(), barkid.Registry()
    with pytest.raises(barkid.PluginError) as refusal:
        barkid.register_file(tmp_path / "declared.py", registry=registry)
    assert f"the {kind} 'mine' (from declared.py). The class Mine {told}" in str(refusal.value)

    cls = registry.entries[kind, "mine"].target
    with pytest.raises(barkid.PluginError, match="The class Mine"):
        barkid.register(cls, registry=barkid.Registry())

    monkeypatch.setattr(toys, "Mine", cls, raising=False)
    registry.add_plugin(
        plugin(**{f"barkid_{kind}s": lambda: {"now": cls, "late": "toys:Mine"}}), "barkid-mine"
    )
    assert f"'now' (from barkid-mine). The class Mine {told}" in registry.problems[0]
    with pytest.raises(barkid.PluginError, match=r"'late' \(from barkid-mine\). The class Mine"):
        registry.component(kind, "late")


def test_a_shared_base_and_a_declaration_with_a_type_are_no_mistakes(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import attrs, barkid\n"
        "class Base(barkid.Fusion): pass\n"
        "@attrs.frozen\nclass Mine(Base):\n    joins: str = 'scores'\n    join = print"
    )
    barkid.register_file(tmp_path / "mine.py", registry=(registry := barkid.Registry()))
    assert registry.component("fusion", "mine")().joins == "scores"

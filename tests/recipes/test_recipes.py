import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import barkid
import toys
from barkid.data.records import ORGANS
from barkid.recipes.recipe import ANY_ORGAN
from support import run_capped

SIMPLE = """
about = "Écorce"
size = 100
[features.colour]
descriptor = { use = "mean-colour", scale = 2 }
encoders = [{ use = "normalize", power = 0.5 }, "standardize"]
[classifier]
use = "centroid"
"""


def chain(*arguments):
    return toys.recipe(*arguments).chains[ANY_ORGAN]


@pytest.mark.parametrize("name", list(barkid.Registry.installed().recipes))
def test_every_named_recipe_checks_and_survives_being_shown(name):
    recipe = barkid.load_recipe(name)
    assert recipe.about
    assert barkid.load_recipe(tomllib.loads(recipe.to_toml()), name=name) == recipe


def test_branches_inherit_the_framing_unless_they_have_their_own():
    features = chain(
        "toy",
        "size=64",
        "segmenter=bright",
        "features.b={descriptor='mean-colour', size=32, segmenter=false}",
    ).features
    assert (features["colour"].size, features["colour"].segmenter) == (64, toys.Bright())
    assert (features["b"].size, features["b"].segmenter) == (32, None)


def test_extends_merges_tables_and_finds_files_beside_the_recipe(tmp_path):
    (tmp_path / "base.toml").write_text(SIMPLE, "utf-8")
    (tmp_path / "mine.toml").write_text('extends = "base.toml"\nfeatures.colour.descriptor.scale = 3')
    branch = chain(tmp_path / "mine.toml").features["colour"]
    assert (branch.size, branch.descriptor.scale, len(branch.encoders)) == (100, 3.0, 2)


def test_another_component_drops_the_old_ones_parameters():
    table = tomllib.loads(SIMPLE)
    changed = chain(table, "features.colour.descriptor.use=pixels", "features.colour.encoders=['average']")
    assert changed.features["colour"].descriptor == toys.Pixels()


@pytest.mark.parametrize("key", ["encoders.0.power", "encoders[0].power"])
def test_set_reaches_into_lists(key):
    encoders = chain(tomllib.loads(SIMPLE), f"features.colour.{key}=0.25").features["colour"].encoders
    assert (encoders[0].power, len(encoders)) == (0.25, 2)


def test_set_reaches_into_an_organ_and_can_name_another_recipe_for_it():
    recipe = toys.recipe("toy-tree", "organs.bark.size=50", "organs.leaf=toy-local")
    assert recipe.chains["bark"].features["colour"].size == 50
    assert recipe.chains["leaf"].features["colour"].descriptor == toys.Pixels()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("clasifier=centroid", "clasifier: no such key. Did you mean 'classifier'?"),
        (
            "features.colour.descriptor.scael=2",
            "features.colour.descriptor.scael: no such key. Did you mean 'scale'?",
        ),
        (
            "classifier=centriod",
            "classifier.use: There is no classifier 'centriod'. Did you mean 'centroid'?",
        ),
        ("classifier=pixels", "it is among the descriptors"),
        ("features.colour.descriptor.scale=-1", "features.colour.descriptor: 'scale' must be > 0"),
        ("features.colour.descriptor.scale=nan", "scale: expected a number"),
        ("size=2.5", "\n  size: expected a whole number, not 2.5"),
        ("size=true", "size: expected a whole number"),
        ("resize=sqare", "Did you mean 'square'?"),
        ("augment=['miror']", "Did you mean 'mirror'?"),
        ("augment=mirror", "augment: expected a list"),
        ("features.colour.descriptor=pixels", "ends in a local set"),
        ("features.colour.encoders=['average']", "encoders.0: 'average' takes a set, but gets a vector"),
        ("fusion=product", "joins the scores"),
        ("fusion={use='concatenate', weights={color=2}}", "'color'"),
        ("unknown.features=['color']", "Did you mean 'colour'?"),
        ("features.colour=false", "add a table such as"),
        ("size", "expected KEY=VALUE"),
    ],
)
def test_a_mistake_names_its_key_and_the_remedy(override, message):
    with pytest.raises(barkid.RecipeError) as caught:
        toys.recipe("toy", override)
    assert message in str(caught.value)


def test_all_mistakes_are_listed_at_once_and_before_the_data_is_read():
    with pytest.raises(barkid.RecipeError, match=r"(?s)sise.*classifier\.use"):
        barkid.train("no such folder", "lcolbp", overrides=["sise=3", "classifier=svn"])


def test_a_misspelled_name_gets_the_nearest():
    with pytest.raises(barkid.RecipeError, match="Did you mean 'lcolbp'"):
        barkid.load_recipe("lcolpb")


def test_a_loop_of_extends_is_named(tmp_path):
    (tmp_path / "a.toml").write_text('extends = "b.toml"')
    (tmp_path / "b.toml").write_text('extends = "a.toml"')
    with pytest.raises(barkid.RecipeError, match="loop"):
        barkid.load_recipe(tmp_path / "a.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_recipes_as_windows_editors_save_them(tmp_path, encoding):
    (tmp_path / "r.toml").write_text(SIMPLE, encoding, newline="\r\n")
    assert toys.recipe(tmp_path / "r.toml") == barkid.load_recipe(
        tomllib.loads(SIMPLE), name="r", registry=toys.REGISTRY
    )


def test_recipes_past_the_limits_are_refused_under_a_cap(tmp_path):
    (tmp_path / "deep.toml").write_text("a = " + "[" * 100_000)
    (tmp_path / "dotted.toml").write_text("a." * 30 + "a = 1")
    with (tmp_path / "huge.toml").open("wb") as file:
        file.truncate(2**32)
    for number in range(12):  # each names the next six times
        organs = "\n".join(f'organs.{organ} = "fan{number + 1}.toml"' for organ in ORGANS)
        (tmp_path / f"fan{number}.toml").write_text(organs)
    (tmp_path / "fan12.toml").write_text("")
    code = """
        import sys, barkid
        for path in sys.argv[1:]:
            try:
                barkid.load_recipe(path)
            except barkid.RecipeError as error:
                print(error)
    """
    lines = run_capped(
        code, *(tmp_path / f"{name}.toml" for name in ("deep", "dotted", "huge", "fan0"))
    ).splitlines()
    for line, words in zip(lines, ["not valid TOML", "levels deep", "is over", "at most 200"], strict=True):
        assert words in line


WORDS = st.sampled_from(
    [
        *(
            "features",
            "colour",
            "descriptor",
            "encoders",
            "use",
            "classifier",
            "organs",
            "bark",
            "router",
            "fusion",
        ),
        *(
            "extends",
            "toy",
            "toy-tree",
            "size",
            "segmenter",
            "unknown",
            "augment",
            "balance",
            "weights",
            "0",
            "about",
        ),
        *("mean-colour", "pixels", "centroid", "pyramid", "concatenate", "organ"),
    ]
)
VALUES = st.recursive(
    WORDS | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=10,
)


def recipe_or_error(*arguments):
    try:
        return toys.recipe(*arguments)
    except barkid.RecipeError as error:
        return error


@given(st.sampled_from(["toy", "toy-tree", "lcolbp"]), st.dictionaries(WORDS, VALUES, max_size=3))
def test_any_table_gives_a_recipe_or_a_recipe_error(base, table):
    assert isinstance(recipe_or_error({"extends": base} | table), barkid.Recipe | barkid.RecipeError)


@given(
    st.sampled_from(["toy-local", "toy-tree"]),
    st.lists(WORDS, min_size=1, max_size=5),
    WORDS | st.text(max_size=9),
)
def test_any_override_gives_a_recipe_or_a_recipe_error(base, keys, value):
    assert isinstance(recipe_or_error(base, f"{'.'.join(keys)}={value}"), barkid.Recipe | barkid.RecipeError)


@given(st.integers(0, len(SIMPLE)), st.binary(max_size=6))
def test_any_file_gives_a_recipe_or_a_recipe_error(tmp_path, at, junk):
    (tmp_path / "r.toml").write_bytes(SIMPLE.encode()[:at] + junk + SIMPLE.encode()[at + 2 :])
    assert isinstance(recipe_or_error(tmp_path / "r.toml"), barkid.Recipe | barkid.RecipeError)

"""Small evaluations for the tests of reports."""

import attrs
import numpy as np

import barkid
import toys
from barkid.evaluation.metrics import Prediction, measure

CLOSE = {name: (100 + 5 * number, 100, 100) for number, name in enumerate("abcdefg")}
HOSTILE = (
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    r"$\broken{$ & {{ 7 * 7 }}",
    "=1+1",
    "_榉树" + "long" * 60,
)
_NOISE = np.random.default_rng(0).integers(256, size=(280, 280, 3), dtype=np.uint8)  # the hardest to compress


def evaluate(photos, *recipes, **options):
    return barkid.evaluate(toys.data(photos), list(recipes or [toys.recipe()]), cache=False, **options)


def hostile_evaluation():
    """Species, files, a recipe and a note with names that a page, a chart or a sheet could take for code."""
    colours = dict(zip([*HOSTILE, "not \udcff text \x01"], CLOSE.values(), strict=False))
    photos = [attrs.evolve(photo, name=photo.name + HOSTILE[0]) for photo in toys.photos(colours)]
    recipes = [attrs.evolve(toys.recipe(), name=name, about=name) for name in (HOSTILE[0], HOSTILE[2])]
    return attrs.evolve(evaluate(photos, *recipes), notes=HOSTILE[:1])


def of_many_species(count):
    """Made-up answers, three a species: one is taken for the next species, but all of 97's for 98."""
    names = [f"Species {number:04}" for number in range(count)]
    predictions = []
    for number, name in enumerate(names):
        for tree in range(3):
            wrong = tree == 0 or number == 97
            order = [names[(number + 1) % count], name][:: 1 if wrong else -1]
            result = barkid.Result(
                photos=(),
                status="ok",
                candidates=tuple(map(barkid.Candidate, order, (0.6, 0.4), strict=True)),
            )
            photo = barkid.Photo(_NOISE, f"{name}/{tree}", species=name)
            predictions.append(Prediction(photo, len(predictions), 1 + wrong, True, result))
    return _answering(names, predictions)


def of_a_flora(count=1000, answers=15):
    """Three recipes that scatter their mistakes over all species, which fills every card."""
    random = np.random.default_rng(0)
    names = [f"Metasequoia glyptostroboides {number}" for number in range(count)]
    photos = [barkid.Photo(_NOISE, f"{name}/{at}", species=name) for name in names for at in range(answers)]
    predictions = []
    for row, photo in enumerate(photos):
        order = dict.fromkeys([names[random.integers(count)] if row % 3 else photo.species, photo.species])
        candidates = tuple(map(barkid.Candidate, order, (0.6, 0.4), strict=False))
        result = barkid.Result(photos=(), status="ok", candidates=candidates)
        predictions.append(Prediction(photo, row // 5, len(order), True, result))
    one = _answering(names, predictions)
    return attrs.evolve(one, results=one.results * 3)


def _answering(names, predictions):
    small = evaluate(toys.photos(toys.BARKS))
    score = attrs.evolve(
        small.results[0],
        predictions=tuple(predictions),
        per_photo=measure(predictions, calibrated=True),
        training_trees=dict.fromkeys(names, 3),
    )
    return attrs.evolve(small, results=(score,), trees=dict.fromkeys(names, 3))


def report(evaluation, folder, **options):
    barkid.write_report(evaluation, folder / "report.html", **options)
    return folder / "report.html"


def rows(page, table):
    """The text of each cell of a table's body."""
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    return page.locator(f"#{table} tbody tr").evaluate_all(cells)

"""How well `survey` finds the trees of generated camera rolls, whose photos are real and new to the model.

    python benchmarks/survey_grouping.py ../shared/data/bark-and-leaf.csv [--choose]

`--choose` compares limits on seeds 0 to 19. Without it, the limits in use are scored on seeds 100 to 199.
"""

import argparse
import itertools
import math
from collections import Counter, defaultdict

import attrs
import numpy as np

import barkid
from barkid.photos.capture import Capture
from barkid.surveying.grouping import Limits, Sighting, find_trees
from barkid.surveying.roll import Entry
from barkid.surveying.trees import Namer

METRES_PER_DEGREE, GPS_NOISE = 111_195, 10
KINDS = {  # the least and the median seconds from one tree to the next, and the metres
    "park": (35, 130, 40),
    "avenue": (35, 80, 10),
    "hurried avenue": (15, 40, 10),
    "table": (10, 15, 0),
}
WALK = ("park", "avenue", "park")


@attrs.frozen
class Tree:
    """The gaps `allow` it if its first and last photos have a time, and no two are over 35 s apart."""

    photos: frozenset
    allow: bool


def roll(seed, pool, kinds=WALK, trees=20):
    """`pool` has, for each species, the confidences of some photos. An avenue is of one species."""
    rng, sightings, truth = np.random.default_rng(seed), [], []
    clock, spot, species = 1.8e9, np.zeros(2), None
    for kind in kinds:
        least, usual, spacing = KINDS[kind]
        for number in range(trees):
            if not number or "avenue" not in kind:
                species = rng.choice([name for name in pool if kind != "table" or name != species])
            clock += least + (usual - least) * rng.lognormal(0, 0.8)
            spot = spot + np.array([spacing * rng.uniform(0.5, 1.5), 0])
            times = []
            for shot in range(rng.integers(1, 3 if kind == "table" else 6)):
                clock += bool(shot) * rng.uniform(
                    *rng.choice([(1, 10), (10, 35), (35, 120)], p=[0.2, 0.77, 0.03])
                )
                back = rng.uniform(10, 25) * (rng.random() < 0.15)  # for a photo of the whole tree
                east, north = spot + rng.normal([0, back], GPS_NOISE)
                position = (
                    48 + north / METRES_PER_DEGREE,
                    9 + east / METRES_PER_DEGREE / math.cos(math.radians(48)),
                )
                capture = Capture(round(clock), 0, position if spacing and rng.random() > 0.05 else None)
                if rng.random() < 0.05:  # sent by a messenger
                    capture = Capture()
                confidences = pool[species][rng.integers(len(pool[species]))] if rng.random() > 0.03 else None
                sightings.append(Sighting(f"IMG_{len(sightings)}.jpg", capture, confidences))
                times.append(capture.clock)
            timed = list(filter(None, times))
            allow = len(times) == 1 or (times[0] and times[-1] and max(np.diff(timed)) <= 35)
            truth.append(Tree(frozenset(range(len(sightings) - len(times), len(sightings))), bool(allow)))
    return sightings, truth


def score(rolls, limits):
    """The shares of trees that are whole and alone, where the gaps allow and of all; and of rows that mix trees."""
    counts = Counter()
    for sightings, truth in rolls:
        rows = set(map(frozenset, find_trees(sightings, limits)))
        owner = {photo: tree for tree in truth for photo in tree.photos}
        counts.update(rows=len(rows), mixed=sum(len({owner[photo] for photo in row}) > 1 for row in rows))
        for tree in truth:
            whole = tree.photos in rows
            counts.update(trees=1, whole=whole, allowed=tree.allow, allowed_whole=whole and tree.allow)
    return (
        counts["allowed_whole"] / counts["allowed"],
        counts["whole"] / counts["trees"],
        counts["mixed"] / counts["rows"],
    )


def real_pool(data, model, most):
    """The test rows' photos, as the model sees them."""
    photos = defaultdict(dict)
    for photo in barkid.read_data(data).photos:
        if photo.split == "test" and photo.species in model.species:
            photos[photo.species][photo.name] = barkid.Photo(photo.source, photo.name)
    namer, rng = Namer(model, None, "en"), np.random.default_rng(0)
    chosen = [
        (name, photo) for name, own in photos.items() for photo in rng.permutation([*own.values()])[:most]
    ]
    pool = defaultdict(list)
    for (name, photo), outcome in zip(chosen, model.predict_many([each for _, each in chosen]), strict=True):
        pool[name].append(namer.sighting(Entry(photo, photo.name), outcome).confidences)
    right = [c is not None and model.species[c.argmax()] == name for name, own in pool.items() for c in own]
    print(
        f"{len(right)} photos of {len(pool)} species; {np.mean(right):.1%} are named rightly on their own.\n"
    )
    return dict(pool)


def show(label, rolls, limits):
    print(f"| {label} | {' | '.join(f'{share:.1%}' for share in score(rolls, limits))} |", flush=True)


def choose(pool):
    walks, tables = ([roll(seed, pool, kinds) for seed in range(20)] for kinds in (WALK, ["table"]))
    for pause in (35, 40, 45, 60):
        show(f"pause {pause}", walks, Limits(pause=pause))
    for reach in (40, 50, 60, 80):
        show(f"reach {reach}", walks, Limits(reach=reach))
    for agreement, sure in itertools.product((0.003, 0.01, 0.03, 0.1, 0.3, 1), (0.6, 0.8, 0.9, 0.95)):
        limits = Limits(agreement=(agreement,) * 2, sure=(sure,) * 2)
        show(f"agreement {agreement}, sure {sure}: walks", walks, limits)
        show("tables", tables, limits)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", help="a data set whose test rows the model has not seen")
    parser.add_argument("-m", "--model", help="by default, one trained on the train rows")
    parser.add_argument("--photos", type=int, default=12, help="the most of each species")
    parser.add_argument("--choose", action="store_true")
    options = parser.parse_args()
    model = barkid.load(options.model) if options.model else barkid.train(options.data)
    pool = real_pool(options.data, model, options.photos)
    print(
        "| rolls | whole and alone, where the gaps allow | of all trees | rows that mix trees |\n"
        + "| --- " * 4
        + "|"
    )
    if options.choose:
        return choose(pool)
    for label, kinds in {"parks and avenues": WALK, **{kind: [kind] for kind in KINDS}}.items():
        show(label, [roll(seed, pool, kinds) for seed in range(100, 200)], Limits())
    return None


if __name__ == "__main__":
    main()

"""Every named recipe: `barkid train` on a few species of each of its organs, then one photo on one thread."""

from functools import partial
from itertools import islice

from workshop import print_table, quickest

import barkid

SPECIES, PHOTOS_A_SPECIES = 5, 8
SOURCES = {"bark": "bark101/by-tree.csv", "leaf": "imageclef2011/manifest.csv", "flower": "flowers17"}


def sample(shop, organ):
    of_species = {}
    for photo in barkid.read_data(shop.data / SOURCES[organ]).photos:
        row = {
            "path": photo.source,
            "species": photo.species,
            "tree": photo.tree,
            "organ": organ,
            "type": photo.type,
        }
        of_species.setdefault(photo.species, []).append(row)
    plenty = (rows for rows in of_species.values() if len(rows) >= PHOTOS_A_SPECIES)
    return [
        row
        for rows in islice(plenty, SPECIES)
        for row in rows[:: len(rows) // PHOTOS_A_SPECIES][:PHOTOS_A_SPECIES]
    ]


def measure(shop, name, samples):
    chains = barkid.load_recipe(name).chains
    wanted = {chain.training.organ or "leaf" for chain in chains.values()} if len(chains) == 1 else set()
    wanted = wanted or {key.partition("-")[0] for key in chains}
    rows = [row for organ in SOURCES if organ in wanted for row in samples[organ]]
    path = shop.folder / "recipe.barkid"
    train = partial(
        shop.barkid,
        "train",
        shop.write_manifest("few", rows),
        "-r",
        name,
        "-o",
        path,
        cache=shop.empty_folder(),
    )
    cold, warm = train(), train()
    identify = partial(barkid.load(path).identify, organs=rows[0]["organ"])
    small, phone = 1000 * quickest(
        partial(identify, rows[0]["path"]), partial(identify, shop.phone), rounds=2
    )
    return f"`{name}`", len(rows), cold.seconds, warm.seconds, cold.megabytes, small, phone


def report(shop):
    shop.compile_libraries()
    samples = {organ: sample(shop, organ) for organ in SOURCES}
    first = shop.write_manifest("first", samples["leaf"][::4])
    # So that no timed run fetches or converts the network.
    shop.barkid("train", first, "-r", "leaf-deep", "-o", shop.folder / "recipe.barkid")
    names = sorted(
        name for name, recipe in barkid.Registry.installed().recipes.items() if recipe.package == "barkid"
    )
    print_table(
        [
            "recipe",
            "photos",
            "s to train, empty cache",
            "warm",
            "peak MB",
            "ms for a small photo",
            "phone photo",
        ],
        (measure(shop, name, samples) for name in names),
    )

"""Train each recipe of recipes.toml that has no model yet, and record its answers.

A released model here is never rebuilt: it stands for the files that users have. For a new component, or a new format
version, add a recipe and run `python tests/saved_models/add_missing.py`.
"""

import json
import tempfile
import tomllib
from pathlib import Path

import numpy as np
from PIL import Image

import barkid
from barkid.testing import SPECIES, draw_bark

HERE = Path(__file__).parent
SIDE = 96


def draw(organ, species, tree, photo=0):
    """Bark fills the frame. A "leaf" is an oval of the same texture on white."""
    texture = draw_bark(species, tree, photo, SIDE)
    y, x = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    inside = (x / 0.85) ** 2 + (y / (0.5 + 0.1 * SPECIES.index(species) + 0.01 * tree)) ** 2 < 1
    return texture if organ == "bark" else np.where(inside[..., None], texture, np.uint8(245))


def answers(model):
    """The log-confidences for each probe, and for both as one tree."""
    probes = {organ: HERE / f"drawn-{organ}.png" for organ in ("bark", "leaf")}
    results = {
        name: model.identify(photos) for name, photos in (probes | {"both": list(probes.values())}).items()
    }
    return {
        name: {
            "status": result.status,
            "organs": list(result.organs),
            "logs": {
                each.species: round(float(np.log(max(each.confidence, 1e-30))), 4)
                for each in result.candidates
            },
        }
        for name, result in results.items()
    }


def tiny_backbone(folder):
    import torch
    import transformers

    torch.manual_seed(0)
    shape = {
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "patch_size": 8,
        "image_size": 32,
    }
    transformers.Dinov2Model(transformers.Dinov2Config(**shape)).save_pretrained(folder)
    Path(folder, "preprocessor_config.json").write_text(
        json.dumps({"image_mean": [0.5] * 3, "image_std": [0.25] * 3})
    )
    return folder


def main():
    for organ in "bark", "leaf":
        if not (probe := HERE / f"drawn-{organ}.png").exists():
            Image.fromarray(draw(organ, SPECIES[2], tree=9)).save(probe)
    registry = barkid.Registry.installed()
    tables = tomllib.loads((HERE / "recipes.toml").read_text("utf-8"))
    for name, table in tables.items():
        registry.add_recipe(name, table, "saved models")
    for name, table in tables.items():
        if (path := HERE / f"{name}.barkid").exists():
            continue
        photos = [
            barkid.Photo(
                draw(organ, species, tree, photo),
                "drawn",
                species,
                str(tree),
                organ if "organs" in table or "extends" in table else None,
            )
            for organ, photo in (("bark", 0), ("bark", 1), ("leaf", 2), ("leaf", 3))
            for species in SPECIES[:3]
            for tree in range(4)
        ]
        with tempfile.TemporaryDirectory() as folder:
            key = {"deep": "features", "grown": "organs.bark.features"}.get(name)
            overrides = [f"{key}.deep.descriptor.model={tiny_backbone(folder)}"] if key else []
            recipe = barkid.load_recipe(name, overrides, registry=registry)
            later = tuple(photo for photo in photos if name == "grown" and photo.species == SPECIES[2])
            model = barkid.train(
                barkid.DataSet(tuple(each for each in photos if each not in later)), recipe, cache=False
            )
            (barkid.grow(model, barkid.DataSet(later), cache=False) if later else model).save(path)
        path.with_suffix(".json").write_text(json.dumps(answers(barkid.load(path)), indent=1) + "\n")


if __name__ == "__main__":
    main()

"""The network beside transformers, and the commands that run the ready model. NETWORK_PHOTOS sets their number."""

import os
from functools import partial
from statistics import median

import dinov2_probe
import numpy as np
import resnet18
import torch
import transformers
from commands import seconds
from workshop import print_table

import barkid
from barkid.recipes.recipe import ANY_ORGAN
from barkid.runtime.pool import Pool, all_cores

COUNT = int(os.environ.get("NETWORK_PHOTOS", "100"))
BATCHES = 1, 8


def report(shop):
    barkid.fetch()
    print_table(["work", "s", "peak MB", "beside", "s", "ratio"], rows(shop))


def rows(shop):
    yield descriptor(shop.barks[: max(16, COUNT // 4)])
    bare, one = partial(shop.python, "-c", "import numpy, cv2"), partial(shop.barkid, "identify", shop.phone)
    rounds = [(one(), bare()) for _ in range(6)][1:]
    ours, theirs = (median(run.seconds for run in runs) for runs in zip(*rounds, strict=True))
    yield (
        "`identify`, one phone photo",
        ours,
        rounds[0][0].megabytes,
        "`import numpy, cv2`",
        theirs,
        ours / theirs,
    )

    barks, leaves = (barkid.read_data(shop.data / name).photos for name in ("barkvn", "flavia/manifest.csv"))
    for organ, photos, count in ("leaf", leaves, 5), ("leaf", leaves, COUNT), ("bark", barks, COUNT):
        chosen = photos[:: len(photos) // count][:count]
        listed = [{"path": each.source, "species": each.species, "organ": organ} for each in chosen]
        sheet = shop.write_manifest(f"{organ}-{count}", listed)
        identify = shop.barkid("identify", sheet, "--format=jsonl").seconds
        grow = shop.barkid("train", sheet, "--from=europe-trees", "-o", shop.empty_folder() / "m.barkid")
        yield (
            f"`train --from`, {count} {organ} photos",
            grow.seconds,
            grow.megabytes,
            "`identify`",
            identify,
            grow.seconds / identify,
        )
    export = shop.barkid("export", "-o", shop.empty_folder() / "model.onnx")
    yield "`export`", export.seconds, export.megabytes, "`identify` of one", ours, export.seconds / ours


def descriptor(paths):
    deep = barkid.load_recipe("leaf-deep").chains[ANY_ORGAN].features["deep"].descriptor.pinned()
    mask = np.ones((resnet18.SIDE,) * 2, dtype=bool)
    ours = seconds(list, Pool.of(None).map(lambda path: deep.describe(resnet18.read(path), mask), paths))
    torch.set_num_threads(all_cores())
    network = transformers.AutoModel.from_pretrained(deep.model, dtype=torch.float32)
    dinov2_probe.class_tokens(network, paths[:2])
    theirs = min(seconds(dinov2_probe.class_tokens, network, paths, batch) for batch in BATCHES)
    return f"the descriptor, {len(paths)} photos", ours, "", "transformers in float32", theirs, ours / theirs

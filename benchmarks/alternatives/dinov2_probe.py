"""Fit a logistic regression to DINOv2's class token on a manifest's train rows, and score its test rows.

    python benchmarks/alternatives/dinov2_probe.py ../shared/data/bark101/by-tree.csv

It needs the `deep` extra, and runs plain transformers in float32.
"""

import argparse
import csv
import time
from pathlib import Path

import numpy as np
import torch
from resnet18 import BATCH, read_batches
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import AutoModel


@torch.inference_mode()
def class_tokens(network, paths, batch=BATCH):
    return np.concatenate([network(pixels).pooler_output for pixels in read_batches(paths, batch)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--model", default="facebook/dinov2-small")
    options = parser.parse_args()
    rows = list(csv.DictReader(options.manifest.read_text("utf-8").splitlines()))
    paths = np.array([options.manifest.parent / row["path"] for row in rows])
    species, split = (np.array([row[column] for row in rows]) for column in ("species", "split"))
    train, test = split == "train", split == "test"

    network = AutoModel.from_pretrained(options.model, dtype=torch.float32)
    probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    start = time.perf_counter()
    probe.fit(class_tokens(network, paths[train]), species[train])
    trained = time.perf_counter()
    ranked = probe.classes_[np.argsort(-probe.predict_proba(class_tokens(network, paths[test])))]
    per_photo = (time.perf_counter() - trained) / len(ranked)
    hits = ranked[:, :5] == species[test, None]
    print(f"top-1 {hits[:, 0].mean():.1%}, top-5 {hits.any(1).mean():.1%}")
    threads = torch.get_num_threads()
    print(f"{trained - start:.0f} s to train, {per_photo * 1000:.1f} ms a photo, {threads} threads")


if __name__ == "__main__":
    main()

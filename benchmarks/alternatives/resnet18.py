"""Fine-tune ResNet-18 on a manifest's train rows, and score its test rows.

    python benchmarks/alternatives/resnet18.py ../shared/data/bark101/by-tree.csv

It needs the `deep` extra. The network is written out because timm needs torchvision, which barkid does not.
"""

import argparse
import csv
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

SIDE = 224
BATCH = 32
MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
SPREAD = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


class Block(nn.Module):
    def __init__(self, given, width):
        super().__init__()
        stride = width // given
        self.conv1, self.bn1 = nn.Conv2d(given, width, 3, stride, 1, bias=False), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = nn.Conv2d(width, width, 3, 1, 1, bias=False), nn.BatchNorm2d(width)
        shrink = [nn.Conv2d(given, width, 1, stride, bias=False), nn.BatchNorm2d(width)]
        self.downsample = nn.Sequential(*(shrink if stride > 1 else []))

    def forward(self, x):
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


def pretrained(species_count):
    network = nn.Sequential()
    network.conv1, network.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
    network.relu, network.pool = nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    for layer, (given, width) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        network.add_module(f"layer{layer}", nn.Sequential(Block(given, width), Block(width, width)))
    network.average, network.flatten, network.fc = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)
    network.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    network.fc = nn.Linear(512, species_count)
    return network.to(memory_format=torch.channels_last)


def read(path):
    return cv2.resize(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def augment(image, rng):
    height, width = (SIDE * rng.uniform(0.6, 1, 2)).astype(int)
    top, left = rng.integers(SIDE - height + 1), rng.integers(SIDE - width + 1)
    crop = cv2.resize(image[top : top + height, left : left + width], (SIDE, SIDE))
    return crop[:, ::-1] if rng.random() < 0.5 else crop


def as_batch(images):
    return (torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255 - MEAN) / SPREAD


def read_batches(paths, size):
    for start in range(0, len(paths), size):
        yield as_batch([read(path) for path in paths[start : start + size]])


def fine_tune(network, images, labels, epochs):
    rng = np.random.default_rng(0)
    steps = -(-len(images) // BATCH)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, total_steps=epochs * steps)
    network.train()
    for _ in range(epochs):
        for rows in np.array_split(rng.permutation(len(images)), steps):
            scores = network(as_batch([augment(images[row], rng) for row in rows]))
            optimizer.zero_grad()
            nn.functional.cross_entropy(scores, labels[rows], label_smoothing=0.1).backward()
            optimizer.step()
            schedule.step()


@torch.inference_mode()
def score(network, paths, batch=BATCH):
    network.eval()
    return torch.cat([network(pixels) for pixels in read_batches(paths, batch)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--epochs", type=int, default=20)
    options = parser.parse_args()
    rows = list(csv.DictReader(options.manifest.read_text("utf-8").splitlines()))
    species = sorted({row["species"] for row in rows})
    paths, labels = {}, {}
    for split in ("train", "test"):
        paths[split] = [options.manifest.parent / row["path"] for row in rows if row["split"] == split]
        labels[split] = torch.tensor([species.index(row["species"]) for row in rows if row["split"] == split])

    torch.manual_seed(0)
    network = pretrained(len(species))
    start = time.perf_counter()
    fine_tune(network, [read(path) for path in paths["train"]], labels["train"], options.epochs)
    trained = time.perf_counter()
    hits = score(network, paths["test"]).topk(5).indices == labels["test"][:, None]
    per_photo = (time.perf_counter() - trained) / len(hits)
    print(f"top-1 {hits[:, 0].float().mean():.1%}, top-5 {hits.any(1).float().mean():.1%}")
    print(
        f"{trained - start:.0f} s to train, {per_photo * 1000:.1f} ms a photo, {torch.get_num_threads()} threads"
    )


if __name__ == "__main__":
    main()

"""How often the ready model tells the organ, on photos from sources that it was not trained on.

python benchmarks/europe_trees.py ../shared/data
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import barkid


def squashed(path):
    return np.asarray(Image.open(path).convert("RGB").resize((224, 224)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    sources = {
        "BarkVN trunks": ("bark", sorted(data.glob("barkvn/*/*"))),
        "Flavia's grey scans": ("leaf", sorted(data.glob("flavia/photos/*"))[::10]),
        "leaves on coloured paper": ("leaf", sorted(data.glob("leaf-masks/*.jpg"))),
        "ImageCLEF 2013 leaves": ("leaf", sorted(data.glob("imageclef2013-sample/*.jpg"))),
    }
    model = barkid.load()
    print("| photos | n | organ right | also when squashed to 224×224 |\n| --- | --: | --: | --: |")
    for name, (organ, paths) in sources.items():
        shares = [
            np.mean([result.organs == (organ,) for result in model.identify_many(photos)])
            for photos in (paths, map(squashed, paths))
        ]
        print(f"| {name} | {len(paths)} | {shares[0]:.0%} | {shares[1]:.0%} |")


if __name__ == "__main__":
    main()

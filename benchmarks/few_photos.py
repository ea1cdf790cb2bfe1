"""Write a manifest with all of another's test rows, but only the first few training photos of each tree or species.

    python benchmarks/few_photos.py ../shared/data/bark-and-leaf.csv few.csv

A network then scores it in a fraction of the time.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

LEAVES_OF_A_TREE, BARKS_OF_A_SPECIES = 4, 8


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("output", type=Path)
    manifest, output = vars(parser.parse_args()).values()
    seen = Counter()
    with (
        manifest.open(encoding="utf-8", newline="") as given,
        output.open("w", encoding="utf-8", newline="") as file,
    ):
        rows = csv.DictReader(given)
        writer = csv.DictWriter(file, rows.fieldnames)
        writer.writeheader()
        for row in rows:
            is_bark = row["organ"] == "bark"
            seen[key := (row["split"], row["species"], is_bark or row["tree"])] += 1
            if row["split"] == "test" or seen[key] <= (BARKS_OF_A_SPECIES if is_bark else LEAVES_OF_A_TREE):
                writer.writerow(row | {"path": manifest.parent.resolve() / row["path"]})


if __name__ == "__main__":
    main()

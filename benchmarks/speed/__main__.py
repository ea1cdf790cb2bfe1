"""Time barkid: every component and recipe, and beside the fastest alternative where there is one.

    python benchmarks/speed ../shared/data

It prints Markdown, runs on Linux, and needs the extras `deep` and `test`. Leave the machine idle meanwhile.
"""

import argparse
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from barkid.runtime.pool import ONE_THREAD_EACH

PARTS = ("methods", "commands", "network", "python_call", "components", "recipes", "cluster", "scale")
ON_REQUEST = ("largest", "survey", "field_work", "growth")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of shared photos")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=PARTS + ON_REQUEST,
        default=PARTS,
        help="`largest` trains on 100,000 photos, and `survey` writes 4 GB of them",
    )
    options = parser.parse_args()
    os.environ.update(ONE_THREAD_EACH, BARKID_KEEP_COMPILED="1")  # before NumPy loads
    sys.path.append(str(Path(__file__).parents[1] / "alternatives"))
    from workshop import Workshop

    with tempfile.TemporaryDirectory(prefix="barkid-speed-") as folder:
        shop = Workshop(options.data.resolve(), Path(folder))
        for part in options.only:
            print(f"\n## {part.capitalize()}")
            import_module(part).report(shop)


if __name__ == "__main__":
    main()

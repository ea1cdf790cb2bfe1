"""An app that embeds barkid: it keeps a log of the trees in a folder, with a subfolder of photos for each tree.

python examples/field_log.py FOLDER LOG.sqlite [MODEL]
"""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import barkid


def main(folder: str, log: str, model_file: str = "europe-trees") -> None:
    model = barkid.load(model_file)  # once: it can then serve any number of photos and threads
    trees = {tree.name: sorted(tree.iterdir()) for tree in sorted(Path(folder).iterdir()) if tree.is_dir()}
    trees = {name: photos for name, photos in trees.items() if photos}
    with closing(sqlite3.connect(log)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS trees (name PRIMARY KEY, species, details)")
        for name, result in zip(trees, model.identify_many(trees.values()), strict=True):
            species = result.candidates[0].species if result.status == "ok" else None
            database.execute(
                "REPLACE INTO trees VALUES (?, ?, ?)", (name, species, json.dumps(result.to_dict()))
            )
            print(f"{name}: {species or result.reason}")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except barkid.BarkidError as error:
        sys.exit(str(error))

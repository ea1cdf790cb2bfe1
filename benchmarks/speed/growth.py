"""Grow two models by the same 100 photos, where one first learned from ten times as many as the other."""

from scale import crops
from workshop import print_table

import barkid

LIGHT = "-rh180", "--set=classifier=lda"  # so that no network hides the model's own memory


def report(shop):
    added = barkid.read_data(shop.data / "barkvn").photos[:100]
    sheet = shop.write_manifest("added", [{"path": each.source, "species": each.species} for each in added])
    shop.compile_libraries()

    def measure(count):
        first, grown = (shop.empty_folder() / "m.barkid" for _ in range(2))
        shop.barkid("train", crops(shop, count, 100), *LIGHT, "-o", first)
        run = shop.barkid("train", sheet, "--organ=bark", "--from", first, "-o", grown)
        return f"{count:,}", first.stat().st_size / 1e6, run.seconds, run.megabytes

    print_table(["first photos", "MB of the model", "s to grow", "peak MB"], map(measure, (2_500, 25_000)))

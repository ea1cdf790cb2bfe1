"""Train `bark` on a collection the size of PlantCLEF's."""

from scale import measure
from workshop import print_table


def report(shop):
    shop.compile_libraries()
    print_table(
        ["photos", "classes", "s to train", "peak MB"], [measure(shop, 100_000, 1_000, identify=False)]
    )

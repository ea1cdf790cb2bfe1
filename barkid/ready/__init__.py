"""The models that ship with barkid. `benchmarks/ready/build.py` makes them."""

from pathlib import Path


def ready_file(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.barkid")

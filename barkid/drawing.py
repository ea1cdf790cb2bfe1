"""Drawn, bark-like textures, for the demo and for tests that must need no photo."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pil

from barkid.contracts.features import Array, Image

Noise = Callable[[float, float], Array]

_TEXTURES: dict[str, tuple[Callable[[Noise], Array], tuple[int, int, int]]] = {
    "Drawn furrowed": (lambda noise: np.minimum(np.abs(noise(3.5, 22)) * 1.3, 1), (125, 105, 85)),
    "Drawn banded": (lambda noise: np.clip(2.4 - 1.6 * noise(9, 1.2), 0, 1), (175, 165, 150)),
    "Drawn plated": (lambda noise: np.minimum(np.abs(noise(7, 9)) * 3, 1), (140, 110, 90)),
    "Drawn smooth": (lambda noise: 0.8 + 0.05 * noise(14, 14), (145, 140, 125)),
    "Drawn fibrous": (lambda noise: 0.65 + 0.16 * noise(0.8, 12), (135, 105, 85)),
    "Drawn mottled": (lambda noise: 0.65 + 0.2 * np.tanh(6 * noise(7, 7)), (150, 140, 110)),
}
SPECIES = tuple(_TEXTURES)


def draw_bark(species: str, tree: int = 0, photo: int = 0, size: int = 160) -> Image:
    """One of `SPECIES`. The photos of a tree share its scale and tint, as real ones do."""
    number = SPECIES.index(species)
    of_tree, of_photo = (
        np.random.default_rng([number, tree]),
        np.random.default_rng([number, tree, photo + 1]),
    )
    scale, tint = of_tree.uniform(0.7, 1.4) * size / 160, of_tree.uniform(0.88, 1.12, 3)

    def noise(width: float, height: float) -> Array:
        white = of_photo.standard_normal((size, size), dtype=np.float32)
        smooth = cv2.GaussianBlur(white, (0, 0), sigmaX=width * scale, sigmaY=height * scale)
        return (smooth - smooth.mean()) / smooth.std()

    texture, colour = _TEXTURES[species]
    light = (0.3 + 0.85 * texture(noise) + 0.04 * noise(0.8, 0.8)) * of_photo.uniform(0.85, 1.15)
    return np.clip(light[..., None] * tint * colour, 0, 255).astype(np.uint8)


def draw_data_set(
    folder: Path, species: int = len(SPECIES), trees: int = 5, photos: int = 2, size: int = 160
) -> Path:
    """Write `folder/species/tree/photo.jpg`, and give `folder` back."""
    for name in SPECIES[:species]:
        for tree in range(trees):
            (place := folder / name / f"tree{tree + 1}").mkdir(parents=True, exist_ok=True)
            for photo in range(photos):
                Pil.fromarray(draw_bark(name, tree, photo, size)).save(place / f"{photo + 1}.jpg", quality=92)
    return folder

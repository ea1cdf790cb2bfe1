"""See what a recipe makes of photos before it learns anything: masks, frames and descriptions."""

import io
import math
from collections.abc import Iterable, Mapping, Sequence

import attrs
import cv2
import numpy as np
from PIL import Image as Pil
from PIL import ImageDraw

from barkid.contracts.features import Image, Mask, Vectors
from barkid.data.records import Photo
from barkid.errors import PhotoError
from barkid.files import StrPath, replacing
from barkid.inputs import PhotoInput, as_photos
from barkid.pipeline.framing import resize_mask, working_side
from barkid.pipeline.photo import LoadedPhoto
from barkid.pipeline.routing import chains_for
from barkid.recipes.catalogue import default
from barkid.recipes.parsing import RecipeSource, load_recipe
from barkid.recipes.recipe import ANY_ORGAN, Branch, Recipe
from barkid.runtime.context import RunContext
from barkid.runtime.pool import Pool, Progress

_TILE = 220
_CAPTION = 30
_OUTLINE = (255, 60, 200)


@attrs.frozen(eq=False, kw_only=True)
class Seen:
    """One branch's view of one photo. `points` is None for a vector, and `overlay` is a small picture of the mask."""

    photo: str
    branch: str
    size: tuple[int, int]
    kept: float
    empty_mask: bool
    length: int
    points: int | None
    blocks: Mapping[str, int]
    overlay: Image = attrs.field(repr=False)


@attrs.frozen(eq=False)
class Inspection:
    seen: tuple[Seen, ...]
    errors: tuple[str, ...]

    def save(self, path: StrPath) -> None:
        """Write a contact sheet of the masks, as a PNG."""
        # Branches that share a segmenter share the very same overlay.
        tiles = list({id(each.overlay): each for each in reversed(self.seen)}.values())[::-1]
        columns = max(1, math.ceil(math.sqrt(len(tiles) * 1.5))) if len(tiles) > 4 else max(1, len(tiles))
        step_x, step_y = _TILE + 8, _TILE + _CAPTION + 8
        sheet = Pil.new("RGB", (columns * step_x + 8, math.ceil(len(tiles) / columns) * step_y + 8), "white")
        pen = ImageDraw.Draw(sheet)
        for number, tile in enumerate(tiles):
            x, y = 8 + number % columns * step_x, 8 + number // columns * step_y
            height, width = tile.overlay.shape[:2]
            sheet.paste(Pil.fromarray(tile.overlay), (x + (_TILE - width) // 2, y + _TILE - height))
            outcome = "empty mask: used whole" if tile.empty_mask else f"{tile.kept:.0%} kept"
            caption = f"{tile.photo[-36:]}\n{outcome} ({tile.branch})".encode(errors="replace").decode()
            pen.text(
                (x, y + _TILE + 2),
                caption,
                fill="darkred" if tile.empty_mask else "black",
                font_size=11,
                spacing=2,
            )
        sheet.save(content := io.BytesIO(), "PNG")
        with replacing(path) as file:
            file.write(content.getvalue())


def inspect(
    photos: Iterable[PhotoInput],
    recipe: RecipeSource = default("recipe"),
    *,
    overrides: Iterable[str] = (),
    workers: int | None = None,
    progress: Progress | None = None,
) -> Inspection:
    """Run a recipe's segmenters and descriptors on photos. A photo with no organ goes through every chain."""
    checked = load_recipe(recipe, overrides)
    records = [as_photos(photo)[0] for photo in photos]
    needed = {key for photo in records for key in _keys(checked, photo)}
    ready = checked.narrowed(key for key in checked.chains if key in needed).pinned()
    pool, context = Pool.of(workers, progress), RunContext(ready.registry)

    def attempt(photo: Photo) -> Sequence[Seen] | str:
        try:
            return _look(ready, LoadedPhoto(photo, context))
        except PhotoError as error:
            return str(error)

    outcomes = list(pool.track("Inspecting", pool.map(attempt, records), len(records)))
    seen = tuple(each for outcome in outcomes if not isinstance(outcome, str) for each in outcome)
    return Inspection(seen, tuple(outcome for outcome in outcomes if isinstance(outcome, str)))


def _keys(recipe: Recipe, photo: Photo) -> list[str]:
    return chains_for(photo, recipe.chains) or list(recipe.chains)


def _look(recipe: Recipe, loaded: LoadedPhoto) -> list[Seen]:
    seen = []
    overlays: dict[str, tuple[Image, float]] = {}
    for key in _keys(recipe, loaded.photo):
        for name, branch in recipe.chains[key].features.items():
            feature, frame = loaded.describe(branch), loaded.frame(branch)
            if (segmenter := loaded.context.identity(branch.segmenter)) not in overlays:
                pixels, mask = looked_at(loaded, branch)
                overlays[segmenter] = mask_overlay(pixels, mask, _TILE), float(mask.mean())
            seen.append(
                Seen(
                    photo=loaded.photo.name,
                    branch=name if key == ANY_ORGAN else f"{key}.{name}",
                    size=(frame.mask.shape[1], frame.mask.shape[0]),
                    kept=overlays[segmenter][1],
                    empty_mask=frame.empty_mask,
                    length=feature.values.shape[1],
                    points=None if isinstance(feature, Vectors) else len(feature.values),
                    blocks=feature.blocks if isinstance(feature, Vectors) else {},
                    overlay=overlays[segmenter][0],
                )
            )
    return seen


def looked_at(loaded: LoadedPhoto, branch: Branch) -> tuple[Image, Mask]:
    """The whole picture, and the pixels of it that the branch describes."""
    picture, mask = loaded.picture(working_side(branch)), loaded.mask(branch)
    shown = np.ones(picture.pixels.shape[:2], dtype=bool) if picture.visible is None else picture.visible
    return picture.pixels, shown if mask is None or loaded.frame(branch).empty_mask else mask & shown


def mask_overlay(pixels: Image, mask: Mask, side: int) -> Image:
    """The picture at this long side, dimmed outside the mask, which is outlined."""
    scale = side / max(mask.shape)
    height, width = (max(1, round(length * scale)) for length in mask.shape)
    small, kept = (
        cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA),
        resize_mask(mask, (height, width)),
    )
    overlay = np.where(kept[..., None], small, small // 3).astype(np.uint8)
    overlay[kept & (cv2.erode(kept.view(np.uint8), np.ones((3, 3), np.uint8)) == 0)] = _OUTLINE
    return overlay

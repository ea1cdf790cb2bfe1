"""Draw an explanation."""

import io
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import Image as Pil
from PIL import ImageDraw, ImageOps

from barkid.contracts.features import Image, Mask
from barkid.explanation import similar
from barkid.explanation.regions import LEAST_SUPPORT, Region
from barkid.files import StrPath, replacing
from barkid.inspection import mask_overlay
from barkid.photos.loader import decode

if TYPE_CHECKING:
    from barkid.explanation.explaining import Explanation, Reasons

_SIDE, _TEXT, _GAP = 480, 520, 24
_WIDTH = _SIDE + _TEXT + 3 * _GAP
_MARKED = 4
_MARK, _INK, _FAINT = (255, 214, 10), (28, 36, 30), (92, 102, 94)
_KEY = "Yellow frames: the regions that speak most for the answer. Dimmed: not looked at."


def marked(pixels: Image, mask: Mask, regions: Sequence[Region]) -> Image:
    """The photo, dimmed outside the mask, with the strongest regions framed: the thicker, the stronger."""
    picture = mask_overlay(pixels, mask, _SIDE)
    strongest = sorted(regions, key=lambda region: -region.support)[:_MARKED]
    for region in strongest:
        if region.support >= max(LEAST_SUPPORT, strongest[0].support / 2):
            corners = np.reshape(region.box, (2, 2)) * picture.shape[1::-1] + [[4], [-4]]
            start, end = corners.round().astype(int).tolist()
            thickness = round(3 * region.support / strongest[0].support)
            cv2.rectangle(picture, start, end, _INK, thickness + 2)
            cv2.rectangle(picture, start, end, _MARK, thickness)
    return picture


def write_picture(explanation: "Explanation", path: StrPath) -> None:
    result = explanation.result
    ranked = ",  ".join(f"{each.species} {min(each.confidence, 0.99):.0%}" for each in result.candidates[:3])
    title = ranked if result.status == "ok" else f"Unknown. {result.reason}"
    parts = [_text([title], _WIDTH - 2 * _GAP, 24), *map(_row, explanation.reasons)]
    _stacked([*parts, _text([_KEY], _WIDTH - 2 * _GAP, 14, _FAINT)], _GAP).save(
        content := io.BytesIO(), "PNG"
    )
    with replacing(path) as file:
        file.write(content.getvalue())


def _row(reasons: "Reasons") -> Pil.Image:
    column = [_text([reasons.photo[-120:]], _TEXT, 14, _FAINT), _text(reasons.lines(), _TEXT, 18)]
    if reasons.similar:
        column.append(strip := Pil.new("RGB", (_TEXT, similar.SIDE), "white"))
        for number, each in enumerate(reasons.similar):
            pixels = decode(each.jpeg, "a thumbnail in the model", similar.SIDE).pixels
            strip.paste(Pil.fromarray(pixels), (number * (similar.SIDE + 8), 0))
    words = _stacked(column, 0)
    row = Pil.new("RGB", (_WIDTH - 2 * _GAP, max(len(reasons.picture), words.height)), "white")
    row.paste(Pil.fromarray(reasons.picture))
    row.paste(words, (_SIDE + _GAP, 0))
    return row


def _text(lines: Sequence[str], width: int, size: int, colour: tuple[int, int, int] = _INK) -> Pil.Image:
    blocks = []
    for line in lines:
        wrapped = textwrap.wrap(
            line.encode(errors="replace").decode(), round(width / size / 0.53), max_lines=8
        )
        blocks.append(block := Pil.new("RGB", (width, round(size * (1.35 * len(wrapped) + 0.45))), "white"))
        for number, part in enumerate(wrapped):
            ImageDraw.Draw(block).text((0, 1.35 * size * number), part, fill=colour, font_size=size)
    return _stacked(blocks, 0)


def _stacked(parts: Sequence[Pil.Image], gap: int) -> Pil.Image:
    tops = np.cumsum([0, *(part.height + gap for part in parts)]).tolist()
    stack = Pil.new("RGB", (max(part.width for part in parts), tops[-1] - gap), "white")
    for part, top in zip(parts, tops, strict=False):
        stack.paste(part, (0, top))
    return ImageOps.expand(stack, gap, "white")

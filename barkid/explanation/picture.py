"""Draw an explanation."""

import io
import textwrap
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pil
from PIL import ImageDraw, ImageFont, ImageOps

from barkid.contracts.features import Image, Mask
from barkid.explanation import similar
from barkid.explanation.reasons import Reasons, shown
from barkid.files import StrPath, replacing
from barkid.inspection import mask_overlay
from barkid.photos.loader import decode
from barkid.pipeline.framing import resize_mask
from barkid.pipeline.results import Result

_SIDE, _TEXT, _GAP = 480, 520, 24
_WIDTH = _SIDE + _TEXT + 3 * _GAP
_MARK, _INK, _FAINT = (255, 214, 10), (28, 36, 30), (92, 102, 94)


def marked(pixels: Image, mask: Mask, area: Mask | None) -> Image:
    """The photo, dimmed outside the mask, with the area outlined."""
    picture = mask_overlay(pixels, mask, _SIDE)
    if area is not None:
        inside = resize_mask(area, picture.shape[:2]).view(np.uint8)
        outlines, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        for colour, thickness in (_INK, 5), (_MARK, 2):
            cv2.drawContours(picture, outlines, -1, colour, thickness, cv2.LINE_AA)
    return picture


def write_picture(result: Result, reasons: Sequence[Reasons], path: StrPath) -> None:
    likely = (each for each in result.candidates[:3] if each.confidence >= 0.01)
    ranked = ",  ".join(f"{shown(each)} {min(each.confidence, 0.99):.0%}" for each in likely)
    headline, width = result.headline[:1].upper() + result.headline[1:], _WIDTH - 2 * _GAP
    title = [_text([headline], width, 24), _text([result.reason or ranked], width, 16, _FAINT)]
    _stacked([_stacked(title, 0), *map(_row, reasons)], _GAP).save(content := io.BytesIO(), "PNG")
    with replacing(path) as file:
        file.write(content.getvalue())


def _row(reasons: Reasons) -> Pil.Image:
    column = [_text([reasons.photo[-120:]], _TEXT, 14, _FAINT), _text(reasons.lines() or [""], _TEXT, 18)]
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
    import matplotlib  # for its font, as Pillow's own has no accents

    font, blocks = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size), []
    for line in lines:
        wrapped = textwrap.wrap(
            line.encode(errors="replace").decode(), round(width / size / 0.58), max_lines=8
        )
        blocks.append(block := Pil.new("RGB", (width, round(size * (1.35 * len(wrapped) + 0.45))), "white"))
        for number, part in enumerate(wrapped):
            ImageDraw.Draw(block).text((0, 1.35 * size * number), part, fill=colour, font=font)
    return _stacked(blocks, 0)


def _stacked(parts: Sequence[Pil.Image], gap: int) -> Pil.Image:
    tops = np.cumsum([0, *(part.height + gap for part in parts)]).tolist()
    stack = Pil.new("RGB", (max(part.width for part in parts), tops[-1] - gap), "white")
    for part, top in zip(parts, tops, strict=False):
        stack.paste(part, (0, top))
    return ImageOps.expand(stack, gap, "white")

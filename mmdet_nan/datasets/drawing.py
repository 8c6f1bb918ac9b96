"""Boxes and captions on a picture."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

# Light colours that stand out from grey and copper seabed, and carry black text.
PALETTE = ("#00e5ff", "#76ff03", "#ff80ff", "#ffee58", "#82b1ff", "#ff8a80", "#64ffda", "#ffffff")


def draw_boxes(
    image_bgr: np.ndarray,
    boxes_xyxy: Iterable[Sequence[float]] | np.ndarray,
    captions: Iterable[str],
    labels: Iterable[int] | np.ndarray,
) -> np.ndarray:
    """Return a copy of a uint8 BGR image with captioned boxes, coloured by class index."""
    picture = Image.fromarray(image_bgr[..., ::-1])
    pen = ImageDraw.Draw(picture)
    line = max(1, round(min(picture.size) / 300))
    font = caption_font(max(11, 7 * line))
    for box, caption, label in zip(boxes_xyxy, captions, labels, strict=True):
        colour = PALETTE[int(label) % len(PALETTE)]
        left, top, right, bottom = map(float, box)
        pen.rectangle((left, top, right, bottom), outline=colour, width=line)
        if caption:
            _, _, width, height = pen.textbbox((2, 2), caption, font)
            x = max(0, min(left, picture.width - width - 2))
            y = top - height if top >= height else min(bottom, picture.height - height)
            pen.rectangle((x, y, x + width + 1, y + height), fill=colour)
            pen.text((x + 2, y), caption, "black", font)
    return np.ascontiguousarray(np.asarray(picture)[..., ::-1])


@cache
def caption_font(size: int) -> ImageFont.FreeTypeFont:
    """Return matplotlib's DejaVu Sans, which has Latin, Greek and Cyrillic but no CJK."""
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)

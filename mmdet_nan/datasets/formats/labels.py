"""What a label file says of one image, before it is compared with that image."""

import math
from dataclasses import dataclass, field

from mmdet_nan.datasets.records import Box


@dataclass(slots=True)
class Labels:
    """One image's labels as written.

    Attributes:
        file: The label file.
        images: The files that they may describe. Exactly one, if all is well.
        name: How the label file calls the image, where it describes many.
        size: The width and height that it states, if any.
        relative: Whether boxes are in fractions of the image instead of pixels.
        fault: Why they could not be read, if so.
    """

    file: str
    images: list[str]
    name: str = ""
    boxes: list[Box] = field(default_factory=list)
    size: tuple[float, float] | None = None
    relative: bool = False
    fault: str | None = None


def number(value: object, what: str) -> float:
    """Return a finite number, or raise ValueError naming the field and its value."""
    try:
        result = float(str(value))
    except ValueError:
        result = math.nan
    if not math.isfinite(result):
        found = "missing" if value is None else f"{value!r}, not a number such as 12.5"
        raise ValueError(f"{what} is {found}")
    return result


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    """Return the size that a label states. Tools that do not know it write 0 or nothing."""
    size = number(width or 0, "width"), number(height or 0, "height")
    return size if all(size) else None

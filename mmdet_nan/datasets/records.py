"""What every reader yields. Nothing past the readers knows the format of a folder."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mmdet_nan.errors import InputError

LISTED_PROBLEMS = 20

_SPACES = re.compile(r"[\s\x00-\x1f]+")


class Box(NamedTuple):
    """One object, in pixels from the top left corner of the upright image.

    A box over the whole image is (0, 0, width, height).
    """

    name: str
    xmin: float
    ymin: float
    xmax: float
    ymax: float
    difficult: bool = False

    @property
    def corners(self) -> tuple[float, float, float, float]:
        return self.xmin, self.ymin, self.xmax, self.ymax

    @property
    def area(self) -> float:
        return max(self.xmax - self.xmin, 0) * max(self.ymax - self.ymin, 0)

    def scaled(self, x: float, y: float) -> "Box":
        return Box(
            self.name, self.xmin * x, self.ymin * y, self.xmax * x, self.ymax * y, self.difficult
        )

    def clipped(self, width: float, height: float) -> "Box":
        """Return the part inside an image of this size, which has no area if there is none."""
        left, top = max(self.xmin, 0.0), max(self.ymin, 0.0)
        right, bottom = min(self.xmax, width), min(self.ymax, height)
        return Box(self.name, left, top, right, bottom, self.difficult)


@dataclass(frozen=True, slots=True)
class Record:
    """A labelled image. One without boxes is background.

    Attributes:
        id: The file's name without its suffix; its path within the folder if names repeat.
    """

    id: str
    path: Path
    width: int
    height: int
    boxes: tuple[Box, ...] = ()


class Problem(NamedTuple):
    """A fault of one file, named relative to the data folder. A fatal one stops training."""

    file: str
    cause: str
    fatal: bool = True


class DataError(InputError):
    """Files that stop a command, all in one message."""

    def __init__(self, root: Path, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        lines = [f"  {file}: {cause}" for file, cause, _ in self.problems[:LISTED_PROBLEMS]]
        if more := len(self.problems) - len(lines):
            lines.append(f"  and {more} more, which `mmdet-nan check --json` lists")
        ways_out = "Mend these files, or pass --skip-bad to go on without their images."
        super().__init__("\n".join([f"{root} cannot be used as it is:", *lines, ways_out]))


def tidy(name: str) -> str:
    """Return a name with single plain spaces inside and none outside. Controls count as spaces."""
    return _SPACES.sub(" ", unicodedata.normalize("NFC", name)).strip()


def name_key(name: str) -> str:
    """Return what names share that differ only in case, spacing or Unicode composition."""
    return tidy(name).casefold()

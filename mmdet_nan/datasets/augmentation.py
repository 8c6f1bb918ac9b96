"""Pipeline transforms that make a few hundred sonar images go further."""

import math
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import autocast_box_type
from numpy.random import randint, uniform

from mmdet_nan.errors import InputError

_LEAST_SEEN = 0.35  # Below a crop's bound: zooming in cuts most large objects, which still teach.
_ON_AN_OBJECT = 0.75
_WINDOW_SHIFT = 0.4


@TRANSFORMS.register_module()
class RandomView(BaseTransform):
    """Resize, flip, turn, zoom and shift, in place of `Resize`.

    It resamples once, so training images are as sharp as test images. A box moves as the ellipse
    within it: its corners would make it too large. An object that is mostly cut off is ignored.

    Args:
        scale: The width and height to resize to.
        window: Keep only a part of this side, mostly around an object. Small objects can then
            be learnt at a large scale, at the cost of a small one.
        zoom: The least and the greatest.
        stretch: The most by which the aspect ratio changes.
        degrees: The most that is added to a turn by a multiple of 90.
        shift: The most by which the centre moves, as a share of the side.
    """

    def __init__(
        self,
        scale: tuple[int, int],
        window: int | None = None,
        zoom: tuple[float, float] = (0.6, 1.4),
        stretch: float = 1.3,
        degrees: float = 15,
        shift: float = 0.15,
    ) -> None:
        self.scale, self.zoom, self.stretch = tuple(scale), zoom, stretch
        self.degrees, self.shift = degrees, shift
        self.kept = tuple(min(side, window or side) for side in scale)

    @autocast_box_type()
    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        if "gt_bboxes" not in results or "gt_masks" in results or "gt_seg_map" in results:
            raise InputError("RandomView follows LoadAnnotations, and moves boxes but not masks.")
        image = results["img"]
        size = np.array(image.shape[1::-1])
        linear = np.diag(self.scale) @ self._draw() / size
        centre, shift = size / 2, self.shift
        if self.kept != self.scale:
            centre, shift = _somewhere(results["gt_bboxes"], size), _WINDOW_SHIFT
        offset = self.kept * (0.5 + uniform(-shift, shift, 2)) - linear @ centre
        # OpenCV counts from the centre of the first pixel, and boxes from its corner.
        matrix, seabed = np.c_[linear, offset + linear.sum(1) / 2 - 0.5], cv2.mean(image)
        results["img"] = cv2.warpAffine(image, matrix, self.kept, borderValue=seabed)
        results.update(img_shape=self.kept[::-1], scale_factor=tuple(self.scale / size))
        self._move_boxes(results, linear, offset)
        return results

    def _draw(self) -> np.ndarray:
        """Return a (2, 2) map of the unit square."""
        angle = math.radians(90 * randint(4) + uniform(-self.degrees, self.degrees))
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        zoom, stretch = math.exp(uniform(*np.log(self.zoom))), self.stretch ** uniform(-0.5, 0.5)
        return zoom * turn * [stretch * (-1) ** randint(2), 1 / stretch]

    def _move_boxes(self, results: dict[str, Any], linear: np.ndarray, offset: np.ndarray) -> None:
        boxes = results["gt_bboxes"]
        centres = boxes.centers.numpy() @ linear.T + offset
        sides = np.sqrt(np.c_[boxes.widths, boxes.heights] ** 2 @ linear.T**2)
        moved = np.c_[centres - sides / 2, centres + sides / 2].clip(0, self.kept * 2)
        seen = (moved[:, 2:] - moved[:, :2]).prod(1)
        ignored, kept = results["gt_ignore_flags"] | (seen < _LEAST_SEEN * sides.prod(1)), seen > 0
        results.update(
            gt_bboxes=type(boxes)(moved[kept].astype(np.float32)),
            gt_bboxes_labels=results["gt_bboxes_labels"][kept],
            gt_ignore_flags=ignored[kept],
        )


def _somewhere(boxes: Any, size: np.ndarray) -> np.ndarray:
    """Return the centre of an object or, so that plain seabed is seen too, any point."""
    if len(boxes) and uniform() < _ON_AN_OBJECT:
        return boxes.centers.numpy()[randint(len(boxes))]
    return size * uniform(size=2)


@TRANSFORMS.register_module()
class RandomPalette(BaseTransform):
    """Change gain, gamma and false colours, which tell of the viewer and not of the seabed.

    A brighter echo stays brighter, so highlights and shadows keep their meaning.

    Args:
        prob: The share of images that lose their own colours.
    """

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = prob

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image, gamma = results["img"], np.full(3, 1.6 ** uniform(-1, 1))
        if image.dtype != np.uint8:
            raise InputError(f"RandomPalette needs uint8 pixels, not {image.dtype}.")
        if uniform() < self.prob:
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
            if uniform() < 0.7:
                gamma *= 2 ** uniform(-1, 1, 3)
        palette = 255 * 1.3 ** uniform(-1, 1) * np.linspace(0, 1, 256)[:, None, None] ** gamma
        results["img"] = cv2.LUT(image, palette.clip(0, 255).round().astype(np.uint8))
        return results

"""The example scenes of a report: the pixels that the detector saw, with boxes."""

from collections.abc import Sequence

import cv2
import numpy as np
from torch import Tensor

from mmdet_nan.datasets.drawing import draw_boxes
from mmdet_nan.datasets.images import to_eight_bit
from mmdet_nan.datasets.instances import Detections, Objects

SHOWN_SCORE = 0.5
_SIDE = 320
_WHITE = -1


def picture(
    pixels: Tensor,
    scale: Sequence[float],
    objects: Objects,
    detections: Detections,
    classes: Sequence[str],
) -> bytes:
    """Return a JPEG with the objects in white and the confident detections in colour.

    Args:
        pixels: The packed input, (C, H, W).
        scale: From the original image, in which the boxes are, to `pixels`.
    """
    image = to_eight_bit(pixels.permute(1, 2, 0).clamp(0, 255).byte().numpy())
    zoom = _SIDE / max(image.shape[:2])
    # Any smoother resizing would make the noise look weaker than it is.
    image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)
    to_picture, count = np.tile(scale, 2) * zoom, len(objects.boxes)
    image = draw_boxes(image, objects.boxes * to_picture, [""] * count, [_WHITE] * count)
    boxes, labels, scores = (field[detections.scores >= SHOWN_SCORE] for field in detections)
    captions = [f"{classes[i]} {score:.2f}" for i, score in zip(labels, scores, strict=True)]
    image = draw_boxes(image, boxes * to_picture, captions, labels)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()

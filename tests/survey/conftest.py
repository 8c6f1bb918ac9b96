"""A detector whose answers are known."""

import cv2
import numpy as np
import pytest

from mmdet_nan.datasets.instances import Detections
from mmdet_nan.survey import SurveyOptions, Surveyor


class BrightSpots:
    """Boxes each bright patch that it is shown, so that any error is the survey code's."""

    classes, record = ("ship",), None

    def __init__(self):
        self.shown = []

    def __call__(self, image, min_score=0):
        self.shown.append(image)
        stats = cv2.connectedComponentsWithStats((image[..., 0] > 200).astype(np.uint8))[2][1:]
        boxes = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]).astype(np.float32)
        return Detections(boxes, np.zeros(len(boxes), int), np.full(len(boxes), 0.9))


@pytest.fixture(scope="session")
def spotter():
    return lambda **options: Surveyor(BrightSpots(), SurveyOptions(**{"tile": 120} | options))

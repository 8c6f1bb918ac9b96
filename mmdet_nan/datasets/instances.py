"""What one image holds, as arrays: its labels, and what a detector finds."""

from typing import NamedTuple

import numpy as np


class Objects(NamedTuple):
    """The labelled objects of one image. A difficult one need not be found, and may be."""

    boxes: np.ndarray
    labels: np.ndarray
    difficult: np.ndarray


class Detections(NamedTuple):
    """A detector's output for one image. Boxes are (xmin, ymin, xmax, ymax) rows."""

    boxes: np.ndarray
    labels: np.ndarray
    scores: np.ndarray

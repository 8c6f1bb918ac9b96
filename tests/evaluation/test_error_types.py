import numpy as np

from mmdet_nan.datasets.instances import Detections, Objects
from mmdet_nan.evaluation.error_types import error_counts
from mmdet_nan.evaluation.matching import match


def square(x):
    return [x, 0, x + 10, 10]


def test_types_on_a_worked_case():
    """Six ships at 0, 100, ..., 500, a difficult one at 600, and two mines at 700 and 800."""
    boxes = np.array([square(100 * i) for i in range(9)])
    objects = Objects(boxes, np.array([0] * 7 + [1] * 2), np.arange(9) == 6)
    ships = [
        600,  # On the difficult ship: not counted.
        1,  # Cor, at IoU 9/11.
        0,  # Loc: a duplicate.
        106,  # Loc, at IoU 4/16.
        708,  # Sim, at IoU 2/18 with a mine.
        209,  # BG, at IoU 1/19.
        950,  # BG.
        300,  # Correct, but not among the top six.
    ]
    found = Detections(
        np.array([square(x) for x in [*ships, 800]]), np.array([0] * 8 + [1]), -np.arange(9)
    )
    counts = error_counts(match([(objects, found)], 3))
    assert counts.tolist() == [[1, 2, 1, 2, 0], [1, 0, 0, 0, 1], [0, 0, 0, 0, 0]]

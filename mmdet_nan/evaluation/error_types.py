"""The paper's error analysis (Fig. 4), after Hoiem, Chodpathumwan and Dai, ECCV 2012."""

import numpy as np

from mmdet_nan.evaluation.matching import Matches

ERROR_TYPES = ("Cor", "Loc", "Sim", "BG", "Unfilled")
NEAR_IOU = 0.1


def error_counts(matches: Matches) -> np.ndarray:
    """Count `ERROR_TYPES` among each class's top N detections, N its number of objects: (C, 5).

    Cor is a hit. Loc is on an object of the right class, but off target or a duplicate. Sim is
    on an object of another class, and BG on none. Unfilled is what a class lacks to N
    detections; without it, a detector that finds almost nothing would look faultless.
    """
    near = matches.own_iou >= NEAR_IOU, matches.other_iou >= NEAR_IOU
    types = np.select([matches.hits, *near], [0, 1, 2], 3)
    tops = [(types[matches.labels == i][:n], n) for i, n in enumerate(matches.objects.sum(0))]
    return np.array([[*np.bincount(top, minlength=4), n - len(top)] for top, n in tops])

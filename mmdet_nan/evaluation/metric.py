"""Per-class average precision as an mmengine metric."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from terminaltables import AsciiTable

import mmdet_nan.compat.samples  # noqa: F401  Test samples then carry their `instances`.
from mmdet_nan.datasets.instances import Detections, Objects
from mmdet_nan.errors import InputError
from mmdet_nan.evaluation.matching import match
from mmdet_nan.evaluation.precision import average_precision, class_mean


@METRICS.register_module()
class SonarAPMetric(BaseMetric):
    """AP at IoU 0.5 in percent: `mAP`, `mAP_11pt`, `AP/<class>` and `AP_11pt/<class>`.

    A class without objects has an AP of NaN and stays out of the mean.
    """

    default_prefix = "sonar"

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        """Keep the objects and detections of a batch."""
        classes = len(self.dataset_meta["classes"])
        self.results.extend(read_sample(sample, classes) for sample in data_samples)

    def compute_metrics(self, results: list) -> dict[str, float]:
        """Return the figures, and log them as a table."""
        if not results:
            raise InputError("There are no images to evaluate.")
        classes = self.dataset_meta["classes"]
        matches = match([(Objects(*o), Detections(*d)) for o, d in results], len(classes))
        objects = matches.objects.sum(0)
        detections = np.bincount(matches.labels, minlength=len(classes))
        area, eleven = (average_precision(matches, eleven_points=e)[0] for e in (False, True))
        means = {"mAP": float(class_mean(area)), "mAP_11pt": float(class_mean(eleven))}

        rows: list[tuple] = [*zip(classes, objects, detections, area, eleven, strict=True)]
        rows.append(("mean", "", "", means["mAP"], means["mAP_11pt"]))
        cells = [[*map(str, row[:3]), f"{row[3]:.1f}", f"{row[4]:.1f}"] for row in rows]
        table = AsciiTable([["class", "objects", "detections", "AP", "AP 11pt"], *cells])
        table.inner_footing_row_border = True
        table.justify_columns = dict.fromkeys(range(1, 5), "right")
        print_log(f"AP at IoU 0.5, in percent\n{table.table}", "current")
        if absent := [name for name, count in zip(classes, objects, strict=True) if not count]:
            message = f"No objects of {', '.join(absent)}: false alarms there do not lower mAP."
            print_log(message, "current", logging.WARNING)

        return means | {
            f"{key}/{name}": float(value)
            for key, values in (("AP", area), ("AP_11pt", eleven))
            for name, value in zip(classes, values, strict=True)
        }


def read_sample(sample: dict, classes: int) -> tuple[Objects, Detections]:
    """Take the objects and detections from a predicted sample, in the original image's frame.

    The objects are the dataset's own `instances`. `gt_instances` would be in either frame,
    depending on the side of Resize on which LoadAnnotations stands.
    """
    if "instances" not in sample:
        raise InputError(
            "The evaluated samples carry no annotations. Set test_mode=True on the dataset, "
            "or add 'instances' to the meta_keys of PackDetInputs."
        )
    if sample.get("flip"):
        raise InputError(
            "The test pipeline flips images, and mmdet does not flip detections back. "
            "Remove RandomFlip; in test-time augmentation, put the unflipped view first."
        )
    instances, predicted = sample["instances"], sample["pred_instances"]
    objects = Objects(
        np.array([one["bbox"] for one in instances], np.float32).reshape(-1, 4),
        np.array([one["bbox_label"] for one in instances], int),
        np.array([one.get("ignore_flag", 0) for one in instances], bool),
    )
    detections = Detections(
        predicted["bboxes"].float().cpu().numpy(),
        predicted["labels"].cpu().numpy(),
        predicted["scores"].float().cpu().numpy(),
    )
    if detections.labels.max(initial=0) >= classes:
        raise InputError(
            f"The detector predicts class number {detections.labels.max()}, but the data have "
            f"only {classes} classes. Test it on data with the classes it was trained on."
        )
    return objects, detections

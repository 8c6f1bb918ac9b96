"""A trained detector, ready to be called on images."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmcv.transforms import Compose
from mmdet.registry import MODELS, TRANSFORMS
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.device import get_device
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope

from mmdet_nan.datasets.images import read_image, to_eight_bit
from mmdet_nan.datasets.instances import Detections
from mmdet_nan.datasets.noise_transforms import Noise
from mmdet_nan.engine.checkpoints import load_weights
from mmdet_nan.engine.config import sections
from mmdet_nan.engine.trained import Trained
from mmdet_nan.errors import InputError

_LOADING = ("LoadImageFromFile", "ToEightBit", "LoadAnnotations")


def preparation(cfg: Config) -> list[dict[str, Any]]:
    """Return the steps of the test pipeline that turn 8-bit pixels into the model's input.

    Noise that a config adds for testing is left out, as it has no place on a survey's images.
    """
    steps = next(part["pipeline"] for part in sections(cfg.test_dataloader) if "pipeline" in part)
    with DefaultScope.overwrite_default_scope("mmdet"):
        return [
            step
            for step in steps
            if step["type"] not in _LOADING and not isinstance(TRANSFORMS.build(step), Noise)
        ]


class Detector:
    """Finds objects in one look at an image, as `test` does. `Surveyor` tiles large ones.

    Example:
        >>> detector = Detector("work_dirs/wrecks")
        >>> boxes, labels, scores = detector("line_12.png")

    Args:
        source: A run folder, or a config if `checkpoint` is given.
        device: By default the GPU, if there is one.

    Attributes:
        classes: The name of each label.
        record: That of the run which the checkpoint lies in, if any.
    """

    def __init__(
        self,
        source: str | Path,
        checkpoint: str | Path | None = None,
        device: str | None = None,
        cfg_options: Mapping[str, Any] | None = None,
    ) -> None:
        trained = Trained.open(source, checkpoint, cfg_options)
        if trained.classes is None:
            raise InputError(f"{trained.checkpoint} does not name its classes.")
        self.classes = trained.classes
        self.record = trained.run.record if trained.run else None
        with DefaultScope.overwrite_default_scope("mmdet"):
            model = revert_sync_batchnorm(MODELS.build(trained.cfg.model))
            self._prepare = Compose([TRANSFORMS.build(s) for s in preparation(trained.cfg)])
        load_weights(model, trained.content, trained.checkpoint)
        self.model = model.to(device or get_device()).eval()

    @torch.no_grad()
    def __call__(self, image: str | Path | np.ndarray, min_score: float = 0.0) -> Detections:
        """Return boxes (x1, y1, x2, y2, in the image's pixels), labels and scores, best first.

        Args:
            image: A file, or an array that is grey or has its colours in BGR order.
        """
        pixels = to_eight_bit(image) if isinstance(image, np.ndarray) else read_image(Path(image))
        shape = pixels.shape[:2]
        sample = self._prepare({"img": pixels, "img_shape": shape, "ori_shape": shape})
        found = self.model.test_step(pseudo_collate([sample]))[0].pred_instances
        found = found[found.scores >= min_score].cpu().numpy()
        order = np.argsort(-found.scores, kind="stable")
        return Detections(found.bboxes[order], found.labels[order], found.scores[order])

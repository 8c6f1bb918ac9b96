"""Pipeline steps that give every entry point the pixels of `read_image`."""

from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmdet_nan.datasets.crops import cut
from mmdet_nan.datasets.images import read_image, to_eight_bit


@TRANSFORMS.register_module()
class ToEightBit(BaseTransform):
    """Make a loaded image upright 8-bit BGR. It comes straight after `LoadImageFromFile`.

    `DetInferencer` and `inference_detector` insist on that stock loader, which loses either the
    bit depth or the EXIF rotation. So a file is read again here, unless our dataset loaded it.
    """

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        if results.get("is_eight_bit"):
            return results
        path = results.get("img_path")
        return _with_image(results, read_image(path) if path else to_eight_bit(results["img"]))


class CachedLoader(BaseTransform):
    """What `SonarVOCDataset` runs in place of `LoadImageFromFile`.

    Args:
        cache_mb: Decoded images are kept until they fill this. None is ever evicted: under
            shuffling that would gain no hits.
        to_float32: As for the stock loader.
    """

    def __init__(self, cache_mb: float, to_float32: bool = False) -> None:
        self.room = cache_mb * 2**20
        self.dtype = np.float32 if to_float32 else np.uint8
        self.images: dict[str, np.ndarray] = {}

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        path = results["img_path"]
        if (image := self.images.get(path)) is None:
            image = read_image(path)
            if image.nbytes <= self.room:
                self.images[path] = image
                self.room -= image.nbytes
        if window := results.get("crop_window"):
            image = cut(image, window)
        # A copy, as later steps may write into it.
        return _with_image(results, image.astype(self.dtype))


def _with_image(results: dict[str, Any], image: np.ndarray) -> dict[str, Any]:
    shape = image.shape[:2]
    results.update(img=image, img_shape=shape, ori_shape=shape, is_eight_bit=True)
    return results

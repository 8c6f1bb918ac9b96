"""Pipeline transforms for the faults of real side-scan sonar."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import autocast_box_type
from numpy.random import Generator

from mmdet_nan.datasets.noise_transforms import Level, Noise
from mmdet_nan.errors import InputError
from mmdet_nan.noise import sonar


class SonarNoise(Noise):
    """A fault whose level is a whole severity. `prob` and `seed` are as for `Noise`.

    Args:
        severity: 1 to 5, or (low, high) for a draw for each image. 0 changes nothing.
        track: The direction in the image in which the sonar travelled.
    """

    fault: Callable[[np.ndarray, int, Generator], np.ndarray]
    highest_level = max(sonar.SEVERITIES)

    def __init__(
        self,
        severity: Level = 3,
        prob: float = 1.0,
        track: Literal["vertical", "horizontal"] = "vertical",
        seed: int | None = None,
    ) -> None:
        super().__init__(severity, prob, seed=seed)
        name = type(self).__name__
        if self.low % 1 or self.high % 1:
            raise InputError(f"{name} takes whole severities, not {severity!r}.")
        if track not in ("vertical", "horizontal"):
            raise InputError(f"{name} takes 'vertical' or 'horizontal' as track, not {track!r}.")
        self.track = track

    def _level(self, rng: Generator) -> float:
        return int(rng.integers(int(self.low), int(self.high), endpoint=True))

    def _apply(self, image: np.ndarray, level: float, rng: Generator, results: dict) -> np.ndarray:
        return self._turn(self.fault(self._turn(image), int(level), rng))

    def _turn(self, image: np.ndarray) -> np.ndarray:
        """Make rows the pings, or turn such an image back."""
        return image if self.track == "vertical" else np.ascontiguousarray(image.swapaxes(0, 1))


@TRANSFORMS.register_module()
class RayleighSpeckle(SonarNoise):
    """Speckle with Rayleigh amplitudes, correlated between neighbouring pixels."""

    fault = staticmethod(sonar.rayleigh_speckle)


@TRANSFORMS.register_module()
class KClutter(SonarNoise):
    """The heavy-tailed, patchy reverberation of a rough seabed."""

    fault = staticmethod(sonar.k_clutter)


@TRANSFORMS.register_module()
class DroppedPings(SonarNoise):
    """Black lines where pings were lost."""

    fault = staticmethod(sonar.dropped_pings)


@TRANSFORMS.register_module()
class RangeGainError(SonarNoise):
    """Bands along the track that are too dark or too bright."""

    fault = staticmethod(sonar.range_gain_error)


@TRANSFORMS.register_module()
class PingJitter(SonarNoise):
    """Displaced pings and blur along the track. Boxes move with the image.

    Both `gt_bboxes` and the dataset's `instances` move, so LoadAnnotations may stand on either
    side. The `instances` are right only if nothing but Resize has changed the geometry.
    """

    @autocast_box_type()
    def transform(self, results: dict) -> dict:
        """Move the image and its boxes."""
        if "gt_masks" in results or "gt_seg_map" in results:
            raise InputError("PingJitter moves boxes but not masks. Load no masks before it.")
        return super().transform(results)

    def _apply(self, image: np.ndarray, level: float, rng: Generator, results: dict) -> np.ndarray:
        image = self._turn(image)
        jitter = sonar.Jitter.draw(image.shape, int(level), rng)
        axes = [0, 1, 2, 3] if self.track == "vertical" else [1, 0, 3, 2]

        def move(boxes: np.ndarray) -> np.ndarray:
            return jitter.move_boxes(boxes[:, axes]).clip(0, image.shape[1::-1] * 2)[:, axes]

        if (boxes := results.get("gt_bboxes")) is not None:
            results["gt_bboxes"] = type(boxes)(move(boxes.numpy()))
        if instances := results.get("instances"):
            scale = np.tile(results.get("scale_factor", (1, 1)), 2)
            moved = move(np.array([one["bbox"] for one in instances]) * scale) / scale
            results["instances"] = [
                one | {"bbox": box} for one, box in zip(instances, moved.tolist(), strict=True)
            ]
        return self._turn(jitter.move_image(image))

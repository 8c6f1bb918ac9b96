"""Pipeline transforms for the paper's image noise. They belong after Resize, which smooths."""

import math
import zlib
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from numpy.random import Generator
from torch.utils.data import get_worker_info

from mmdet_nan.compat.samples import is_training
from mmdet_nan.errors import InputError
from mmdet_nan.noise import pixels

Level = float | Sequence[float]


class Noise(BaseTransform):
    """What all noise transforms share: the level, the seeding and the 0..255 range.

    Args:
        level: A number, or (low, high) for a uniform draw for each image. 0 changes nothing.
        prob: The share of images that get noise.
        per_channel: Draw for each channel. By default a pixel's channels share one draw, since
            sonar has one channel.
        seed: With a seed, the noise depends only on it, the image's pixels and the level.
            Without, a training dataset gets fresh noise each time, and all else gets seed 0.
    """

    draw: Callable[[np.ndarray, float, Generator, bool], np.ndarray]
    highest_level = math.inf

    def __init__(
        self, level: Level, prob: float = 1.0, per_channel: bool = False, seed: int | None = None
    ) -> None:
        name = type(self).__name__
        bounds = tuple(level) if isinstance(level, list | tuple) else (level, level)
        if not (len(bounds) == 2 and _ascending(0, *bounds, self.highest_level)):
            raise InputError(
                f"{name} takes a level or a (low, high) range between 0 and "
                f"{self.highest_level}, not {level!r}."
            )
        if not _ascending(0, prob, 1):
            raise InputError(f"{name} takes a prob between 0 and 1, not {prob!r}.")
        if not (seed is None or (isinstance(seed, Integral) and seed >= 0)):
            raise InputError(f"{name} takes a whole number from 0 as its seed, not {seed!r}.")
        self.low, self.high = np.array(bounds, float).tolist()
        self.prob, self.per_channel, self.seed = prob, per_channel, seed

    def transform(self, results: dict) -> dict:
        """Replace `img` with a noised image of the same shape and type."""
        image = results["img"]
        if image.dtype != np.uint8 and image.dtype.kind != "f":
            raise InputError(
                f"{type(self).__name__} needs uint8 or float pixels in 0..255, not {image.dtype}."
            )
        rng = self._generator(results)
        level = self._level(rng)
        if level > 0 and rng.random() < self.prob:
            values = np.atleast_3d(image).astype(np.float32)
            values = self._apply(values, level, rng, results).reshape(image.shape)
            values.clip(0, pixels.WHITE, out=values)
            if image.dtype == np.uint8:
                np.rint(values, out=values)
            results["img"] = values.astype(image.dtype, copy=False)
        return results

    def _level(self, rng: Generator) -> float:
        return rng.uniform(self.low, self.high)

    def _apply(self, image: np.ndarray, level: float, rng: Generator, results: dict) -> np.ndarray:
        return self.draw(image, level, rng, self.per_channel)

    def _generator(self, results: dict) -> Generator:
        if self.seed is None and is_training(results):
            # mmengine gives restarted workers the same numpy seed in every epoch; torch does not.
            worker = get_worker_info()
            return np.random.default_rng([np.random.randint(2**31), worker.seed if worker else 0])
        # Only its pixels identify an image wherever it lies and however it arrives.
        image = zlib.crc32(np.ascontiguousarray(results["img"]).data)
        condition = zlib.crc32(f"{type(self).__name__} {self.low} {self.high}".encode())
        return np.random.default_rng([self.seed or 0, image, condition])

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in vars(self).items())
        return f"{type(self).__name__}({settings})"


def _ascending(*values: object) -> bool:
    """Say whether all values are numbers in order, and all but the last finite."""
    if not all(isinstance(value, Real) for value in values):
        return False
    numbers = np.array(values, float)
    return bool(np.isfinite(numbers[:-1]).all() and (np.diff(numbers) >= 0).all())


@TRANSFORMS.register_module()
class SpeckleNoise(Noise):
    """Eq. 14: `image + image * n`, with normal n. `variance=(0, 1)` is the paper's augmentation."""

    draw = staticmethod(pixels.speckle)

    def __init__(self, variance: Level = 0.5, **settings: Any) -> None:
        super().__init__(variance, **settings)


@TRANSFORMS.register_module()
class GaussianNoise(Noise):
    """Additive normal noise. The variance is on the scale where white is 1."""

    draw = staticmethod(pixels.gaussian)

    def __init__(self, variance: Level = 0.1, **settings: Any) -> None:
        super().__init__(variance, **settings)


@TRANSFORMS.register_module()
class PoissonNoise(Noise):
    """Shot noise whose mean is the 8-bit value, and whose variance is `scale` times that."""

    draw = staticmethod(pixels.poisson)

    def __init__(self, scale: Level = 1.0, **settings: Any) -> None:
        super().__init__(scale, **settings)


@TRANSFORMS.register_module()
class SaltPepperNoise(Noise):
    """Turn a share `amount` of the pixels white or black."""

    draw = staticmethod(pixels.salt_pepper)
    highest_level = 1

    def __init__(self, amount: Level = 0.1, **settings: Any) -> None:
        super().__init__(amount, **settings)

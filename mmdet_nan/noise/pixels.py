"""The paper's four kinds of image noise.

Images are (H, W, C) float32 on the 0..255 scale; results are not yet clipped or rounded. Levels
are on scikit-image's 0..1 scale. A pixel's channels share one draw unless `per_channel` is set.
"""

import math

import numpy as np
import torch
from numpy.random import Generator

from mmdet_nan.noise.model import perturb

WHITE = 255


def speckle(image: np.ndarray, variance: float, rng: Generator, per_channel: bool) -> np.ndarray:
    """Eq. 14: `image + image * n`, where n is normal with mean 0."""
    return _perturb(image, math.sqrt(variance), 1, rng, per_channel)


def gaussian(image: np.ndarray, variance: float, rng: Generator, per_channel: bool) -> np.ndarray:
    """`image + n`, where n is normal with mean 0."""
    return _perturb(image, WHITE * math.sqrt(variance), 0, rng, per_channel)


def poisson(image: np.ndarray, level: float, rng: Generator, per_channel: bool) -> np.ndarray:
    """Shot noise. At level 1 the 8-bit value is the mean count; the variance grows with the level.

    A shared draw is made for the brightest channel and scales the others, which keeps the hue.
    """
    brightness = image if per_channel else np.maximum.reduce(np.dsplit(image, image.shape[2]))
    mean = np.maximum(brightness, 1e-6) / level
    return image * (rng.poisson(mean).astype(np.float32) / mean)


def salt_pepper(image: np.ndarray, amount: float, rng: Generator, per_channel: bool) -> np.ndarray:
    """Make a share `amount` of the pixels white or black, with equal odds."""
    draw = rng.random(_draws(image, per_channel), np.float32)
    return np.where(draw < amount, (draw < amount / 2) * np.float32(WHITE), image)


def _perturb(
    image: np.ndarray, sigma: float, gamma: float, rng: Generator, per_channel: bool
) -> np.ndarray:
    noise = sigma * rng.standard_normal(_draws(image, per_channel), np.float32)
    return perturb(torch.from_numpy(image), torch.from_numpy(noise), gamma).numpy()


def _draws(image: np.ndarray, per_channel: bool) -> tuple[int, ...]:
    return image.shape if per_channel else (*image.shape[:2], 1)

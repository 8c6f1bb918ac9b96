"""Random fields whose neighbouring values are correlated, as a sonar's beam makes them."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from scipy.special import gammaincinv, ndtr

Shape = tuple[int, ...]


def normal_field(shape: Shape, grain: float, rng: Generator) -> np.ndarray:
    """Draw (H, W) standard normal values: white noise under a Gaussian of `grain` pixels.

    Values d pixels apart have a correlation of exp(-(d / 2 grain) ** 2).
    """
    step = max(1, int(grain / 3))  # A smooth field loses nothing by being drawn on a coarse grid.
    reach = math.ceil(3 * grain / step)
    kernel = cv2.getGaussianKernel(2 * reach + 1, grain / step, cv2.CV_32F)
    kernel = kernel / np.linalg.norm(kernel)
    rows, columns = (math.ceil(side / step) for side in shape[:2])
    white = rng.standard_normal((rows + 2 * reach, columns + 2 * reach), np.float32)
    field = cv2.sepFilter2D(white, -1, kernel, kernel)[reach:-reach, reach:-reach]
    if step > 1:
        field = cv2.resize(field, None, fx=step, fy=step, interpolation=cv2.INTER_CUBIC)
    return field[: shape[0], : shape[1]]


def rayleigh_field(shape: Shape, grain: float, rng: Generator) -> np.ndarray:
    """Draw (H, W) Rayleigh amplitudes of mean 1: the echo of many small scatterers."""
    real, imaginary = normal_field(shape, grain, rng), normal_field(shape, grain, rng)
    return np.sqrt((real**2 + imaginary**2) * (2 / math.pi))


def k_field(shape: Shape, order: float, grain: float, patch: float, rng: Generator) -> np.ndarray:
    """Draw (H, W) K-distributed amplitudes of mean 1.

    These are Rayleigh amplitudes whose power follows a gamma distribution in patches of `patch`
    pixels. The smaller its `order`, the heavier the tail of false highlights.
    """
    normal = np.linspace(-5, 5, 201)
    amplitude = np.sqrt(gammaincinv(order, ndtr(normal))) * math.gamma(order)
    texture = np.interp(normal_field(shape, patch, rng), normal, amplitude).astype(np.float32)
    return texture / math.gamma(order + 0.5) * rayleigh_field(shape, grain, rng)

"""The paper's noise: its distribution (Eq. 10-12) and how it meets a signal (Eq. 13 and 14)."""

import math
from typing import Literal

import torch
from torch import Tensor

Distribution = Literal["rayleigh", "gaussian"]

_RAYLEIGH_MEAN = math.sqrt(math.pi / 2)
_TINY = 1e-12


def unit_noise(
    like: Tensor, distribution: Distribution = "rayleigh", centred: bool = False
) -> Tensor:
    """Draw noise for sigma = 1, with the shape, layout, type and device of `like`.

    Args:
        distribution: "rayleigh" is Eq. 10-12, the amplitude of two normal parts. It is drawn
            through its inverse distribution function, with one random number instead of two.
        centred: Subtract the mean, which for Rayleigh noise is sqrt(pi / 2).
    """
    if distribution == "gaussian":
        return torch.randn_like(like, dtype=torch.float32).to(like.dtype)
    noise = torch.rand_like(like, dtype=torch.float32).neg_().add_(1).log_().mul_(-2).sqrt_()
    return (noise.sub_(_RAYLEIGH_MEAN) if centred else noise).to(like.dtype)


def deviation(variance: Tensor) -> Tensor:
    """Return sigma, with a finite gradient where the variance is 0."""
    return variance.clamp_min(_TINY).sqrt()


def perturb(signal: Tensor, noise: Tensor, gamma: float = 1.0) -> Tensor:
    """Eq. 13: `signal + signal ** gamma * noise`. With gamma = 1 it is the speckle of Eq. 14.

    The paper leaves negative signals undefined. Here the power keeps the signal's sign, and
    gamma = 0 is the additive model. Value and gradient are finite everywhere.
    """
    if gamma == 0:
        return signal + noise
    if gamma == 1:
        return torch.addcmul(signal, signal, noise)
    return torch.addcmul(signal, signal.sign() * signal.abs().clamp_min(_TINY) ** gamma, noise)

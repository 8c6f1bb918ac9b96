import numpy as np
import pytest
import torch
from scipy import stats

from mmdet_nan.noise.model import deviation, perturb, unit_noise


def test_rayleigh_noise_is_the_amplitude_of_two_normal_parts():
    drawn = deviation(torch.tensor(0.3)) * unit_noise(torch.empty(50_000))
    real, imaginary = np.random.default_rng(0).normal(0, 0.3**0.5, (2, 50_000))
    assert stats.ks_2samp(drawn, np.hypot(real, imaginary)).pvalue > 0.01


@pytest.mark.parametrize(("kind", "variance"), [("rayleigh", 2 - np.pi / 2), ("gaussian", 1)])
def test_centred_noise_has_no_mean(kind, variance):
    noise = unit_noise(torch.empty(200_000), kind, centred=True)
    assert noise.mean() == pytest.approx(0, abs=0.01)
    assert noise.var() == pytest.approx(variance, rel=0.02)


@pytest.mark.parametrize("gamma", [0, 0.3, 0.5, 1, 2])
def test_equation_13(gamma):
    signal, noise = [0.0, 0.25, 1.0, 9.0], [0.5, -1.0, 2.0, 0.1]
    expected = [x + x**gamma * n for x, n in zip(signal, noise, strict=True)]
    assert perturb(torch.tensor(signal), torch.tensor(noise), gamma).tolist() == pytest.approx(
        expected
    )


@pytest.mark.parametrize("gamma", [0, 0.01, 0.5, 1, 3])
def test_gradients_are_finite_at_zero_and_below(gamma):
    signal = torch.tensor([-4.0, -1e-30, 0.0, 1e-30, 4.0], requires_grad=True)
    variance = torch.tensor([[0.0], [1.0]], requires_grad=True)
    noised = perturb(signal, deviation(variance) * torch.ones(5), gamma)
    noised.sum().backward()
    assert all(each.isfinite().all() for each in (noised, signal.grad, variance.grad))

import numpy as np
import pytest
from scipy import stats

from mmdet_nan.noise.fields import k_field, normal_field, rayleigh_field


@pytest.mark.parametrize(("grain", "lag"), [(1, 1), (2, 4), (7, 10)])
def test_normal_field_has_unit_variance_and_the_stated_correlation(grain, lag):
    field = normal_field((900, 1001), grain, np.random.default_rng(0))
    assert field.shape == (900, 1001)
    assert (field.mean(), field.std()) == pytest.approx((0, 1), abs=0.06)
    for values in (field, field.T):
        correlation = np.corrcoef(values[:-lag].ravel(), values[lag:].ravel())[0, 1]
        assert correlation == pytest.approx(np.exp(-((lag / 2 / grain) ** 2)), abs=0.03)


def test_rayleigh_field_is_rayleigh_with_mean_one():
    values = rayleigh_field((400, 400), 1, np.random.default_rng(0)).ravel()
    assert stats.kstest(values, stats.rayleigh(scale=np.sqrt(2 / np.pi)).cdf).statistic < 0.01


@pytest.mark.parametrize("order", [0.5, 2, 8])
def test_k_field_is_rayleigh_with_gamma_power(order):
    rng = np.random.default_rng(0)
    expected = rng.rayleigh(np.sqrt(rng.gamma(order, size=200_000)))
    values = k_field((500, 500), order, 0.8, 1.5, rng).ravel()
    assert stats.ks_2samp(values, expected / expected.mean()).statistic < 0.02

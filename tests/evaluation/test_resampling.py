import numpy as np
import pytest
from scipy.stats import binom

from mmdet_nan.evaluation.resampling import Estimate, scene_weights

SCENES = [f"scene {i // 2}" for i in range(40)]
OBJECTS = np.array([[0, 1]] * 4 + [[1, 0]] * 30 + [[0, 0]] * 6)


def test_scenes_are_drawn_whole_and_no_class_drops_out():
    weights = scene_weights(SCENES, OBJECTS, seed=0)
    assert (weights[:, ::2] == weights[:, 1::2]).all()
    assert (weights @ OBJECTS == [30, 4]).all()
    assert weights.mean(0) == pytest.approx(1, abs=0.12) and weights.std(0).min() > 0.6


def test_draws_do_not_depend_on_the_order_of_images_or_classes():
    turned = scene_weights(SCENES[::-1], OBJECTS[::-1, ::-1], seed=0)
    assert (turned[:, ::-1] == scene_weights(SCENES, OBJECTS, seed=0)).all()


def test_interval_of_a_share_is_binomial_in_scenes_not_images():
    found = np.repeat(np.arange(100) < 30, 5)
    weights = scene_weights(np.arange(500) // 5, np.ones((500, 1)), seed=0)
    estimate = Estimate.of(np.r_[30, weights @ found / 5])
    assert estimate == pytest.approx((30, *binom.interval(0.95, 100, 0.3)), abs=1.1)


def test_one_scene_of_each_class_gives_no_interval():
    weights = scene_weights(["a", "a", "b"], np.array([[1, 0], [1, 0], [0, 1]]), seed=0)
    np.testing.assert_equal(tuple(Estimate.of(np.r_[5, weights.sum(1)])), (5, np.nan, np.nan))

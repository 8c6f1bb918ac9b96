import numpy as np
import pytest
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes

from mmdet_nan import InputError

KINDS = ["RayleighSpeckle", "KClutter", "DroppedPings", "RangeGainError", "PingJitter"]
FLAT = np.full((100, 140, 3), 20, np.float32)
CHEQUERS = (np.indices((100, 140)) // 10).sum(0).astype(np.uint8) % 2 * 60 + 30


def apply(kind, image, results=(), **settings):
    return TRANSFORMS.build({"type": kind, **settings})({"img": image, **dict(results)})


@pytest.mark.parametrize("track", ["vertical", "horizontal"])
@pytest.mark.parametrize("kind", KINDS)
def test_damage_grows_from_nothing_with_severity(kind, track):
    def damage(severity, seed):
        image = apply(kind, CHEQUERS, severity=severity, seed=seed, track=track)["img"]
        assert image.dtype == np.uint8
        return np.abs(image.astype(int) - CHEQUERS).mean()

    damages = [np.mean([damage(severity, seed) for seed in range(12)]) for severity in range(6)]
    assert damages[0] == 0 and (np.diff(damages) > 0).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 9, 1), (9, 2)])
def test_tiny_images_keep_their_shape(kind, shape):
    image = apply(kind, np.full(shape, 9, np.float32), severity=5)["img"]
    assert image.shape == shape and np.isfinite(image).all()


def test_full_speckle_has_rayleighs_contrast():
    image = apply("RayleighSpeckle", FLAT, severity=5)["img"]
    assert (image.mean(), image.std()) == pytest.approx((20, 20 * np.sqrt(4 / np.pi - 1)), rel=0.03)


@pytest.mark.parametrize(("track", "across", "lost"), [("vertical", 1, 20), ("horizontal", 0, 28)])
def test_whole_pings_are_dropped(track, across, lost):
    black = apply("DroppedPings", FLAT, severity=3, track=track)["img"][..., 0] == 0
    assert black.all(across).sum() == black.any(across).sum() == lost


def test_gain_depends_on_range_alone_and_spans_the_stated_decibels():
    decibels = 20 * np.log10(apply("RangeGainError", FLAT, severity=2)["img"] / FLAT)
    assert np.ptp(decibels, axis=0).max() == 0
    assert (decibels.min(), decibels.max()) == pytest.approx((-6, 6), abs=1e-3)


def test_a_range_draws_every_severity_in_it():
    images = [apply("DroppedPings", FLAT, severity=(0, 2), seed=s)["img"] for s in range(30)]
    assert {(image[:, 0, 0] == 0).sum() for image in images} == {0, 5, 10}


@pytest.mark.parametrize("track", ["vertical", "horizontal"])
@pytest.mark.parametrize("seed", range(6))
def test_jitter_moves_boxes_with_their_objects(track, seed):
    image = np.zeros((300, 400), np.uint8)
    image[100:180, 200:320] = 200
    instances = [{"bbox": [100, 25, 160, 45], "bbox_label": 1}]
    results = {
        "gt_bboxes": HorizontalBoxes([[200.0, 100, 320, 180]]),
        "instances": instances,
        "scale_factor": (2, 4),
    }
    moved = apply("PingJitter", image, results, severity=5, seed=seed, track=track)
    y, x = np.nonzero(moved["img"] > 100)
    [box], along = moved["gt_bboxes"].numpy(), int(track == "vertical")
    seen = np.array([x.min(), y.min(), x.max() + 1, y.max() + 1])
    assert box[along::2] == pytest.approx(seen[along::2], abs=2.5)
    assert box == pytest.approx(seen, abs=7)  # The blur rounds off the tips of the sway.
    assert (box[:2] < seen[:2] + 1).all() and (box[2:] > seen[2:] - 1).all()
    assert np.multiply(moved["instances"][0]["bbox"], (2, 4, 2, 4)) == pytest.approx(box)
    assert instances[0]["bbox"] == [100, 25, 160, 45]


def test_jitter_takes_empty_seabed():
    results = {"gt_bboxes": np.empty((0, 4), np.float32), "instances": []}
    assert apply("PingJitter", FLAT, results)["gt_bboxes"].shape == (0, 4)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"severity": 6}, "between 0 and 5"),
        ({"severity": 0.5}, "whole"),
        ({"track": "up"}, "track"),
        ({"results": {"gt_masks": []}}, "masks"),
    ],
)
def test_refusals(settings, cause):
    with pytest.raises(InputError, match=cause):
        apply("PingJitter", FLAT, **settings)

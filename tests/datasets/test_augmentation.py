from collections import Counter
from itertools import islice

import cv2
import numpy as np
import pytest
from mmdet.structures.bbox import HorizontalBoxes

from mmdet_nan.datasets.augmentation import RandomPalette, RandomView
from mmdet_nan.datasets.sampler import BalancedSampler
from mmdet_nan.errors import InputError


def _scene(centre=(170, 90), radii=(40, 15)):
    """A white ellipse on black, with its box."""
    image = cv2.ellipse(np.zeros((200, 300, 3), np.uint8), centre, radii, 0, 0, 360, (255,) * 3, -1)
    middle, half = np.add(centre, 0.5), np.add(radii, 0.5)
    return {
        "img": image,
        "gt_bboxes": HorizontalBoxes(np.float32([[*middle - half, *middle + half]])),
        "gt_bboxes_labels": np.array([2]),
        "gt_ignore_flags": np.array([False]),
    }


@pytest.mark.parametrize(("window", "shape"), [(None, (160, 224)), (192, (160, 192))])
def test_a_box_stays_tight_around_its_object(window, shape):
    np.random.seed(0)
    view, whole = RandomView((224, 160), window), 0
    for _ in range(60):
        seen = view(_scene())
        assert seen["img"].shape[:2] == seen["img_shape"] == shape
        rows, columns = np.nonzero(seen["img"][..., 0] > 127)
        for box in seen["gt_bboxes"].numpy():
            if box.min() > 0 and (box[2:] < shape[::-1]).all():
                whole += 1
                extent = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
                np.testing.assert_allclose(box, extent, atol=1.6)
    assert whole > 25


def test_a_window_mostly_holds_an_object_and_ignores_slivers():
    np.random.seed(0)
    view = RandomView((640, 640), window=128)
    views = [view(_scene(centre=(30, 20), radii=(8, 8))) for _ in range(200)]
    assert 0.65 < np.mean([len(seen["gt_bboxes"]) for seen in views]) < 0.9
    cut = RandomView((300, 200), window=16, zoom=(1, 1))(_scene(radii=(200, 200)))
    assert cut["gt_ignore_flags"].tolist() == [True]


def test_a_view_before_the_labels_is_refused():
    with pytest.raises(InputError, match="follows LoadAnnotations"):
        RandomView((64, 64))({"img": _scene()["img"]})


def test_a_palette_keeps_brighter_echoes_brighter():
    np.random.seed(0)
    ramp = np.arange(256, dtype=np.uint8)[None, :, None].repeat(3, 2)
    results = np.array([RandomPalette()({"img": ramp})["img"][0] for _ in range(50)], int)
    assert (np.diff(results, axis=1) >= 0).all()
    assert len(np.unique(results[:, 128], axis=0)) > 40


class _Images(list):
    """(scene, label) pairs, as a dataset."""

    def get_data_info(self, index):
        scene, label = self[index]
        return {"scene": scene, "instances": [] if label is None else [{"bbox_label": label}]}


@pytest.mark.parametrize(
    ("power", "shares"),
    [(0, [4 / 7, 1 / 7, 1 / 7, 1 / 7]), (1, [1 / 5, 1 / 5, 2 / 5, 1 / 5])],
)
def test_scenes_and_classes_are_evened_out(power, shares):
    images = _Images([("a", 0)] * 4 + [("b", 0), ("c", 1), ("d", None)])
    drawn = Counter(images[i][0] for i in islice(BalancedSampler(images, power, seed=0), 20_000))
    np.testing.assert_allclose([drawn[scene] / 20_000 for scene in "abcd"], shares, atol=0.01)

from collections import Counter

import cv2
import numpy as np
import pytest
from mmdet.datasets import XMLDataset

from mmdet_nan import InputError
from mmdet_nan.cli import main
from mmdet_nan.datasets.simulator.folder import simulate
from mmdet_nan.datasets.simulator.scene import insonify, render

CLASSES = ("aircraft", "human", "ship")


@pytest.fixture(scope="module")
def scenes():
    return [render(128, np.random.default_rng(seed)) for seed in range(150)]


@pytest.mark.parametrize(("column", "length"), [(20, 31), (140, 61)])
def test_shadow_length_follows_similar_triangles(column, length):
    """A wall of height 20 at range r, seen from 100 up, shades the next r / 4."""
    height = np.zeros((1, 300), np.float32)
    height[0, column : column + 5] = 20
    [echo] = insonify(height, altitude=100, near=102)
    assert np.flatnonzero(echo == 0).tolist() == list(range(column + 5, column + 5 + length))
    assert echo[column] > echo[0] == echo[-1] == 1


def test_classes_are_balanced_and_some_seabed_is_empty(scenes):
    counts = Counter(name for scene in scenes for name in scene.names)
    assert sorted(counts) == list(CLASSES) and min(counts.values()) > 0.6 * max(counts.values())
    assert 5 <= sum(not scene.names for scene in scenes) <= 25


def test_boxes_hold_the_highlights_on_port_and_starboard(scenes):
    shadow_sides = Counter()
    for image, _, boxes in scenes:
        grey = cv2.blur(image[..., 2], (2, 2))
        assert (boxes >= 0).all() and (boxes <= 128).all()
        for left, top, right, bottom in boxes.astype(int):
            inside = grey[top:bottom, left:right]
            assert np.quantile(inside, 0.95) > 1.2 * np.median(grey)
            dark = np.flatnonzero((inside < 0.5 * np.median(grey)).any(0))
            shadow_sides[dark.mean() > inside.shape[1] / 2] += 1
    assert min(shadow_sides[True], shadow_sides[False]) > 50


def test_stock_mmdet_reads_the_folder(tmp_path):
    assert main(["simulate", str(tmp_path), "--images", "10", "--size", "96", "--seed", "3"]) == 0
    val = XMLDataset(
        data_root=str(tmp_path),
        ann_file="ImageSets/Main/val.txt",
        data_prefix={"sub_data_root": ""},
        metainfo={"classes": CLASSES},
    )
    for info, number in zip(map(val.get_data_info, range(len(val))), (5, 10), strict=True):
        scene = render(96, np.random.default_rng([3, number]))
        assert [CLASSES[one["bbox_label"]] for one in info["instances"]] == scene.names
        assert [one["bbox"] for one in info["instances"]] == (scene.boxes - 1).tolist()
        assert np.abs(cv2.imread(info["img_path"]).astype(int) - scene.image).mean() < 8


def test_an_image_depends_on_the_seed_but_not_on_the_count(tmp_path):
    def first_image(name, images, seed):
        simulate(tmp_path / name, images, 64, seed)
        return (tmp_path / name / "JPEGImages" / "sim_00001.jpg").read_bytes()

    assert first_image("a", 5, 0) == first_image("b", 7, 0) != first_image("c", 5, 1)


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(InputError, match="not an empty folder"):
        simulate(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


@pytest.mark.parametrize("setting", [{"images": 4}, {"size": 10}, {"seed": -1}])
def test_bad_settings_leave_no_folder(tmp_path, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        simulate(tmp_path / "new", **setting)
    assert not (tmp_path / "new").exists()

import json

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmdet_nan.survey import Surveyor
from mmdet_nan.survey.merging import Sightings, merge
from mmdet_nan.survey.raster import Size
from mmdet_nan.survey.tiling import Tiling

WINDOWS = [(-50, -50, 150, 150), (-190, -50, 10, 150)]


def seabed(height, width):
    return np.random.default_rng(0).integers(40, 90, (height, width), dtype=np.uint8)


def random_object(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers([130, 40], 700)
    sides = rng.integers(8, size * 3 // 4)
    return (*size, *sides, *rng.integers(0, size - sides + 1))


@pytest.mark.parametrize(
    "case",
    [(385, 385, 92, 8, 118, 1), (337, 372, 138, 29, 164, 182), *map(random_object, range(60))],
)
def test_an_object_of_any_size_and_place_is_one_contact(spotter, case):
    width, height, w, h, x, y = case
    image = seabed(height, width)
    image[y : y + h, x : x + w] = 255
    image[y : y + h : 2, x : x + w : 2] = 250  # A tile of one grey would be skipped as blank.
    (contact,) = spotter()(image)
    np.testing.assert_allclose(contact.box, (x, y, x + w, y + h), atol=1 + max(w, h) / 20)


def test_close_neighbours_stay_apart_wherever_the_seams_fall(spotter):
    image = seabed(400, 500)
    boxes = [(x, y, x + 20, y + 30) for x in range(3, 470, 23) for y in range(5, 360, 47)]
    for x0, y0, x1, y1 in boxes:
        image[y0:y1, x0:x1] = 255
    assert sorted(contact.box for contact in spotter()(image)) == boxes


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(1, 3000), st.integers(101, 3000))
def test_windows_cover_everything_and_overlap_by_a_third(width, height):
    windows = np.array(Tiling(Size(90, 60), 100).windows(Size(width, height)))
    for axis, (length, side) in enumerate([(width, 90), (height, 60)]):
        starts, ends = np.unique(windows[:, axis::2], axis=0).T
        assert (starts[0], ends[-1]) == (0, length)
        assert set(ends - starts) == {min(side, length)}
        assert (ends[:-1] - starts[1:] >= side / 3).all()


def test_a_narrow_image_keeps_its_scale(spotter):
    surveyor = spotter()
    surveyor(seabed(30, 900))
    assert {image.shape for image in surveyor.detector.shown} == {(120, 120, 3)}


@pytest.mark.parametrize(
    ("other", "label", "cut", "kept"),
    [
        ((5, 5, 105, 105), 1, False, 1),  # The same object under another name.
        ((10, 10, 50, 50), 0, False, 1),  # A part of it.
        ((10, 10, 50, 50), 1, False, 2),  # A body beside a wreck.
        ((10, 10, 20, 20), 0, False, 2),  # A dinghy in a wreck's box.
        ((0, 0, 10, 90), 1, True, 1),  # A sliver at a seam.
        ((0, 0, 10, 10), 0, True, 2),  # A piece of something far smaller.
    ],
)
def test_which_boxes_are_one_object(other, label, cut, kept):
    fields = [(0, 0, 100, 100), other], [0, label], [0.9, 0.8], [False, cut], WINDOWS
    assert merge([Sightings(*map(np.array, fields))]).scores.tolist() == [0.9, 0.8][:kept]


def test_a_weak_box_does_not_hide_a_strong_piece():
    fields = [(0, 0, 100, 100), (0, 0, 60, 100)], [0, 0], [0.1, 0.9], [False, True], WINDOWS
    assert merge([Sightings(*map(np.array, fields))]).scores.tolist() == [0.9]


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("in_memory", [10**9, 1])
def test_tiles_of_a_deep_image_share_one_grey_scale(
    spotter, tmp_path, monkeypatch, suffix, in_memory
):
    monkeypatch.setattr("mmdet_nan.survey.sources.MAX_PIXELS_IN_MEMORY", in_memory)
    image = seabed(300, 600).astype(np.uint16) * 10  # Alone, such a tile would be bright.
    image[100:130, 500:540] = 4000
    cv2.imwrite(str(path := tmp_path / f"deep{suffix}"), image)
    surveyor = spotter()
    assert [contact.box for contact in surveyor(path)] == [(500, 100, 540, 130)]
    first = surveyor.detector.shown[0][..., 0]
    np.testing.assert_allclose(first, image[:120, :120] / 4095 * 255, atol=1)


def test_an_image_too_large_to_load_is_read_by_window(spotter, tmp_path, monkeypatch):
    monkeypatch.setattr("mmdet_nan.datasets.images.MAX_PIXELS", 150)
    image = np.dstack([seabed(200, 300)] * 3)
    image[50:70, 110:140] = (255, 0, 0)
    cv2.imwrite(str(path := tmp_path / "long.png"), image)
    assert [contact.box for contact in spotter()(path)] == [(110, 50, 140, 70)]


def test_the_run_decides_when_and_how_to_tile(trained_run, simulated):
    record = json.loads((trained_run / "run.json").read_text())
    assert (record["image_size"], record["longest_side"]) == ([128, 128], 128)
    surveyor, image = Surveyor(trained_run), next(simulated.glob("JPEGImages/*"))
    assert surveyor.tiling.windows(Size(128, 300))[1] == (0, 57, 128, 185)
    surveyor.options = type(surveyor.options)(min_score=0)
    expected = surveyor.detector(image).boxes
    assert len(expected)
    np.testing.assert_array_equal([contact.box for contact in surveyor(image)], expected)

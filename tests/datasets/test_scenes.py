import csv
from itertools import combinations

import cv2
import numpy as np
import pytest

from mmdet_nan.datasets.matching import search
from mmdet_nan.datasets.matching.views import thumbnail
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.plan import open_scenes
from mmdet_nan.datasets.voc_writer import write_lists, write_scenes
from mmdet_nan.errors import InputError


def pairs(scenes):
    return {(a, b) for (a, x), (b, y) in combinations(sorted(scenes.items()), 2) if x == y}


def pairs_in(images):
    greys = [thumbnail(cv2.merge([i] * 3) if i.ndim == 2 else i) for i in images]
    return pairs(dict(enumerate(search.group_thumbnails(greys))))


def scenes_of(root, **options):
    return open_scenes(root, DataOptions(**options)).scenes


def test_crops_flips_rotations_and_recolourings_are_one_scene(make):
    turn = cv2.getRotationMatrix2D((120, 100), 35, 1)
    changes = [
        lambda image: cv2.resize(image[40:, 50:], (300, 300)),
        lambda image: image[:, ::-1],
        lambda image: cv2.warpAffine(image, turn, (240, 200)),
        lambda image: cv2.applyColorMap(image, cv2.COLORMAP_HOT),
        lambda image: 255 - image,
        lambda image: 255 - image[::-1],
    ]
    images = [view for change in changes for bed in [make.seabed()] for view in (bed, change(bed))]
    assert pairs_in(images) == {(n, n + 1) for n in range(0, 12, 2)}


def test_video_frames_are_joined_but_not_by_their_fan_and_grid(make):
    fan = cv2.ellipse(np.zeros((200, 200), np.uint8), (100, 199), (190, 190), 0, 235, 305, 1, -1)
    frames = []
    for bed in [make.seabed(220, 200) for _ in range(6)]:
        for shift in (0, 9):
            speckled = bed[shift : shift + 200] * make.rng.normal(1, 0.2, fan.shape)
            frame = speckled.clip(1, 255).astype(np.uint8) * fan
            for radius in range(30, 200, 20):
                cv2.circle(frame, (100, 199), radius, 255, 2)
            frames.append(cv2.putText(frame, "1.8 MHz", (40, 70), 0, 0.9, 255, 2))
    assert pairs_in(frames) == {(n, n + 1) for n in range(0, 12, 2)}


def test_one_kind_of_object_on_different_ground_is_not_one_scene(make):
    thing = np.where(make.seabed(80, 80) > 128, 255, 0)
    images = [make.seabed() // 4 + 60 for _ in range(4)]
    for n, image in enumerate(images):
        image[20 * n : 20 * n + 80, 30 * n : 30 * n + 80] = thing
    assert not pairs_in(images)


def test_blank_and_tiny_images_stay_apart(make):
    shapes = [(1, 1), (3, 900), (100, 100), (100, 100)]
    assert not pairs_in([np.full(shape, 40 * n, np.uint8) for n, shape in enumerate(shapes)])


def test_copies_and_roboflow_augmentations_are_joined(make):
    make.ships([f"x_jpg.rf.{'0' * 32}", f"x_jpg.rf.{'1' * 32}", f"y_jpg.rf.{'2' * 32}"])
    for id_ in "ab":
        make.example(id_, pixels=np.zeros((20, 40), np.uint8))
    assert [(a[0], b[0]) for a, b in sorted(pairs(scenes_of(make.root)))] == [
        ("a", "b"),
        ("x", "x"),
    ]


def test_a_search_is_remembered_until_an_image_changes(make, monkeypatch):
    bed = make.seabed()
    make.example("a", pixels=bed)
    make.example("b", pixels=bed[::-1])
    assert not pairs(scenes_of(make.root, scene_search=False))
    assert pairs(scenes_of(make.root)) == {("a", "b")}
    with monkeypatch.context() as patch:
        patch.delattr(search, "group_thumbnails")
        assert pairs(scenes_of(make.root)) == {("a", "b")}
    make.example("b", pixels=make.seabed())
    assert not pairs(scenes_of(make.root))


@pytest.mark.parametrize(
    "table",
    [
        "a,line 1\nb,line 2\nc,line\xa01\x1a",
        "\ufeffBild;Linie\r\na.png; Line 1\r\n\r\nb.png;2\r\nJPEGImages/c.png;line 1\r\n",
        "Survey of May\ndepth,group,image\n5,1,a\n6,,b\n7,1,c",
    ],
)
def test_groups_of_the_user(make, other, table):
    make.ships("abcd")
    assert pairs(scenes_of(make.root, groups=str(other.text("g.csv", table)))) == {("a", "c")}


@pytest.mark.parametrize(
    ("table", "cause"),
    [("x,1\ny,1", "no row"), ("a,1\na,2", "line 2"), ("a,5,1\nb,6,1", "more than two columns")],
)
def test_groups_that_do_not_fit_are_refused(make, other, table, cause):
    make.ships("ab")
    with pytest.raises(InputError, match=cause):
        scenes_of(make.root, groups=str(other.text("g.csv", table)))


def test_written_scenes_hold_no_formula_and_read_back(make):
    ids = ["=1+1", "-a;b;c;d;e;f;g", "'@x", "b,c"]
    make.ships(ids)
    write_scenes(make.root, scenes := dict(zip(ids, ["=1+1", "=1+1", "+", "+"], strict=True)))
    with (make.root / "scenes.csv").open() as file:
        assert not any(cell[0] in "=+-@" for row in csv.reader(file) for cell in row)
    assert pairs(scenes_of(make.root)) == pairs(scenes)


def test_real_scenes_are_found(shared_data):
    with (shared_data / "sctd-scenes.csv").open() as file:
        known = pairs({row["image"]: row["scene"] for row in csv.DictReader(file)})
    found = pairs(scenes_of(shared_data / "sctd"))
    assert len(found & known) >= 0.9 * max(len(known), len(found))


def test_a_large_folder_is_searched_before_a_split_or_on_request(make, monkeypatch):
    monkeypatch.setattr("mmdet_nan.datasets.scenes.SEARCH_LIMIT", 1)
    bed = make.seabed()
    make.example("a", pixels=bed)
    make.example("b", pixels=bed[::-1])
    assert pairs(open_scenes(make.root, DataOptions(), keep_split=True).scenes) == {("a", "b")}
    write_lists(make.root / "ImageSets", {"train": ["a"], "val": ["b"]})
    unsearched = open_scenes(make.root, DataOptions(), keep_split=True)
    assert not pairs(unsearched.scenes)
    assert "leaks may be missed" in unsearched.folder.notes[-1]
    asked = open_scenes(make.root, DataOptions(scene_search=True), keep_split=True)
    assert pairs(asked.scenes) == pairs(scenes_of(make.root)) == {("a", "b")}

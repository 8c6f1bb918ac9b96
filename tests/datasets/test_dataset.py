import numpy as np
import pytest
from mmcv.transforms import Compose
from mmengine.registry import DefaultScope
from PIL import Image

from mmdet_nan.datasets.crops import crops_of
from mmdet_nan.datasets.dataset import SonarVOCDataset
from mmdet_nan.datasets.images import read_image
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.plan import plan_data
from mmdet_nan.datasets.records import Box, Record
from mmdet_nan.errors import InputError

STOCK = [{"type": "LoadImageFromFile"}]
SHIPPED = [{"type": "LoadImageFromFile", "color_type": "unchanged"}, {"type": "ToEightBit"}]


@pytest.fixture(autouse=True)
def mmdet_scope():
    with DefaultScope.overwrite_default_scope("mmdet"):
        yield


def infos(dataset):
    return [dataset.get_data_info(n) for n in range(len(dataset))]


def test_small_boxes_background_and_difficult_are_kept(make):
    make.example("a", ("ship", 2.5, 3, 4, 5), ("body", 1, 1, 9, 9))
    make.example("b")
    make.ships("cd")
    hard = make.xml(("ship", 2, 3, 9, 9)).replace("</name>", "</name><difficult>1</difficult>")
    make.text("Annotations/c.xml", hard)
    make.lists(train="abc", val="d")
    dataset = SonarVOCDataset(make.root, filter_cfg={"filter_empty_gt": True, "min_size": 32})
    assert dataset.metainfo["classes"] == ("body", "ship")
    assert {
        info["img_id"]: [[*i.values()] for i in info["instances"]] for info in infos(dataset)
    } == {
        "a": [[[2.5, 3, 4, 5], 1, 0], [[1, 1, 9, 9], 0, 0]],
        "b": [],
        "c": [[[2, 3, 9, 9], 1, 1]],
    }


def test_alone_and_with_a_plan_it_serves_the_same_split(make, tmp_path):
    make.ships("abcdefghij")
    plan = plan_data(make.root, DataOptions())
    plan.save(file := tmp_path / "split.json")
    for split, ids in plan.splits.items():
        for source in (None, file):
            assert [i["img_id"] for i in infos(SonarVOCDataset(make.root, split, source))] == ids
    with pytest.raises(InputError, match="no split 'tset'"):
        SonarVOCDataset(make.root, "tset")


def test_the_model_s_classes_set_the_labels(make):
    make.ships("ab")
    dataset = SonarVOCDataset(make.root, "all", metainfo={"classes": ("rock", "Ship")})
    assert dataset.get_cat_ids(0) == [1]
    with pytest.raises(InputError, match="has the class 'ship'"):
        SonarVOCDataset(make.root, "all", metainfo={"classes": "rock"})


def test_lazy_init_reads_no_disk(tmp_path):
    dataset = SonarVOCDataset(tmp_path / "absent", metainfo={"classes": ["a"]}, lazy_init=True)
    assert dataset.metainfo == {"classes": ["a"]}


@pytest.mark.parametrize("pipeline", [STOCK, SHIPPED])
def test_any_pipeline_gets_twelve_bit_data_right(make, pipeline):
    make.example("a", pixels=np.full((20, 40), 4095, np.uint16))
    assert (SonarVOCDataset(make.root, "all", pipeline=pipeline)[0]["img"] == 255).all()


def test_the_cache_is_bounded_and_safe_from_later_steps(make):
    make.ships("ab")
    dataset = SonarVOCDataset(make.root, "all", pipeline=SHIPPED, cache_mb=3000 / 2**20)
    expected = read_image(make.root / "JPEGImages/a.png")
    for n in range(2):
        dataset[n]["img"][:] = 0
    for image in (make.root / "JPEGImages").iterdir():
        image.unlink()
    assert np.array_equal(dataset[0]["img"], expected)
    with pytest.raises(InputError, match=r"b\.png"):
        dataset[1]


def test_the_stock_loader_with_our_step_equals_read_image(make):
    (exif := Image.Exif())[274] = 6
    deep = make.rng.integers(0, 4096, (20, 40), np.uint16)
    for path in (make.image("a.jpg", exif=exif), make.image("b.png", deep)):
        results = Compose(SHIPPED)({"img_path": str(path)})
        assert np.array_equal(results["img"], read_image(path))
        assert results["ori_shape"] == results["img"].shape[:2]
    from_array = Compose([{"type": "LoadImageFromNDArray"}, SHIPPED[1]])({"img": deep})
    assert np.array_equal(from_array["img"], read_image(path))


def test_crops_keep_their_scene_and_their_boxes_on_the_object(make):
    pixels = np.zeros((100, 200), np.uint8)
    pixels[10:60, 90:190] = 255
    make.example("a", ("ship", 90, 10, 190, 60), pixels=pixels)
    crops = list(SonarVOCDataset(make.root, "all", crops=25, pipeline=STOCK))
    assert len({crop["img_id"] for crop in crops}) == 25
    assert len({crop["crop_window"] for crop in crops}) > 20
    for crop in crops:
        left, top, right, bottom = crop["crop_window"]
        assert (right - left, bottom - top) == (160, 80)
        assert (crop["scene"], crop["img"].shape) == ("a", (600, 600, 3))
        rows, columns = np.nonzero(crop["img"][..., 0] > 127)
        seen = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        assert crop["instances"][0]["bbox"] == pytest.approx(seen, abs=1)


def test_an_object_mostly_outside_a_crop_is_difficult():
    record = Record("a", None, 100, 100, (Box("ship", 0, 40, 16, 60),))
    for crop in crops_of(record, 50):
        left = crop.window[0]
        assert [box.difficult for box in crop.boxes] == ([] if left >= 16 else [left > 8])

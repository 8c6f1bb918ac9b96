import json
from dataclasses import asdict

import pytest

from mmdet_nan.datasets.folder import read_folder
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.plan import plan_data
from mmdet_nan.errors import InputError


def read(make, **options):
    return read_folder(make.root, DataOptions(**options))


@pytest.mark.parametrize(
    ("image", "xml"),
    [
        ("JPEGImages/a.jpg", "Annotations/a.xml"),
        ("VOC2007/pictures/A.JPEG", "VOC2007/gt/a.XML"),
        ("a.v2.Tiff", "a.v2.xml"),
        ("a.bmp", "a.bmp.xml"),
    ],
)
def test_layouts(make, image, xml):
    make.image(image)
    make.text(xml, make.xml(("ship", 2, 3, 9, 9)))
    make.image("Masks/a.png")
    make.text("._a.xml", "litter")
    folder = read(make)
    assert [record.path for record in folder.records.values()] == [make.root / image]
    assert not folder.problems


@pytest.mark.parametrize("place", ["{split}/{kind}", "{kind}/{split}", "{split}"])
def test_namesakes_in_split_folders_keep_their_own_labels(make, place):
    for split in ("Train", "valid"):
        make.image(place.format(split=split, kind="images") + "/1.png")
        make.text(place.format(split=split, kind="xml") + "/1.xml", make.xml((split, 2, 3, 9, 9)))
    folder = read(make)
    names = {s: [folder.records[i].boxes[0].name for i in ids] for s, ids in folder.splits.items()}
    assert names == {"train": ["Train"], "val": ["valid"]}


def test_a_label_does_not_borrow_the_image_of_another_split(make):
    make.image("val/1.png")
    make.text("train/1.xml", make.xml())
    assert ("train/1.xml", "its image is missing", True) in read(make).problems


def test_filename_settles_namesakes_and_nothing_else_is_guessed(make):
    make.image("a.png")
    make.image("a.jpg")
    make.text("a.xml", make.xml())
    assert "may describe a.jpg or a.png" in read(make).problems[0].cause
    make.text("a.xml", make.xml(extra="<filename>a.png</filename>"))
    assert [record.path.name for record in read(make).records.values()] == ["a.png"]


def test_untidy_lists(make):
    make.ships(["a", "b c", "d", "e", "f 1", "g"])
    lines = ["\ufeffa", "", "  b c ", "d.png", "e -1", "f 1", r"E:\data\JPEGImages\g.jpg", "a  1"]
    make.text("imagesets/main/Train.TXT", "\r\n".join(lines))
    assert read(make).splits == {"train": ["a", "b c", "d", "e", "f 1", "g"]}


def test_lists_of_classes_other_tasks_and_folds_do_not_disturb_the_split(make):
    make.ships("abc")
    make.lists(train="a", ship_train="ab", ship_val=["b  1"], rock_val=["b -1"])
    make.text("ImageSets/Segmentation/train.txt", "c")
    make.text("splits/train.txt", "c")
    assert read(make).splits == {"train": ["a"], "val": ["b"]}


def test_classes_merge_by_case_and_follow_the_options(make):
    for id_, name in enumerate(["Ship", " Ship", "ship", "wreck", "Plane", "rock"]):
        make.example(id_, (name, 2, 3, 9, 9))
    assert read(make).classes == ("Plane", "rock", "Ship", "wreck")
    folder = read(make, rename={"WRECK": "ship", "plane": "jet", "typo": "x"}, leave_out=["Rock"])
    names = [[box.name for box in record.boxes] for record in folder.records.values()]
    assert names == [["ship"]] * 4 + [["jet"], []]
    assert "'typo'" in folder.notes[0]


def test_one_message_lists_every_fault_and_skip_bad_goes_on(make):
    make.ships("abcde")
    make.example("empty")
    make.image("JPEGImages/unlabelled.png")
    make.text("Annotations/c.xml", "<annotation>")
    (make.root / "JPEGImages/d.png").unlink()
    make.text("JPEGImages/e.png", "not an image")
    make.lists(train=["a", "c", "d", "e", "empty", "unlabelled", "ghost"], val="b")
    with pytest.raises(InputError, match="--skip-bad") as error:
        plan_data(make.root, DataOptions())
    assert all(name in str(error.value) for name in ("c.xml", "d.xml", "e.png", "ghost"))
    assert "unlabelled" not in str(error.value)
    plan = plan_data(make.root, DataOptions(skip_bad=True))
    assert plan.splits == {"train": ["a", "empty"], "val": ["b"]}
    assert any("unlabelled.png has no label file" in note for note in plan.notes)


def test_damaged_pixels_are_found_before_training(make):
    make.ships("abc")
    path = make.root / "JPEGImages/c.png"
    path.write_bytes(path.read_bytes()[:400])
    with pytest.raises(InputError, match=r"c\.png: cannot be read"):
        plan_data(make.root, DataOptions())


def test_an_edited_file_is_read_again(make):
    make.ships("a")
    assert read(make).classes == ("ship",)
    make.example("a", ("aircraft", 2, 3, 9, 9))
    assert read(make).classes == ("aircraft",)


def test_links_are_followed_but_not_in_circles(make, other):
    other.ships("a")
    make.root.mkdir()
    (make.root / "linked").symlink_to(other.root)
    (make.root / "loop").symlink_to(make.root)
    assert list(read(make).records) == ["a"]


def test_a_folder_without_labels_says_so(make):
    make.image("a.png")
    with pytest.raises(InputError, match="no VOC or COCO or YOLO labels"):
        read(make)


def test_options_survive_json_and_a_lone_class_name():
    options = DataOptions(rename={"a": "b"}, leave_out="rock")
    assert DataOptions(**json.loads(json.dumps(asdict(options)))) == options
    assert options.leave_out == ["rock"]

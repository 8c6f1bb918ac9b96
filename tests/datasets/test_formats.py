import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mmdet_nan.datasets.folder import read_folder
from mmdet_nan.datasets.images import read_image
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.records import Box
from mmdet_nan.datasets.voc_writer import write_example
from mmdet_nan.errors import InputError

SHIP = ("ship", 2.5, 3, 30.75, 15)
CORNERS = "<bndbox><xmin>2.5</xmin><xmax>30.75</xmax><ymin>3</ymin><ymax>15</ymax></bndbox>"


def read(make, **options):
    return read_folder(make.root, DataOptions(**options))


def one_xml(make, content, encoding="utf-8"):
    make.image("a.png")
    make.text("a.xml", content, encoding)
    return read(make)


def coco(boxes, name="a.png", **extra):
    names = sorted({box[0] for box in boxes})
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": name, "width": 40, "height": 20}],
            "categories": [{"id": n, "name": c} for n, c in enumerate(["dummy", *names])],
            "annotations": [
                {"image_id": 7, "category_id": names.index(c) + 1, "bbox": [x, y, r - x, b - y]}
                | extra
                for c, x, y, r, b in boxes
            ],
        }
    )


def yolo(boxes, names):
    return "\n".join(
        f"{names.index(c)} {(x + r) / 80} {(y + b) / 40} {(r - x) / 40} {(b - y) / 20}"
        for c, x, y, r, b in boxes
    )


def span(size):
    ends = st.lists(st.integers(0, size // 2), min_size=2, max_size=2, unique=True)
    return ends.map(lambda pair: [min(2 * end + 0.25, size) for end in sorted(pair)])


NAMES = ["ship", "沉船", "Кит 2", "a<b>&c", "=1+1", "no"]
BOXES = st.lists(
    st.builds(
        lambda c, x, y: (c, x[0], y[0], x[1], y[1]), st.sampled_from(NAMES), span(40), span(20)
    ),
    max_size=5,
)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(boxes=BOXES)
def test_boxes_read_back_the_same_from_every_format(fresh, boxes):
    by_hand, by_writer, as_coco, as_yolo = folders = [fresh() for _ in range(4)]
    by_hand.example("a", *boxes)
    write_example(by_writer.root, "a", np.zeros((20, 40), np.uint8), [Box(*b) for b in boxes])
    as_coco.image("a.png")
    as_coco.text("labels.json", coco(boxes))
    as_yolo.image("images/a.png")
    as_yolo.text("labels/a.txt", yolo(boxes, NAMES))
    as_yolo.text("data.yaml", f"names: {json.dumps(NAMES)}")
    for folder in folders:
        found = read(folder).records["a"].boxes
        assert [(box.name, *np.round(box.corners, 6)) for box in found] == boxes


@pytest.mark.parametrize(
    "body",
    [
        f"<object><name> ship\n</name><difficult/>{CORNERS}</object>",
        f"<object><name>ship</name><difficult>Unspecified</difficult>{CORNERS}</object>",
        f"<size><width>0</width><height/></size><object><name>ship</name>{CORNERS}</object>",
        f"<size><width>40.0</width><height>20</height></size><object><name>ship</name>{CORNERS}"
        "</object><filename>wrong.jpg</filename>",
        "<owner><name>Ann</name></owner><object><part><name>mast</name><bndbox><xmin>1</xmin>"
        "</bndbox></part><attributes><attribute><name>rotation</name><value>0.0</value>"
        f"</attribute></attributes><name>ship</name>{CORNERS}</object>",
        "<object><name>ship</name><bndbox><x>2.5</x><y>3</y><w>28.25</w><h>12</h></bndbox></object>",
    ],
)
def test_xml_dialects(make, body):
    assert one_xml(make, f"<annotation>{body}</annotation>").records["a"].boxes == (Box(*SHIP),)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("GBK", "沉船"), ("Shift_JIS", "船"), ("windows-1251", "кит"), ("UTF-16", "épave")],
)
def test_declared_encodings(make, encoding, name):
    content = f'<?xml version="1.0" encoding="{encoding}"?>{make.xml((name, 2, 3, 9, 9))}'
    assert one_xml(make, content, encoding).classes == (name,)


def test_a_rotated_cvat_box_gives_the_box_round_it(make):
    turned = "<attribute><name>rotation</name><value>90</value></attribute></object>"
    folder = one_xml(make, make.xml(("ship", 12, 8, 28, 12)).replace("</object>", turned))
    assert folder.records["a"].boxes[0].corners == pytest.approx((18, 2, 22, 18))


def test_a_box_a_little_past_the_border_is_clipped(make):
    folder = one_xml(make, make.xml(("ship", -1, 3, 42, 21)))
    assert folder.records["a"].boxes == (Box("ship", 0, 3, 40, 20),)


@pytest.mark.parametrize(
    ("box", "size", "cause"),
    [
        (SHIP, (80, 40), "size of 80x40, but the image is 40x20"),
        (("ship", 30, 3, 2, 15), None, "inverted"),
        (("ship", 2, 3, 2, 15), None, "empty"),
        (("ship", 2, 3, 90, 15), None, "far outside"),
        (("ship", 41, 3, 43, 15), None, "far outside"),
        (("ship", 0.1, 0.2, 0.5, 0.9), None, "fractions"),
        (("ship", "2,5", 3, 30, 15), None, "<xmin> is '2,5'"),
        (("ship", "nan", 3, 30, 15), None, "<xmin> is 'nan'"),
        (("", 2, 3, 30, 15), None, "no class name"),
    ],
)
def test_faulty_boxes_name_file_and_cause(make, box, size, cause):
    folder = one_xml(make, make.xml(box, size=size))
    (problem,) = folder.problems
    assert (problem.file, problem.fatal, folder.records) == ("a.xml", True, {})
    assert cause in problem.cause


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<annotation><object>", "not valid XML"),
        ("", "not valid XML"),
        ('<?xml version="1.0" encoding="martian"?><annotation/>', "martian"),
        ("<doc/>", "not VOC"),
        ("<annotation><object><name>a</name></object></annotation>", "no <bndbox>"),
        ('<!DOCTYPE a [<!ENTITY e "x">]><annotation>&e;</annotation>', "entities"),
        pytest.param(f"<annotation>{' ' * 2**24}</annotation>", "16 MB", id="large"),
    ],
)
def test_faulty_xml(make, content, cause):
    (problem,) = one_xml(make, content).problems
    assert problem.fatal
    assert cause in problem.cause


@pytest.mark.parametrize("frame", ["upright", "stored"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_boxes_stay_on_their_objects_under_exif_rotation(make, orientation, frame):
    def bright(pixels):
        rows, columns = np.nonzero(pixels)
        return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1

    stored = np.zeros((20, 40), np.uint8)
    stored[2:7, 5:16] = 255
    (exif := Image.Exif())[274] = orientation
    upright = read_image(make.image("a.png", stored, exif=exif))[..., 0]
    labelled = upright if frame == "upright" else stored
    make.text("a.xml", make.xml(("ship", *bright(labelled)), size=labelled.shape[::-1]))
    size_tells = orientation >= 5
    folder = read(make, exif_boxes=None if size_tells else frame)
    assert folder.records["a"].boxes[0].corners == bright(upright)
    assert bool(read(make).problems) != size_tells


@pytest.mark.parametrize(
    ("file", "content", "name"),
    [
        ("data.yaml", "names:\n  0: rock\n  1: no", "no"),
        ("labels/classes.txt", "\ufeffrock\r\nmetal bucket\r\n", "metal bucket"),
        ("obj.names", "rock\nship", "ship"),
        ("notes.md", "", "1"),
    ],
)
def test_yolo_names_and_outlines(make, file, content, name):
    make.image("images/a.png")
    make.text("labels/a.txt", "1 0.25 0.5 0.75 0.25 0.5 1\r\n\r\n")
    make.text(file, content)
    assert read(make).records["a"].boxes == (Box(name, 10, 5, 30, 20),)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("2 .5 .5 .2 .2", "class 2"), ("0 20 10 4 4", "pixels"), ("0 .5 .5 .2 .2 .9", "6 values")],
)
def test_faulty_yolo(make, line, cause):
    make.image("a.png")
    make.text("a.txt", line)
    make.text("classes.txt", "rock\nship")
    assert cause in read(make).problems[0].cause


def test_yolo_name_files_that_disagree_are_refused(make):
    make.image("a.png")
    make.text("a.txt", "0 .5 .5 .2 .2")
    make.text("classes.txt", "rock\nship")
    make.text("data.yaml", "names: [ship, rock]")
    with pytest.raises(InputError, match="name different classes"):
        read(make)


def test_coco_crowds_are_difficult_and_the_file_names_the_split(make):
    make.image("pictures/a.png")
    make.text("annotations/instances_val2017.json", coco([SHIP], r"C:\survey\a.png", iscrowd=1))
    folder = read(make)
    assert folder.records["a"].boxes == (Box(*SHIP, difficult=True),)
    assert (folder.classes, folder.splits) == (("ship",), {"val": ["a"]})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (coco([SHIP], "b.png"), "b.png: its image is missing"),
        (coco([SHIP], category_id=9), "category 9"),
        (coco([SHIP], image_id=8), "image id 8"),
        (coco([SHIP], bbox=[1, 2]), "bbox"),
        (coco([SHIP])[:-9], "not valid COCO"),
    ],
)
def test_faulty_coco(make, content, cause):
    make.image("a.png")
    make.text("labels.json", content)
    assert any(cause in problem.cause for problem in read(make).problems if problem.fatal)


def test_of_two_formats_the_fuller_is_read_unless_one_is_named(make):
    make.ships("ab")
    make.text("labels.json", coco([("rock", 2, 3, 9, 9)]))
    assert read(make).classes == ("ship",)
    assert "--label-format coco" in read(make).notes[0]
    assert read(make, label_format="coco").classes == ("rock",)


@pytest.mark.parametrize("name", ["cvat-voc", "roboflow-voc", "pascal-voc", "fls-xywh"])
def test_real_voc_exports_lose_no_object(shared_data, name):
    root = shared_data / "formats" / name
    folder = read_folder(root, DataOptions())
    written = {path.stem: path.read_bytes().count(b"<object>") for path in root.rglob("*.xml")}
    assert {id_: len(record.boxes) for id_, record in folder.records.items()} == written


def test_real_sctd_has_its_stated_counts(shared_data):
    folder = read_folder(shared_data / "sctd", DataOptions())
    val = Counter(box.name for id_ in folder.splits["val"] for box in folder.records[id_].boxes)
    assert (len(folder.splits["train"]), val) == (328, {"ship": 63, "aircraft": 11, "human": 6})

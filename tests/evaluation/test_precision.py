import numpy as np
import pytest
from mmdet.evaluation import eval_map
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmdet_nan.datasets.instances import Detections, Objects
from mmdet_nan.evaluation.matching import match
from mmdet_nan.evaluation.precision import average_precision, class_mean, precision_recall

CLASSES = 3


def random_images(seed, difficult=0.2, spacing=12):
    """Objects in a row, and detections near them; a spacing of 100 keeps the objects apart."""
    rng = np.random.default_rng(seed)
    images = []
    for _ in range(25):
        count = rng.integers(6)
        corners = np.arange(count)[:, None] * spacing + rng.uniform(0, 10, (count, 2))
        boxes = np.hstack([corners, corners + rng.uniform(20, 50, (count, 2))]).astype("f4")
        labels = rng.integers(CLASSES, size=count)
        near = np.repeat(np.arange(count), rng.integers(4, size=count))
        found = np.vstack([boxes[near] + rng.uniform(-9, 9, (len(near), 4)), [[0, 0, 30, 30]]])
        guesses = rng.integers(CLASSES, size=len(found))
        named = np.where(rng.random(len(found)) < 0.8, np.append(labels[near], 0), guesses)
        objects = Objects(boxes, labels, rng.random(count) < difficult)
        images.append((objects, Detections(found.astype("f4"), named, rng.random(len(found)))))
    return images


def row_of_objects(count, found):
    boxes = np.array([[20.0 * i, 0, 20 * i + 10, 10] for i in range(count)])
    objects = Objects(boxes, np.zeros(count, int), np.zeros(count, bool))
    return [(objects, Detections(boxes[:found], np.zeros(found, int), np.ones(found)))]


@pytest.mark.parametrize("seed", range(5))
def test_area_equals_mmdet(seed):
    images = random_images(seed)
    detections = [
        [np.c_[d.boxes, d.scores][d.labels == label] for label in range(CLASSES)] for _, d in images
    ]
    annotations = [
        {
            "bboxes": o.boxes[~o.difficult],
            "labels": o.labels[~o.difficult],
            "bboxes_ignore": o.boxes[o.difficult],
            "labels_ignore": o.labels[o.difficult],
        }
        for o, _ in images
    ]
    mean, per_class = eval_map(detections, annotations, nproc=1, logger="silent")
    ours = average_precision(match(images, CLASSES))[0]
    assert ours == pytest.approx([100 * c["ap"] for c in per_class], abs=1e-3)
    assert class_mean(ours) == pytest.approx(100 * mean, abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_eleven_points_equal_pycocotools(seed):
    """COCO matches as VOC does wherever objects are apart and none is difficult."""
    images = random_images(seed, difficult=0, spacing=100)

    def rows(side):
        for image, pair in enumerate(images):
            for box, label, score in zip(*pair[side], strict=True):
                bbox = [*box[:2].tolist(), *(box[2:] - box[:2]).tolist()]
                yield {"image_id": image, "category_id": label, "bbox": bbox, "score": score}

    truth = COCO()
    truth.dataset = {
        "images": [{"id": i} for i in range(len(images))],
        "categories": [{"id": i} for i in range(CLASSES)],
        "annotations": [r | {"id": i, "area": 1, "iscrowd": 0} for i, r in enumerate(rows(0), 1)],
    }
    truth.createIndex()
    coco = COCOeval(truth, truth.loadRes(list(rows(1))), "bbox")
    coco.params.recThrs = np.arange(11) / 10
    coco.evaluate()
    coco.accumulate()
    expected = 100 * coco.eval["precision"][0, :, :, 0, -1].mean(0)
    assert average_precision(match(images, CLASSES), eleven_points=True)[0] == pytest.approx(
        expected
    )


@pytest.mark.parametrize("eleven_points", [False, True])
def test_weights_equal_repeated_images(eleven_points):
    images = random_images(0)
    weights = np.random.default_rng(0).integers(3, size=(4, len(images)))
    weighted = average_precision(match(images, CLASSES), weights, eleven_points)
    for row, values in zip(weights, weighted, strict=True):
        repeated = [images[i] for i in np.repeat(np.arange(len(images)), row)]
        expected = average_precision(match(repeated, CLASSES), eleven_points=eleven_points)
        assert values == pytest.approx(expected[0])


@pytest.mark.parametrize(("found", "points"), [(0, 0), (3, 4), (6, 7), (7, 8), (10, 11)])
def test_recall_exactly_on_a_point_reaches_it(found, points):
    matches = match(row_of_objects(10, found), 1)
    assert average_precision(matches, eleven_points=True).item() == pytest.approx(100 * points / 11)
    assert average_precision(matches).item() == pytest.approx(10 * found)


@pytest.mark.parametrize(("shift", "ap"), [(3.3, 100), (3.5, 0)])
def test_coordinates_are_continuous(shift, ap):
    """At a shift of 3.5 the IoU is 0.481, and 0.517 with the legacy extra pixel."""
    [(objects, found)] = row_of_objects(1, 1)
    shifted = found._replace(boxes=found.boxes + np.array([shift, 0, shift, 0]))
    assert average_precision(match([(objects, shifted)], 1)).item() == ap


def test_curve_is_interpolated():
    [(objects, _)] = row_of_objects(4, 0)
    boxes = objects.boxes[[0, 0, 1, 2]]  # A hit, its duplicate, then two hits.
    matches = match([(objects, Detections(boxes, np.zeros(4, int), np.arange(4, 0, -1)))], 1)
    precision, recall = precision_recall(matches, 0)
    assert (precision.tolist(), recall.tolist()) == ([[1, 0.75, 0.75]], [[0.25, 0.5, 0.75]])


def test_class_without_objects_has_no_ap():
    values = average_precision(match(row_of_objects(2, 1), 2))
    np.testing.assert_equal(values, [[50, np.nan]])
    assert class_mean(values) == [50]
    assert np.isnan(class_mean(values[:, 1:])).all() and np.isnan(class_mean(values[0, 1:]))

import csv
import json
from contextlib import closing
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from mmdet_nan import InputError
from mmdet_nan.datasets.instances import Detections, Objects
from mmdet_nan.evaluation.report.charts import charts
from mmdet_nan.evaluation.report.results import heat_tables, score_models
from mmdet_nan.evaluation.report.writing import write_report
from mmdet_nan.evaluation.sweep.protocol import CLEAN, Protocol
from mmdet_nan.evaluation.sweep.store import Key, Prediction, Store
from mmdet_nan.evaluation.sweep.swept import Image, Swept

PROTOCOL = Protocol("speckle", [0.5, 1])
BOX = np.array([[0, 0, 10, 10]])
ODD_MODEL, ODD_CLASS = "=1+1<script>", r"_<b>$\bad$ 沉船"


def swept(store, key, found, images=range(8)):
    """A detector that finds the one object of the first `found[n]` images under condition n."""
    for condition, count in zip(PROTOCOL.conditions, found, strict=True):
        for i in images:
            seen = Detections(*(field[: int(i < count)] for field in (BOX, [0], [0.9])))
            prediction = Prediction(Objects(BOX, [0], [False]), seen, b"picture")
            store.add([(Key(key, PROTOCOL.transform(condition), str(i)), prediction)])
    listed = [Image(str(i), f"<i>{i}", str(i)) for i in images]
    origin = {"checkpoint": "a.pth", "data": "<u>", "split": "val"}
    variances = {"edges": [0, 1, 2], "counts": {"NAN": [3, 1]}}
    return Swept(key, (ODD_CLASS, "mine"), "64x64", listed, [0], origin, variances, [])


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path)) as store:
        yield store


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    with closing(Store(out)) as store:
        models = {"_a": [swept(store, "a", (8, 4, 2))], ODD_MODEL: [swept(store, "b", (6, 4, 4))]}
    (out / "figures").mkdir()
    for name in ("map-gaussian.svg", "mine.svg"):
        (out / "figures" / name).touch()
    write_report(models, PROTOCOL, out)
    return out


def test_table(out):
    rows = list(csv.DictReader((out / "results.csv").read_text("utf-8").splitlines()))
    assert [row["model"] for row in rows] == ["_a"] * 3 + [f"'{ODD_MODEL}"] * 3
    assert [float(row["level"]) for row in rows] == [0, 0.5, 1] * 2
    for column in ("mAP", f"AP/{ODD_CLASS}"):
        assert [float(row[column]) for row in rows] == [100, 50, 25, 75, 50, 50]
    assert float(rows[1]["mAP_low"]) < 50 < float(rows[1]["mAP_high"])
    assert {row["AP/mine"] for row in rows} == {""}


def test_summaries_and_paired_differences(out):
    record = json.loads((out / "results.json").read_bytes())
    first, [pair] = record["models"][0], record["differences"]
    assert (first["mPC"], first["rPC"], first["few_scenes"]) == (37.5, 37.5, [ODD_CLASS])
    assert record["models"][1]["rPC"] == pytest.approx(200 / 3)
    assert (pair["mPC"], pair["conditions"]["clean"]["mAP"]) == (12.5, -25)
    # The two find the same objects there, which only paired resamples can show.
    assert pair["conditions"]["speckle 0.5"] == {"mAP": 0, "mAP_low": 0, "mAP_high": 0}


def test_names_stay_text(out):
    page = (out / "report.html").read_text("utf-8")
    assert not any(tag in page for tag in ("<script", "<b>", "<i>", "<u>", 'src="http'))
    assert "=1+1&lt;script&gt;" in page
    text = "".join(ElementTree.parse(out / "figures/precision-1-clean.svg").getroot().itertext())
    assert ODD_CLASS in text and "_a, AP 100.0" in text and ODD_MODEL in text


def test_only_the_figures_of_an_earlier_report_are_removed(out):
    names = {path.name for path in (out / "figures").iterdir()}
    assert {"mine.svg", "variances-nan.svg", "errors-speckle-0.5.svg"} <= names
    assert "map-gaussian.svg" not in names


def test_each_name_has_room_above_its_bar_however_many_models(store):
    models = {f"model {n}": [swept(store, "a", (8, 4, 2))] for n in range(12)}
    drawn = charts(score_models(models, PROTOCOL, store))
    svg = ElementTree.fromstring(next(c.svg for c in drawn if c.section == "errors"))
    heights = [float(text.get("y")) for text in svg.iter() if text.text in models]
    assert len(heights) == 12
    assert np.diff(heights).min() > 2 * 9.5  # A bar takes half of a row, and the font is 9.5 pt.


def test_pooled_folds_equal_one_run_over_all_their_images(store):
    folds = [swept(store, str(n), (7, 5, 2), range(n, n + 4)) for n in (0, 4)]
    models = {"whole": [swept(store, "a", (7, 5, 2))], "folds": folds}
    [pair] = score_models(models, PROTOCOL, store).differences
    assert set(pair.by_condition.values()) == {(0, 0, 0)}


def test_pooled_seeds_count_each_object_once(store):
    seeds = [swept(store, name, (7, 5, 2)) for name in "ab"]
    [model] = score_models({"seeds": seeds}, PROTOCOL, store).models
    assert sum(model.objects.values()) == len(model.test_set) == 8


def test_runs_that_disagree_on_scenes_share_the_coarser_ones(store):
    one = swept(store, "a", (4, 4, 4))
    other = replace(one, images=[i._replace(scene=str(int(i.key) // 4)) for i in one.images])
    results = score_models({"one": [one], "other": [other]}, PROTOCOL, store)
    assert [model.scores[CLEAN].mean for model in results.models] == [(50, 0, 100)] * 2


def test_other_sizes_and_images_are_not_paired(store):
    one = swept(store, "a", (8, 4, 2))
    large, fewer = replace(one, size="96x96"), replace(one, images=one.images[1:])
    results = score_models({"one": [one], "large": [large], "fewer": [fewer]}, PROTOCOL, store)
    assert results.differences == []
    assert sum("is not paired" in note for note in results.notes) == 3
    with pytest.raises(InputError, match="input size"):
        score_models({"pooled": [one, large]}, PROTOCOL, store)


def test_heat_tables_average_levels_and_gather_families(store):
    found = {"plain: clean": (8, 4, 2), "plain: speckle": (6, 6, 4), "NAN: clean": (8, 8, 6)}
    models = {name: [swept(store, name, counts)] for name, counts in found.items()}
    assert heat_tables(score_models(models, PROTOCOL, store)) == {
        "plain": {"clean": [100, 37.5], "speckle": [75, 62.5]},
        "NAN": {"clean": [100, 87.5]},
    }

import csv
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

from mmdet_nan.cli import main
from mmdet_nan.datasets.folder import read_folder
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.engine.detector import Detector
from mmdet_nan.survey.results import write_results
from mmdet_nan.survey.sources import list_sources


def test_detect_lists_and_draws_all_it_can_read(
    trained_run, simulated, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    first, second, *_ = sorted(simulated.glob("JPEGImages/*"))
    Path("line").mkdir()
    shutil.copy(first, "=1+1.jpg"), shutil.copy(second, "line/=1+1.JPG")
    Path("line/0.png").write_text("not an image")
    command = ["detect", str(trained_run), "=1+1.jpg", "line", "--out", "out", "--min-score", "0"]
    assert main(command) == 1
    assert "0.png" in capsys.readouterr().err

    table = Path("out/contacts.csv").read_text(encoding="utf-8-sig")
    header, *rows = csv.reader(table.splitlines())
    assert header[:7] == ["image", "class", "score", "xmin", "ymin", "xmax", "ymax"]
    assert {Path(row[0]).as_posix() for row in rows} == {"'=1+1.jpg", "line/=1+1.JPG"}
    boxes = np.array([row[3:7] for row in rows if row[0] == "'=1+1.jpg"], float)
    np.testing.assert_allclose(boxes, Detector(trained_run)(first).boxes, atol=0.051)
    assert len(list(Path("out/pictures").iterdir())) == 2

    assert main(command) == 1
    assert "earlier contacts" in capsys.readouterr().err
    assert Path("out/contacts.csv").read_text(encoding="utf-8-sig") == table


def test_every_output_agrees_and_keeps_text_as_text(spotter, line, tmp_path):
    survey, name = line(side="port"), "<i>&$x\x01é"
    survey.write().rename(tmp_path / f"{name}.XTF")
    survey.write(units=0)
    (tmp_path / "broken.xtf").write_text("nothing")
    surveyor, out = spotter(), tmp_path / "out"
    surveyor.detector.classes = ("<b>ship",)
    summary = write_results(surveyor, list_sources([tmp_path]), out)
    assert str(summary) == "2 contacts in 2 files, 1 with a position."
    assert ["broken.xtf" in failure for failure in summary.failures] == [True]
    assert ["looks like degrees" in note for note in summary.notes] == [True]

    placed, unplaced = csv.DictReader((out / "contacts.csv").read_text("utf-8-sig").splitlines())
    assert (placed["ping"], placed["side"], unplaced["latitude"]) == ("1150", "port", "")
    (feature,) = json.loads((out / "contacts.geojson").read_text())["features"]
    (waypoint,) = ElementTree.parse(out / "contacts.gpx").findall("{*}wpt")
    for position in (
        (placed["longitude"], placed["latitude"]),
        feature["geometry"]["coordinates"],
        (waypoint.get("lon"), waypoint.get("lat")),
    ):
        assert np.array(position, float) == pytest.approx(survey.target, abs=3e-6)
    assert waypoint.findtext("{*}name") == f"{placed['id']} <b>ship"

    page = (out / "contacts.html").read_text(encoding="utf-8")
    assert not re.search("<[ib]>", page)
    assert re.findall('(?:src|href)="(.{5})', page) == ["data:"] * 2
    assert "broken.xtf" in page


def test_the_page_shows_the_best_first(spotter, tmp_path, monkeypatch):
    monkeypatch.setattr("mmdet_nan.survey.page.MAX_CARDS", 3)
    surveyor, scores = spotter(), iter([0.5, 0.7, 0.4, 0.9, 0.45])
    spots = surveyor.detector

    def scored(image, min_score):
        return spots(image)._replace(scores=np.array([next(scores)]))

    surveyor.detector, scored.classes = scored, spots.classes
    paths = [tmp_path / f"{number}.png" for number in range(5)]
    for path in paths:
        cv2.imwrite(str(path), np.pad(np.full((9, 9), 255, np.uint8), 20))
    write_results(surveyor, paths, tmp_path / "out")
    page = (tmp_path / "out" / "contacts.html").read_text(encoding="utf-8")
    assert re.findall("<span>(.*?)<", page) == ["0.90", "0.70", "0.50"]
    assert not list(tmp_path.glob("out/*.g*"))


def test_tiles_and_their_labels_can_be_trained_on(spotter, line, tmp_path):
    out = tmp_path / "out"
    write_results(spotter(tile=90), [line().write()], out, voc=True, tiles=True)
    records = read_folder(out / "voc", DataOptions()).records.values()
    assert {path.stem for path in out.glob("tiles/*/*.png")} == {record.id for record in records}
    for record in records:
        bright = cv2.imread(str(record.path), cv2.IMREAD_GRAYSCALE) > 200
        x, y, width, height = cv2.boundingRect(bright.astype(np.uint8))
        expected = [(x, y, x + width, y + height)] if width else []
        assert [box.corners for box in record.boxes] == expected
    assert {box.difficult for record in records for box in record.boxes} == {False, True}
    marks = {ElementTree.parse(p).findtext("source/annotation") for p in out.glob("voc/*/*.xml")}
    assert marks == {"model-labelled"}
    assert not list(out.glob("tiles/**/*.xml"))

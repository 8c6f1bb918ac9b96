import csv
import shutil
from pathlib import Path

import numpy as np

from mmdet_nan.cli import main
from mmdet_nan.engine.detector import Detector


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
    assert header == ["image", "class", "score", "xmin", "ymin", "xmax", "ymax"]
    assert {Path(row[0]).as_posix() for row in rows} == {"'=1+1.jpg", "line/=1+1.JPG"}
    boxes = np.array([row[3:] for row in rows if row[0] == "'=1+1.jpg"], float)
    np.testing.assert_allclose(boxes, Detector(trained_run)(first).boxes, atol=0.051)
    assert len(list(Path("out/pictures").iterdir())) == 2

    assert main(command) == 1
    assert "earlier contacts" in capsys.readouterr().err
    assert Path("out/contacts.csv").read_text(encoding="utf-8-sig") == table

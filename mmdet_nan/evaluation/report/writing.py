"""Writing a sweep's folder."""

import json
import math
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mmdet_nan import __version__
from mmdet_nan.evaluation.report.charts import charts
from mmdet_nan.evaluation.report.records import CONVENTIONS, record, rows
from mmdet_nan.evaluation.report.results import Results, score_models
from mmdet_nan.evaluation.sweep.pictures import SHOWN_SCORE
from mmdet_nan.evaluation.sweep.protocol import CLEAN, Protocol
from mmdet_nan.evaluation.sweep.store import Store
from mmdet_nan.evaluation.sweep.swept import Swept
from mmdet_nan.tables import write_table

_SECTIONS = ("map", "heat", "difference", "errors", "precision", "variances", "scene")


def write_report(models: Mapping[str, Sequence[Swept]], protocol: Protocol, out: Path) -> Results:
    """Write results.csv, results.json, figures/ and report.html from the predictions in `out`.

    Args:
        models: For each name, the detectors whose predictions are pooled: folds, seeds or one.
    """
    with closing(Store(out)) as store:
        results = score_models(models, protocol, store)
    table = rows(results)
    write_table(out / "results.csv", list(table[0]), [list(row.values()) for row in table])
    content = json.dumps(record(results), indent=1, allow_nan=False)
    (out / "results.json").write_text(content, encoding="utf-8")

    drawn = list(charts(results))
    files = {chart.file: chart.svg for chart in drawn} | {
        f"scene-{scene}-model-{number}-{str(condition).replace(' ', '-')}.jpg": picture
        for number, model in enumerate(results.models, 1)
        for scene, example in enumerate(model.examples, 1)
        for condition, picture in example.pictures.items()
    }
    _replace_figures(out / "figures", files)
    page = _environment().get_template("report.html").render(results=results, charts=drawn)
    (out / "report.html").write_text(page, encoding="utf-8", errors="replace")
    return results


def _replace_figures(folder: Path, files: Mapping[str, bytes]) -> None:
    folder.mkdir(exist_ok=True)
    for old in [path for section in _SECTIONS for path in folder.glob(f"{section}-*")]:
        old.unlink()
    for name, content in files.items():
        (folder / name).write_bytes(content)


def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    environment.filters["points"] = lambda v, sign="": "-" if math.isnan(v) else f"{v:{sign}.1f}"
    environment.globals.update(
        CLEAN=CLEAN, CONVENTIONS=CONVENTIONS, SHOWN_SCORE=SHOWN_SCORE, VERSION=__version__
    )
    return environment

"""Scoring a trained detector on labelled images."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.plan import plan_test
from mmdet_nan.engine.binding import DEFAULT_ROOT, bind_data, data_source, own_dataset
from mmdet_nan.engine.launch import launch
from mmdet_nan.engine.runner import SonarRunner
from mmdet_nan.engine.trained import Trained

_UNKNOWN_TRAINING = "This checkpoint has no run folder, so these may be images it was trained on."


def test(trained: Trained, *args: Any, **options: Any) -> dict[str, float]:
    """Return the metrics of the config's test evaluator, with the arguments of `test_runner`."""
    with test_runner(trained, *args, **options) as runner:
        return runner.test()


@contextmanager
def test_runner(
    trained: Trained,
    data: str | Path | None = None,
    split: str | None = None,
    *,
    data_options: Mapping[str, Any] | None = None,
    work_dir: str | Path | None = None,
    launcher: str = "none",
) -> Iterator[SonarRunner]:
    """Yield a runner that is ready to test.

    Args:
        data: The data folder. By default the one that the run was trained on.
        split: Its name, or "all". By default the validation split.
        data_options: Fields of `DataOptions`, over those of the run.
        work_dir: Where to keep the log. By default nothing is written.
    """
    cfg = deepcopy(trained.cfg)
    launch(cfg, launcher)
    for phase in ("train", "val"):
        cfg[f"{phase}_dataloader"] = cfg[f"{phase}_cfg"] = None
    cfg.optim_wrapper = cfg.param_scheduler = cfg.val_evaluator = None
    record = trained.run.record if trained.run else None
    home, asked = record.data if record else None, own_dataset(cfg, "test")
    # What the config says counts, unless it is only the shipped default.
    data = data or (asked.get("data_root") if asked.get("data_root") != DEFAULT_ROOT else None)
    split = split or (asked.get("split") if asked.get("split") != "val" else None)
    # The run's groups are in its plan.
    options: dict[str, Any] = {**record.data_options, "groups": None} if record else {}
    if home and data and Path(home).is_dir() and Path(data).resolve() != Path(home):
        # Only what was said about classes holds for another folder.
        options = asdict(DataOptions(options["rename"], options["leave_out"]))
    options |= data_options or {}
    notes: list[str] = []
    with TemporaryDirectory() as scratch:
        if source := data_source(cfg, "test", data or home, options):
            root, reading = source
            known = trained.run.plan if trained.run else None
            plan, split = plan_test(root, reading, known, split, home)
            if not known:
                plan.notes.append(_UNKNOWN_TRAINING)
            plan.save(plan_file := Path(scratch, "split.json"))
            where = {"data_root": str(root), "plan": str(plan_file), "split": split}
            names = {"classes": trained.classes or plan.classes}
            bind_data(cfg, "test", **where, options=asdict(reading), metainfo=names)
            notes = [*plan.notes, f"Scoring {split} of {root}: {len(plan.splits[split])} images."]
        cfg.work_dir, cfg.work_dir_is_temporary = str(work_dir or scratch), not work_dir
        cfg.load_from, cfg.resume = str(trained.checkpoint), False
        runner = SonarRunner.from_cfg(cfg)
        for note in notes:
            runner.logger.info(note)
        yield runner

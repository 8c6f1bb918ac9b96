"""Sweeping several trained detectors into one report."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mmdet.registry import TRANSFORMS

from mmdet_nan.engine.run import Run
from mmdet_nan.engine.testing import test_runner
from mmdet_nan.engine.trained import Trained
from mmdet_nan.errors import InputError
from mmdet_nan.evaluation.report.results import Results
from mmdet_nan.evaluation.report.writing import write_report
from mmdet_nan.evaluation.sweep.protocol import Protocol
from mmdet_nan.evaluation.sweep.swept import Swept

Source = str | Path | tuple[str | Path, str | Path]


def sweep(
    runs: Sequence[Source] | Mapping[str, Source],
    out: str | Path,
    protocol: Protocol = Protocol(),  # noqa: B008  It is frozen.
    **test_options: Any,
) -> Results:
    """Test detectors under noise, and write results.csv, results.json and report.html to `out`.

    Predictions that `out` already holds are not made again.

    Args:
        runs: Run folders or (config, checkpoint) pairs; a mapping also gives their names.
            Differences are taken from the first.
        test_options: `data`, `split`, `data_options` and `cfg_options`, as for a test.
    """
    sources = list(runs.values() if isinstance(runs, Mapping) else runs)
    checkpoints = [_checkpoint(source) for source in sources]  # Find a typo before the long work.
    check_levels(protocol)
    names = list(runs) if isinstance(runs, Mapping) else _names(sources, checkpoints)
    models = {
        name: [predict(source, name, out, protocol, **test_options)]
        for name, source in zip(names, sources, strict=True)
    }
    return write_report(models, protocol, Path(out))


def check_levels(protocol: Protocol) -> None:
    """Build every noise, each of which refuses a level that it does not have."""
    for condition in protocol.conditions[1:]:
        TRANSFORMS.build(protocol.transform(condition))


def predict(
    source: Source,
    name: str,
    out: str | Path,
    protocol: Protocol,
    cfg_options: Mapping[str, Any] | None = None,
    **test_options: Any,
) -> Swept:
    """Store one detector's predictions in `out`, and return its handle for `write_report`."""
    config, checkpoint = source if isinstance(source, tuple) else (source, None)
    trained = Trained.open(config, checkpoint, cfg_options)
    fp16 = (trained.cfg.get("test_cfg") or {}).get("fp16", False)
    loop = {"type": "SweepLoop", "out": str(out), "name": name, "report": False, "fp16": fp16}
    trained.cfg.test_cfg, trained.cfg.log_level = loop | asdict(protocol), "WARNING"
    with test_runner(trained, **test_options) as runner:
        runner.test()
        return runner.test_loop.swept


def _checkpoint(source: Source) -> Path:
    if not isinstance(source, tuple):
        return Run.open(source).checkpoint
    if not Path(source[1]).is_file():
        raise InputError(f"There is no checkpoint {source[1]}.")
    return Path(source[1])


def _names(sources: Sequence[Source], checkpoints: Sequence[Path]) -> list[str]:
    """Name each by as few of the last parts of its path as tell it from the others."""
    paths = [
        (file if isinstance(source, tuple) else file.parent).resolve().parts
        for source, file in zip(sources, checkpoints, strict=True)
    ]
    if not paths or len(set(paths)) < len(paths):
        raise InputError("Give one run or more, and each only once.")

    def name(path: tuple[str, ...]) -> str:
        endings = (path[-count:] for count in range(1, len(path) + 1))
        return "/".join(next(e for e in endings if sum(p[-len(e) :] == e for p in paths) == 1))

    return [name(path) for path in paths]

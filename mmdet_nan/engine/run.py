"""The run folder: all that later commands need, wherever the folder is moved."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mmdet_nan.datasets.plan import DataPlan
from mmdet_nan.errors import InputError

FORMAT = 1
CONFIG_FILE = "config.py"
_PACKAGES = ("mmdet_nan", "mmdet", "mmengine", "mmcv", "mmcv_lite", "torch", "numpy")


def _versions() -> dict[str, str]:
    return {name: found.version for name in _PACKAGES for found in distributions(name=name)}


@dataclass(frozen=True)
class RunRecord:
    """What `run.json` holds.

    Attributes:
        data: Where the training data lay, or None for a dataset that is not ours.
        data_options: The `DataOptions` it was read with.
        image_size: The median width and height of its images, which is the size of a tile.
        longest_side: The longest side of any of them, up to which an image is not tiled.
    """

    seed: int | None
    data: str | None
    classes: list[str] | None
    data_options: dict[str, Any]
    image_size: list[int] | None = None
    longest_side: int | None = None
    versions: dict[str, str] = field(default_factory=_versions)
    format: int = FORMAT


@dataclass(frozen=True)
class Run:
    """The files of one training run."""

    folder: Path

    @classmethod
    def open(cls, folder: str | Path) -> "Run":
        """Return the run in `folder`, which must be one."""
        run = cls(Path(folder))
        if not run.exists:
            raise InputError(f"{folder} is not a run folder. Give the --work-dir of a training.")
        run.record  # noqa: B018  Refuse a later format before anything else is read.
        return run

    @property
    def exists(self) -> bool:
        """Whether training has ever started here."""
        return self._record_file.is_file()

    @property
    def config(self) -> Path:
        """The whole config, as trained."""
        return self.folder / CONFIG_FILE

    @property
    def plan_file(self) -> Path:
        """The classes, split and scenes of the data."""
        return self.folder / "split.json"

    @property
    def variances_file(self) -> Path:
        """Histograms of the predicted variances: `edges`, and `counts` for "NAN" and "NB"."""
        return self.folder / "variances.json"

    @property
    def plan(self) -> DataPlan | None:
        """The content of `plan_file`, or None for a dataset that is not ours."""
        return DataPlan.load(self.plan_file) if self.plan_file.is_file() else None

    @property
    def checkpoints(self) -> list[Path]:
        """The checkpoints, oldest first. mmengine's `last_checkpoint` does not survive a move."""
        names = (
            (re.fullmatch(r"(?:iter|epoch)_(\d+)\.pth", p.name), p) for p in self.folder.glob("*")
        )
        return [path for _, path in sorted((int(match[1]), path) for match, path in names if match)]

    @property
    def checkpoint(self) -> Path:
        """The latest checkpoint."""
        if not (found := self.checkpoints):
            raise InputError(f"{self.folder} has no checkpoint: its training stopped before one.")
        return found[-1]

    @property
    def iterations(self) -> int:
        """The number in the latest checkpoint's name, or 0."""
        return int(self.checkpoint.stem.partition("_")[2]) if self.checkpoints else 0

    @property
    def record(self) -> RunRecord:
        """The content of `run.json`."""
        try:
            content = json.loads(self._record_file.read_bytes())
            if content["format"] <= FORMAT:
                return RunRecord(**content)
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{self._record_file} is damaged: {error}") from error
        raise InputError(f"{self.folder} was written by a later mmdet_nan. Upgrade to open it.")

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Create the folder, and keep other trainings out of it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / ".lock").acquire(timeout=0)
        except Timeout as error:
            raise InputError(f"Another training is running in {self.folder}.") from error
        with lock:
            for torn in self.folder.glob("*.pth.partial"):  # Left by a kill.
                torn.unlink()
            yield

    def start(self, record: RunRecord, plan: DataPlan | None) -> None:
        """Write what is known before training."""
        self._record_file.write_text(json.dumps(asdict(record), indent=2))
        for earlier in (self.plan_file, self.config):  # From a start that saved no checkpoint.
            earlier.unlink(missing_ok=True)
        if plan:
            plan.save(self.plan_file)

    @property
    def _record_file(self) -> Path:
        return self.folder / "run.json"

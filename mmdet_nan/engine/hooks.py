"""The hooks that `SonarRunner` adds to every config."""

import math
import signal
import threading
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import IterBasedTrainLoop, Runner

from mmdet_nan.datasets.plan import DataPlan
from mmdet_nan.errors import InputError


class FiniteLossHook(Hook):
    """Stops before weights that a non-finite loss has spoilt can be saved."""

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any, outputs: Any
    ) -> None:
        if not math.isfinite(outputs["loss"].item()):
            images = ", ".join(str(sample.img_path) for sample in data_batch["data_samples"])
            raise InputError(
                f"The loss is not finite at iteration {runner.iter + 1}, on {images}. Check their "
                "labels, or lower optim_wrapper.optimizer.lr. Earlier checkpoints are kept."
            )


class PlainCheckpointHook(Hook):
    """Leaves out the log history, which a plain `torch.load` refuses. The log files have it."""

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        hub = checkpoint["message_hub"]
        hub["runtime_info"].pop("eta", None)  # A NumPy number.
        hub.update(log_scalars={}, resumed_keys=dict.fromkeys(hub["runtime_info"], True))


class SaveOnStopHook(Hook):
    """On Ctrl-C or SIGTERM, finishes the iteration and saves. A second signal stops at once."""

    def __init__(self) -> None:
        self.stopping = False
        self.handlers: dict[signal.Signals, Any] = {}

    def before_train(self, runner: Runner) -> None:
        resumable = isinstance(runner.train_loop, IterBasedTrainLoop)
        if resumable and threading.current_thread() is threading.main_thread():
            self.handlers = {
                s: signal.signal(s, self._ask) for s in (signal.SIGINT, signal.SIGTERM)
            }

    def after_train_iter(self, runner: Runner, **_: Any) -> None:
        if self.stopping:
            runner.save_checkpoint(runner.work_dir, f"iter_{runner.iter + 1}.pth", by_epoch=False)
            runner.logger.info(f"Saved iteration {runner.iter + 1}. Go on with --resume.")
            raise KeyboardInterrupt

    def release(self) -> None:
        """Give the signals back to their handlers."""
        while self.handlers:
            signal.signal(*self.handlers.popitem())

    def _ask(self, *_: Any) -> None:
        self.stopping = True
        self.release()


class LeakHook(Hook):
    """Says beside each score how many of its images share a scene with training."""

    def after_val_epoch(self, runner: Runner, metrics: Any) -> None:
        self._report(runner, runner.val_dataloader.dataset, metrics)

    def after_test_epoch(self, runner: Runner, metrics: Any) -> None:
        self._report(runner, runner.test_dataloader.dataset, metrics)

    def _report(self, runner: Runner, dataset: Any, metrics: dict[str, float]) -> None:
        if not getattr(dataset, "plan", None):
            return
        plan = DataPlan.load(dataset.plan)
        if leaks := plan.leaks(dataset.split):
            metrics["leaked_images"] = leaks
            runner.logger.warning(
                f"{leaks} of the {len(plan.splits[dataset.split])} images in {dataset.split} share "
                "a scene with training, so this score partly measures memory. "
                "`mmdet-nan split` makes a split that does not leak."
            )

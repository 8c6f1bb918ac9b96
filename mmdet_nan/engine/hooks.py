"""The hooks that `SonarRunner` adds to every config."""

import math
import signal
import threading
from typing import Any

import torch
from mmengine.dist import all_gather_object, all_reduce, barrier, is_distributed
from mmengine.hooks import Hook
from mmengine.runner import IterBasedTrainLoop, Runner

from mmdet_nan.datasets.plan import DataPlan
from mmdet_nan.engine.sizing import input_scale
from mmdet_nan.errors import InputError


def on_any_rank(flag: bool) -> bool:
    """Whether any process says so. A rank that stopped alone would leave the others waiting."""
    if not is_distributed():
        return flag
    all_reduce(count := torch.tensor(int(flag)))
    return bool(count)


class FiniteLossHook(Hook):
    """Stops before weights that a non-finite loss or gradient has spoilt can be saved."""

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any, outputs: Any
    ) -> None:
        if on_any_rank(spoilt := not math.isfinite(outputs["loss"].item())):
            own = [str(sample.img_path) for sample in data_batch["data_samples"] if spoilt]
            images = ", ".join(path for rank in all_gather_object(own) for path in rank)
            raise InputError(
                f"The loss is not finite at iteration {runner.iter + 1}, on {images}. Check their "
                "labels, or lower optim_wrapper.optimizer.lr. Earlier checkpoints are kept."
            )

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        for name, _ in runner.detector.named_parameters():
            if not checkpoint["state_dict"][name].isfinite().all():
                raise InputError(
                    f"{name} is not finite after iteration {runner.iter + 1}. Lower "
                    "optim_wrapper.optimizer.lr. Earlier checkpoints are kept."
                )


class PlainCheckpointHook(Hook):
    """Leaves out the log history, which a plain `torch.load` refuses. The log files have it."""

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        hub = checkpoint["message_hub"]
        hub["runtime_info"].pop("eta", None)  # A NumPy number.
        hub.update(log_scalars={}, resumed_keys=dict.fromkeys(hub["runtime_info"], True))


class InputScaleHook(Hook):
    """Records the input size, for when a checkpoint meets a config that leaves it to the data."""

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint["meta"]["input_scale"] = input_scale(runner.cfg)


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
        if on_any_rank(self.stopping):
            runner.save_checkpoint(runner.work_dir, f"iter_{runner.iter + 1}.pth", by_epoch=False)
            runner.logger.info(f"Saved iteration {runner.iter + 1}. Go on with --resume.")
            barrier()  # A launcher kills all ranks once one has ended.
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
        if warning := plan.leak_warning(dataset.split):
            metrics["leaked_images"] = plan.leaks(dataset.split)
            runner.logger.warning(warning)

"""A quick look at how long a config's steps take here."""

from time import perf_counter
from typing import Any

from mmengine.config import Config

from mmdet_nan.benchmark.worker import make_step
from mmdet_nan.engine.sizing import input_side, training_side


def step_seconds(cfg: Config) -> tuple[float, float]:
    """Return the seconds of one training step and of one prediction, each after a warm-up."""

    def seconds(**case: Any) -> float:
        step = make_step({"model": cfg.to_dict()["model"], **case})
        step()
        start = perf_counter()
        step()
        return perf_counter() - start

    # At a rate of 0, untrained weights cannot diverge.
    optimizer = {"optimizer": {**cfg.optim_wrapper.optimizer, "lr": 0.0}}
    batch = cfg.train_dataloader.batch_size
    training = seconds(size=training_side(cfg), batch=batch, optim_wrapper=optimizer)
    return training, seconds(size=input_side(cfg), batch=1)

"""The two stages of training, plain and then noised, as one loop."""

import random
from bisect import bisect_right
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from mmdet.registry import LOOPS, PARAM_SCHEDULERS
from mmengine.dataset import InfiniteSampler
from mmengine.optim import _ParamScheduler
from mmengine.runner import IterBasedTrainLoop
from torch import nn

from mmdet_nan.errors import InputError

NO_LENGTH = "Set train_cfg.max_iters. It may be None only with `follow_data` and SonarVOCDataset."


def plain_iterations(max_iters: int, plain_share: float) -> int:
    """Return the length of the first stage."""
    return round(plain_share * max_iters)


@LOOPS.register_module()
class StagedTrainLoop(IterBasedTrainLoop):
    """Trains plainly at first, then with every module that has a `begin_stage`: the noise.

    Each iteration is seeded from the run's seed, the rank and its own number. So ranks draw
    different noise, and a resumed run needs neither a stored random state nor a replay.

    Args:
        plain_share: The share of `max_iters` in the first stage.
        first_stage_only: Save and stop after it, for other runs to go on from.
    """

    _iter: int

    def __init__(
        self, *args: Any, plain_share: float = 0.0, first_stage_only: bool = False, **settings: Any
    ) -> None:
        if settings.get("max_iters", 0) is None:
            raise InputError(NO_LENGTH)
        super().__init__(*args, **settings)
        if not 0 <= plain_share <= 1 or min(self.max_iters, self.val_interval) < 1:
            raise InputError(
                "train_cfg needs max_iters and val_interval from 1, plain_share in 0..1."
            )
        self.plain_iters = plain_iterations(self.max_iters, plain_share)
        self.first_stage_only = first_stage_only

    def run(self) -> nn.Module:
        runner = self.runner
        runner.call_hook("before_train")
        runner.call_hook("before_train_epoch")
        self._skip_used_images()
        start = self._iter
        stages = [(self.plain_iters, False), (self.max_iters, True)]
        for end, second in stages[:1] if self.first_stage_only else stages:
            if self._iter < end:
                self._begin_stage(end, second)
            while self._iter < end and not self.stop_training:
                self._seed_iteration()
                self.run_iter(next(self.dataloader_iterator))
                if runner.val_loop is not None and self._should_validate():
                    runner.val_loop.run()
                    runner.model.train()
        if self.first_stage_only and self._iter > start:
            name, meta = f"iter_{self._iter}.pth", {"iter": self._iter}
            runner.save_checkpoint(runner.work_dir, name, meta=meta, by_epoch=False)
        runner.call_hook("after_train_epoch")
        runner.call_hook("after_train")
        return runner.model

    def _begin_stage(self, end: int, second: bool) -> None:
        found = [module for module in self.runner.model.modules() if hasattr(module, "begin_stage")]
        for module in found:
            module.begin_stage(second)
        self.runner.model.train()
        if found:
            name = "2" if second else "1 (plain)"
            self.runner.logger.info(f"Stage {name}: iterations {self._iter + 1} to {end}")

    def _should_validate(self) -> bool:
        self._decide_current_val_interval()
        due = self._iter % self.val_interval == 0 or self._iter == self.max_iters
        return due and self._iter >= self.val_begin

    def _seed_iteration(self) -> None:
        key = [self.runner.seed, self.runner.rank, self._iter]
        seed = int(np.random.SeedSequence(key).generate_state(1)[0])
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_available():
            torch.cuda.manual_seed(seed)

    def _skip_used_images(self) -> None:
        """After a resume, move the sampler on without loading what it passes."""
        sampler = self.dataloader.batch_sampler.sampler
        if self._iter and isinstance(sampler, InfiniteSampler):
            used = self._iter * self.dataloader.batch_sampler.batch_size
            sampler.indices = islice(sampler._indices_of_rank(), used, None)
            self.dataloader_iterator = iter(self.dataloader)


@PARAM_SCHEDULERS.register_module()
class PiecewiseLR(_ParamScheduler):
    """Steps the learning rate, down or up, at shares of the schedule's length.

    Args:
        steps: Pairs of a share, in rising order, and the factor on the first rate from there on.
    """

    def __init__(
        self, optimizer: Any, steps: Sequence[tuple[float, float]], end: int, **settings: Any
    ) -> None:
        self.starts = [round(share * end) for share, _ in steps]
        self.factors = [1.0, *(factor for _, factor in steps)]
        super().__init__(optimizer, "lr", end=end, **settings)

    def _get_value(self) -> list[float]:
        factor = self.factors[bisect_right(self.starts, self.last_step)]
        return [rate * factor for rate in self.base_values]

"""The sweep as an mmengine test loop."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from mmdet.registry import LOOPS
from mmengine.dataset import pseudo_collate
from mmengine.dist import barrier, broadcast_object_list, is_main_process
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner, TestLoop, autocast
from torch.utils.data import DataLoader
from tqdm import tqdm

from mmdet_nan.evaluation.metric import read_sample
from mmdet_nan.evaluation.report.writing import write_report
from mmdet_nan.evaluation.sweep.pictures import picture
from mmdet_nan.evaluation.sweep.pipeline import Case, ForkedDataset
from mmdet_nan.evaluation.sweep.protocol import CLEAN, Condition, Protocol
from mmdet_nan.evaluation.sweep.store import Key, Prediction, Store
from mmdet_nan.evaluation.sweep.swept import Swept, describe
from mmdet_nan.models.detector import SonarRCNN

_ROIS_A_PASS, _MOST_IMAGES = 256, 5


@LOOPS.register_module()
class SweepLoop(TestLoop):
    """Tests under every condition, and writes the report.

    Its metrics are `sweep/<condition>`, each an mAP.

    Args:
        out: The sweep's folder. By default the work dir, or work_dirs/sweep if that is temporary.
        name: Of the model in the report. By default that of the checkpoint's folder.
        report: False only fills the store, for a caller that reports on several models.
        protocol: The fields of `Protocol`.
    """

    swept: Swept

    def __init__(
        self,
        runner: Runner,
        dataloader: DataLoader | dict,
        evaluator: Any,
        fp16: bool = False,
        out: str | None = None,
        name: str | None = None,
        report: bool = True,
        **protocol: Any,
    ) -> None:
        super().__init__(runner, dataloader, [], fp16)  # The config's metrics are not used.
        temporary = runner.cfg.get("work_dir_is_temporary")
        self.out = Path(out or ("work_dirs/sweep" if temporary else runner.work_dir))
        self.name = name or Path(runner.cfg.get("load_from") or "model/_").resolve().parent.name
        self.report, self.protocol = report, Protocol(**protocol)
        self.forked = ForkedDataset(self.dataloader.dataset, self.protocol)

    def run(self) -> dict[str, float]:
        runner = self.runner
        runner.call_hook("before_test")
        runner.call_hook("before_test_epoch")
        runner.model.eval()
        self.swept = describe(runner, self.dataloader.dataset, self.forked.size)
        with closing(Store(self.out)) as store:
            self._predict_missing(store)
        barrier()
        shared: list[dict[str, float]] = [{}]
        if self.report and is_main_process():
            [result] = write_report({self.name: [self.swept]}, self.protocol, self.out).models
            shared = [{f"sweep/{c}": score.mean.value for c, score in result.scores.items()}]
            runner.logger.info(f"Report: {self.out / 'report.html'}")
        broadcast_object_list(shared)
        runner.call_hook("after_test_epoch", metrics=shared[0])
        runner.call_hook("after_test")
        return shared[0]

    def _predict_missing(self, store: Store) -> None:
        batches, conditions = list(self.dataloader.batch_sampler), self.protocol.conditions

        def missing(indices: Sequence[int]) -> list[Condition]:
            return [
                condition
                for condition in conditions
                if not all(store.has(self._key(i, condition), self._shown(i)) for i in indices)
            ]

        total = sum(map(len, batches)) * len(conditions)
        done = total - sum(len(indices) * len(missing(indices)) for indices in batches)
        jobs = ((indices, left) for indices in batches if (left := missing(indices)))
        workers, batch = self.dataloader.num_workers, _best_batch(self.runner.model)
        loader = DataLoader(self.forked, None, sampler=jobs, num_workers=workers, collate_fn=dict)
        quiet = done == total or not is_main_process()
        with tqdm(desc=self.name, total=total, initial=done, unit="image", disable=quiet) as bar:
            for job in loader:
                rows = [row for cases in _passes(job, batch) for row in self._predict(cases)]
                store.add(rows)
                bar.update(len(rows))

    def _predict(self, cases: list[Case]) -> Iterator[tuple[Key, Prediction]]:
        with torch.no_grad(), autocast(enabled=self.fp16):
            samples = self.runner.model.test_step(pseudo_collate([case.packed for case in cases]))
        classes = self.swept.classes
        for (index, condition, packed), sample in zip(cases, samples, strict=True):
            found, scale = read_sample(sample.to_dict(), len(classes)), sample.get("scale_factor")
            pixels = packed["inputs"]
            shown = (
                picture(pixels, scale or (1, 1), *found, classes) if self._shown(index) else None
            )
            yield self._key(index, condition), Prediction(*found, shown)

    def _key(self, index: int, condition: Condition) -> Key:
        return Key(self.swept.key, self.protocol.transform(condition), self.swept.images[index].key)

    def _shown(self, index: int) -> bool:
        return index in self.swept.examples


def _passes(job: dict[Condition, list[Case]], batch: int) -> Iterator[list[Case]]:
    """Join noised batches, up to `batch` images. The clean one stays that of a plain test."""
    if CLEAN in job:
        yield job[CLEAN]
    noised = [cases for condition, cases in job.items() if condition != CLEAN]
    count = max(1, batch // max(map(len, job.values())))
    for start in range(0, len(noised), count):
        yield list(chain(*noised[start : start + count]))


def _best_batch(model: Any) -> int:
    """Return how many images a pass should have. A head with few RoIs waits for its weights."""
    model = model.module if is_model_wrapper(model) else model
    if not (isinstance(model, SonarRCNN) and model.fast and model.with_rpn):
        return 1
    return min(_MOST_IMAGES, _ROIS_A_PASS // model.test_cfg.rpn.max_per_img)

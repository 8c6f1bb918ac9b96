"""A test pipeline that forks after Resize, so that an image is decoded once for all conditions."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from mmcv.transforms import Compose
from mmdet.datasets.transforms import PackDetInputs
from mmdet.registry import TRANSFORMS
from mmengine.dataset import BaseDataset
from torch.utils.data import Dataset

from mmdet_nan.datasets.noise_transforms import Noise
from mmdet_nan.errors import InputError
from mmdet_nan.evaluation.sweep.protocol import CLEAN, Condition, Protocol

Job = tuple[Sequence[int], Sequence[Condition]]


class Case(NamedTuple):
    """The image of this index under one condition, as the pipeline packs it."""

    image: int
    condition: Condition
    packed: dict[str, Any]


class ForkedDataset(Dataset):
    """Turns a job, which is image indices and conditions, into one batch of cases a condition.

    Noise that the config itself has in the pipeline is left out: level 0 is the clean set.

    Attributes:
        size: The input size, in words.
    """

    def __init__(self, dataset: BaseDataset, protocol: Protocol) -> None:
        pipeline = getattr(getattr(dataset, "pipeline", None), "transforms", [])
        steps = [step for step in pipeline if not isinstance(step, Noise)]
        if not (steps and isinstance(steps[-1], PackDetInputs)):
            raise InputError(
                "A sweep needs a plain test dataset whose pipeline ends in PackDetInputs, "
                "without dataset wrappers or test-time augmentation."
            )
        resizes = [i for i, step in enumerate(steps) if "Resize" in type(step).__name__]
        fork = resizes[-1] + 1 if resizes else -1
        self.dataset, self.before = dataset, Compose(steps[:fork])
        self.after = {CLEAN: Compose(steps[fork:])}
        for condition in protocol.conditions[1:]:
            noise = TRANSFORMS.build(protocol.transform(condition))
            self.after[condition] = Compose([noise, *steps[fork:]])
        self.size = _size(steps[fork - 1]) if resizes else "as stored"

    def __getitem__(self, job: Job) -> dict[Condition, list[Case]]:
        indices, conditions = job
        infos = (self.dataset.get_data_info(index) | {"test_mode": True} for index in indices)
        resized = [self.before(info) for info in infos]
        return {
            condition: [
                Case(index, condition, self.after[condition](deepcopy(one)))
                for index, one in zip(indices, resized, strict=True)
            ]
            for condition in conditions
        }


def _size(resize: object) -> str:
    if not (scale := getattr(resize, "scale", None)):
        return repr(resize)
    size = "x".join(map(str, scale))
    return f"within {size}" if getattr(resize, "keep_ratio", False) else size

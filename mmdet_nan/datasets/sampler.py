"""Which training image comes next."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from mmdet.registry import DATA_SAMPLERS
from mmengine.dataset import InfiniteSampler


@DATA_SAMPLERS.register_module()
class BalancedSampler(InfiniteSampler):
    """Draws images of rare classes more often, and each of a scene's many images less often.

    Args:
        power: 0 treats all images alike. 1 evens scenes and classes out fully, at which the few
            images of a rare class are soon learnt by heart.
    """

    def __init__(self, dataset: Any, power: float = 0.5, **settings: Any) -> None:
        super().__init__(dataset, **settings)
        infos = [dataset.get_data_info(index) for index in range(len(dataset))]
        scenes = [info.get("scene", index) for index, info in enumerate(infos)]
        classes = [
            {one["bbox_label"] for one in info["instances"] if not one.get("ignore_flag")}
            for info in infos
        ]
        self.odds = _odds(scenes, classes, power)

    def _infinite_indices(self) -> Iterator[int]:
        rng = np.random.default_rng(self.seed)
        while True:
            yield from rng.choice(self.size, int(self.size), p=self.odds).tolist()


def _odds(scenes: list[Any], classes: list[set[int]], power: float) -> np.ndarray:
    """An image counts by its rarest class. Empty seabed counts as the commonest class does."""
    sizes, totals = Counter(scenes), Counter[int]()
    weights = [sizes[scene] ** -power for scene in scenes]
    for weight, labels in zip(weights, classes, strict=True):
        totals.update(dict.fromkeys(labels, weight))
    most = max(totals.values(), default=1)
    rarity = [most / min((totals[label] for label in labels), default=most) for labels in classes]
    odds = np.multiply(weights, np.power(rarity, power))
    return odds / odds.sum()

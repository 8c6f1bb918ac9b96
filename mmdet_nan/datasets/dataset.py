"""The mmdet dataset over a folder of sonar images."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from mmcv.transforms import LoadImageFromFile
from mmdet.datasets import BaseDetDataset
from mmdet.registry import DATASETS
from mmengine.logging import print_log

from mmdet_nan.datasets.crops import CROP_SIZE, crops_of
from mmdet_nan.datasets.folder import read_folder
from mmdet_nan.datasets.loading import CachedLoader
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.plan import DataPlan, plan_data, plan_test
from mmdet_nan.datasets.records import Box, Record, name_key
from mmdet_nan.errors import InputError


@DATASETS.register_module()
class SonarVOCDataset(BaseDetDataset):
    """A split of a VOC, YOLO or COCO folder, with small boxes and empty seabed kept.

    Classes come from `metainfo` if given, else from the plan or the data.

    Args:
        data_root: The folder.
        split: The name of one of its splits, or "all".
        plan: The file of a saved `DataPlan`. Without one, the folder's own split is used, and
            its scenes are not searched for; a folder with no split gets that of seed 0.
        options: The fields of `DataOptions`.
        crops: Serve this many of the paper's crops in place of each image.
        cache_mb: Memory for decoded images, in each loader process.
    """

    def __init__(
        self,
        data_root: str,
        split: str = "train",
        plan: str | None = None,
        options: Mapping[str, Any] | None = None,
        crops: int | None = None,
        cache_mb: float = 512,
        metainfo: Mapping[str, Any] | None = None,
        lazy_init: bool = False,
        **kwargs: Any,
    ) -> None:
        self.split, self.plan, self.crops = split, plan, crops
        self.options = DataOptions(**options or {})
        metainfo = dict(metainfo or {})
        if isinstance(metainfo.get("classes"), str):  # mmengine would take it for a file.
            metainfo["classes"] = (metainfo["classes"],)
        super().__init__(data_root=str(data_root), metainfo=metainfo, lazy_init=True, **kwargs)
        self.pipeline.transforms = [
            CachedLoader(cache_mb, step.to_float32) if type(step) is LoadImageFromFile else step
            for step in self.pipeline.transforms
        ]
        if not lazy_init:
            self.full_init()

    def load_data_list(self) -> list[dict[str, Any]]:
        plan = DataPlan.load(self.plan) if self.plan else self._make_plan()
        if self.split not in (splits := plan.choices):
            raise InputError(f"There is no split {self.split!r}, only: {', '.join(splits)}.")
        classes = self._metainfo["classes"] = tuple(self._metainfo.get("classes") or plan.classes)
        labels = {name_key(name): label for label, name in enumerate(classes)}
        ids = splits[self.split]
        folder = read_folder(self.data_root, self.options).known_to(classes, ids)
        return [
            info | {"img_path": str(record.path), "scene": plan.scenes[record.id]}
            for record in folder.select(ids, self.options)
            for info in self._examples(record, labels)
        ]

    def _make_plan(self) -> DataPlan:
        own = read_folder(self.data_root, self.options).splits.keys()
        options = replace(self.options, scene_search=False)
        if self.split == "all" or (self.split in own and (self.split != "train" or "val" in own)):
            plan, _ = plan_test(self.data_root, options, None, self.split)
        else:
            plan = plan_data(self.data_root, self.options)
        for note in plan.notes:
            print_log(note, "current")
        return plan

    def _examples(self, record: Record, labels: dict[str, int]) -> Iterator[dict[str, Any]]:
        def instances(boxes: tuple[Box, ...]) -> list[dict[str, Any]]:
            return [
                {
                    "bbox": list(box.corners),
                    "bbox_label": labels[name_key(box.name)],
                    "ignore_flag": int(box.difficult),
                }
                for box in boxes
            ]

        if not self.crops:
            size = {"width": record.width, "height": record.height}
            yield {"img_id": record.id, "instances": instances(record.boxes), **size}
            return
        for id_, window, boxes in crops_of(record, self.crops):
            size = {"width": CROP_SIZE, "height": CROP_SIZE}
            yield {"img_id": id_, "instances": instances(boxes), "crop_window": window, **size}

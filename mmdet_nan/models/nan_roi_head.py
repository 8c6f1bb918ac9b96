"""The Noise Adversarial Network around a RoI head: Eq. 1-4 of the paper.

Shapes: R RoIs, with C channels and side D, and K class scores.
"""

from typing import Any

import torch
from mmdet.models.losses import accuracy
from mmdet.models.roi_heads import BaseRoIHead, BBoxHead, CascadeRoIHead, StandardRoIHead
from mmdet.models.task_modules.samplers import SamplingResult
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox2roi
from mmengine.config import ConfigDict
from torch import Tensor, nn

from mmdet_nan.errors import InputError
from mmdet_nan.models.adversary import Adversary

# These heads compute their box loss in their own way. Once `type` has been changed, a setting
# that only they have is what gives them away.
_OTHER_HEADS = {
    "reg_roi_scale_factor": "DoubleHeadRoIHead",
    "dynamic_rcnn": "DynamicRoIHead",
    "grid_head": "GridRoIHead",
    "interleaved": "HybridTaskCascadeRoIHead",
    "mask_iou_head": "MaskScoringRoIHead",
    "num_instance": "MultiInstanceRoIHead",
    "isr": "PISARoIHead",
    "carl": "PISARoIHead",
    "point_head": "PointRendRoIHead",
    "feat_relay_head": "SCNetRoIHead",
    "proposal_feature_channel": "SparseRoIHead",
    "num_branch": "TridentRoIHead",
}


def divergence(clean_scores: Tensor, noised_scores: Tensor) -> Tensor:
    """Eq. 3: KL(clean, noised) between class scores (R, K), averaged over RoIs; 0 for none.

    The clean side is the target, and gets no gradient.
    """
    clean, noised = clean_scores.detach().log_softmax(-1), noised_scores.log_softmax(-1)
    return (clean.exp() * (clean - noised)).sum() / max(len(clean), 1)


@MODELS.register_module()
class NANRoIHead(BaseRoIHead):
    """A standard or cascade RoI head that also trains on adversarially noised RoI features.

    It takes the settings of the head it replaces and keeps that head's weight names. Prediction
    is that head's own code. Beside L_D (`loss_cls`, `loss_bbox`) it returns L_P (`loss_noised_cls`,
    `loss_noised_bbox`) and L_adv (`loss_adv`).

    Args:
        noise: Settings of the `NoiseAdversary`, such as `distribution`, `gamma` and `budget`,
            or of another `Adversary` that their `type` names.
        divergence_weight: The factor on L_adv.
        wraps: The head's type. By default it follows from the settings.
    """

    def __new__(cls, wraps: str | None = None, **settings: Any) -> "NANRoIHead":
        if cls is not NANRoIHead:
            return super().__new__(cls)
        wraps = wraps or _head_type(settings)
        heads = {"StandardRoIHead": StandardNANRoIHead, "CascadeRoIHead": CascadeNANRoIHead}
        if wraps not in heads:
            raise InputError(f"NANRoIHead wraps {' and '.join(heads)}, but not {wraps}.")
        return super().__new__(heads[wraps])

    def __init__(
        self,
        noise: dict[str, Any] | None = None,
        divergence_weight: float = 1.0,
        wraps: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        self.divergence_weight = divergence_weight
        for head in _stages(self.bbox_head):
            usual = type(head).loss is BBoxHead.loss
            if not usual or head.custom_activation:
                name = type(head.loss_cls if usual else head).__name__
                raise InputError(f"NANRoIHead needs BBoxHead's usual loss, which {name} replaces.")
        self.noise_adversaries: Any = nn.ModuleList(
            MODELS.build(
                {"type": "NoiseAdversary", **(noise or {})},
                default_args={
                    "in_channels": each.out_channels,
                    "size": each.roi_layers[0].output_size,
                },
            )
            for each in _stages(self.bbox_roi_extractor)
        )

    def _noised_bbox_loss(
        self,
        x: tuple[Tensor, ...],
        sampled: list[SamplingResult],
        adversary: Adversary,
        extractor: Any,
        head: BBoxHead,
        train_cfg: ConfigDict,
    ) -> dict[str, Any]:
        """Eq. 4 for one box head. All that is returned beside the losses is from the clean RoIs."""
        rois = bbox2roi([image.priors for image in sampled])
        clean = extractor(x[: extractor.num_inputs], rois)
        features = torch.cat([clean, adversary.attack(clean)])
        if self.with_shared_head:
            features = self.shared_head(features)
        scores, deltas = head(features)
        targets = head.get_targets(sampled, train_cfg)
        losses = _losses(head, scores, deltas, rois, targets) | adversary.statistics("nan")
        losses["loss_adv"] = self.divergence_weight * divergence(*scores.tensor_split(2))
        return {
            "loss_bbox": losses,
            "cls_score": scores[: len(rois)],
            "bbox_pred": deltas[: len(rois)],
            "bbox_feats": features[: len(rois)],
            "rois": rois,
            "bbox_targets": targets,
        }


class StandardNANRoIHead(NANRoIHead, StandardRoIHead):
    """What `NANRoIHead` builds in place of the standard head."""

    def bbox_loss(self, x: tuple[Tensor, ...], sampled: list[SamplingResult]) -> dict[str, Any]:
        adversary = self.noise_adversaries[0]
        if not adversary.active:
            return super().bbox_loss(x, sampled)
        parts = self.bbox_roi_extractor, self.bbox_head, self.train_cfg
        return self._noised_bbox_loss(x, sampled, adversary, *parts)


class CascadeNANRoIHead(NANRoIHead, CascadeRoIHead):
    """What `NANRoIHead` builds in place of the cascade head: one adversary for each stage."""

    def bbox_loss(
        self, stage: int, x: tuple[Tensor, ...], sampled: list[SamplingResult]
    ) -> dict[str, Any]:
        adversary = self.noise_adversaries[stage]
        if not adversary.active:
            return super().bbox_loss(stage, x, sampled)
        parts = self.bbox_roi_extractor[stage], self.bbox_head[stage], self.train_cfg[stage]
        return self._noised_bbox_loss(x, sampled, adversary, *parts)


def _losses(
    head: BBoxHead, scores: Tensor, deltas: Tensor, rois: Tensor, targets: tuple[Tensor, ...]
) -> dict[str, Tensor]:
    """L_D and L_P, from outputs for the clean RoIs followed by those for the noised ones.

    The head's loss makes a GPU wait for the host, so it is called once, and averaged here.
    """
    labels, label_weights, *_ = targets
    twice = (torch.cat([each, each]) for each in (rois, *targets))
    losses = {}
    for name, values in head.loss(scores, deltas, *twice, reduction_override="none").items():
        if "loss" in name:
            count = max(len(rois), 1) if name == "loss_bbox" else (label_weights > 0).sum().clamp(1)
            halves = (half.sum() / count for half in values.flatten().tensor_split(2))
            losses[name], losses[name.replace("loss", "loss_noised")] = halves
    return losses | {"acc": accuracy(scores[: len(rois)], labels)}


def _stages(part: nn.Module) -> list[Any]:
    return list(part) if isinstance(part, nn.ModuleList) else [part]


def _head_type(settings: dict[str, Any]) -> str:
    train_cfg = settings.get("train_cfg")
    names = {*settings, *(train_cfg if isinstance(train_cfg, dict) else ())}
    plain = "CascadeRoIHead" if "num_stages" in names else "StandardRoIHead"
    return next((head for name, head in _OTHER_HEADS.items() if name in names), plain)

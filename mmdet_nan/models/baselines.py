"""The two rivals in the paper's Table 1 that mmdet lacks."""

from copy import deepcopy
from typing import Any

import torch
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from torch import Tensor, nn

from mmdet_nan.models.adversary import Adversary, reverse_gradient
from mmdet_nan.models.detector import SonarRCNN


@MODELS.register_module()
class FixedProposalRCNN(SonarRCNN):
    """Fast R-CNN, on proposals from a network that no longer learns.

    The first stage trains Faster R-CNN. The second freezes its RPN, with a copy of the backbone to
    feed it, and trains the rest on what they propose. So no proposal has seen a test label.
    """

    fixed: Tensor

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.proposal_backbone = deepcopy(self.backbone).requires_grad_(False)
        self.register_buffer("fixed", torch.tensor(False))

    def begin_stage(self, second: bool) -> None:
        """Called by `StagedTrainLoop`, also on resuming."""
        if second and not self.fixed:
            self.proposal_backbone.load_state_dict(self.backbone.state_dict())
            self.fixed.fill_(True)

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Any]:
        if not self.fixed:
            return super().loss(batch_inputs, batch_data_samples)
        proposals = self._propose(batch_inputs, batch_data_samples, self.train_cfg.rpn_proposal)
        return self.roi_head.loss(self.extract_feat(batch_inputs), proposals, batch_data_samples)

    def predict(
        self, batch_inputs: Tensor, samples: SampleList, rescale: bool = True
    ) -> SampleList:
        if not self.fixed:
            return super().predict(batch_inputs, samples, rescale)
        proposals = self._propose(batch_inputs, samples, self.test_cfg.rpn)
        found = self.roi_head.predict(self.extract_feat(batch_inputs), proposals, samples, rescale)
        return self.add_pred_to_datasample(samples, found)

    @torch.no_grad()
    def _propose(self, images: Tensor, samples: SampleList, cfg: dict[str, Any]) -> list[Any]:
        outputs = self.rpn_head(self.proposal_backbone(images))
        metas = [sample.metainfo for sample in samples]
        return self.rpn_head.predict_by_feat(*outputs, batch_img_metas=metas, cfg=cfg)


@MODELS.register_module()
class OcclusionAdversary(Adversary):
    """The learned occlusion of A-Fast-RCNN (Wang et al., 2017), for `NANRoIHead`.

    It scores each position of a RoI, and blanks a third of them, drawn from the better half. The
    scores learn through a straight-through gradient, in place of that paper's window search.
    """

    def __init__(self, in_channels: int, size: tuple[int, int], width: int = 32) -> None:
        super().__init__()
        self.blanked, self.candidates = size[0] * size[1] // 3, size[0] * size[1] // 2
        self.predictor = nn.Sequential(
            nn.Conv2d(in_channels, width, 3, padding=1),
            nn.LeakyReLU(0.1),
            nn.Conv2d(width, 1, 3, padding=1),
        )

    def attack(self, regions: Tensor) -> Tensor:
        scores = reverse_gradient(self.predictor(regions.detach()).float().flatten(1))
        best = scores.topk(self.candidates).indices
        drawn = best.gather(1, torch.rand_like(best, dtype=torch.float).topk(self.blanked).indices)
        soft = nn.functional.layer_norm(scores, scores.shape[-1:]).sigmoid()
        mask = torch.zeros_like(scores).scatter_(1, drawn, 1) + (soft - soft.detach())
        return regions * (1 - mask).view(-1, 1, *regions.shape[2:]).to(regions.dtype)

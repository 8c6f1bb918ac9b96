import pytest
import torch

from mmdet_nan.models import OcclusionAdversary


def test_occlusion_blanks_a_third_of_the_positions_in_every_channel():
    blanked = OcclusionAdversary(4, (7, 7)).attack(torch.rand(5, 4, 7, 7) + 1) == 0
    assert blanked.sum((2, 3)).unique().tolist() == [16]
    assert torch.equal(blanked.all(1), blanked.any(1))


def test_occlusion_learns_to_hide_what_the_loss_depends_on():
    adversary = OcclusionAdversary(1, (7, 7))
    regions = (torch.rand(32, 1, 7, 7) < 0.2).float()
    optimizer = torch.optim.Adam(adversary.parameters(), 0.01)
    for _ in range(60):
        optimizer.zero_grad()
        visible = adversary.attack(regions).sum() / regions.sum()
        (-visible).backward()
        optimizer.step()
    # Chance leaves two thirds, and the best choice one third.
    assert visible.item() == pytest.approx(1 / 3, abs=0.08)


@pytest.mark.parametrize("row", ["row_fast", "row_ohem", "row_a_fast"])
def test_fixed_proposals_ignore_what_is_learnt_later(build, batch, losses_of, row):
    model = build(row)
    assert "loss_rpn_cls" in losses_of(model, batch())
    model.begin_stage(True)
    assert "loss_rpn_cls" not in losses_of(model, batch())
    assert all(p.grad is None for p in model.rpn_head.parameters())
    assert model.backbone.layer3[0].conv1.weight.grad.any()

    seen = []
    model.roi_head.bbox_roi_extractor.register_forward_hook(lambda *call: seen.append(call[1][1]))
    with torch.no_grad():
        model.eval().test_step(batch())
        model.backbone.conv1.weight.neg_()
        model.begin_stage(True)
        model.test_step(batch())
    assert torch.equal(*seen)

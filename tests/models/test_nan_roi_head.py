import copy

import numpy as np
import pytest
import torch
from scipy import special, stats
from torch.utils._python_dispatch import TorchDispatchMode

from mmdet_nan.errors import InputError
from mmdet_nan.models import adversary as adversary_module
from mmdet_nan.models.adversary import share_budget
from mmdet_nan.models.nan_roi_head import divergence

FEW = {"backbone__init_cfg": None, "train_cfg__rpn_proposal__max_per_img": 20}
SMALL_FPN = FEW | {"backbone__depth": 18, "neck__in_channels": [64, 128, 256, 512]}


def test_divergence_is_scipys_and_spares_the_clean_side():
    clean, noised = (torch.randn(5, 4, requires_grad=True) for _ in range(2))
    value = divergence(clean, noised)
    p, q = (special.softmax(each.detach().numpy(), 1) for each in (clean, noised))
    assert value.item() == pytest.approx(stats.entropy(p, q, axis=1).mean(), rel=1e-5)
    value.backward()
    assert clean.grad is None


def test_the_three_losses_match_arithmetic_done_apart(build, batch, losses_of, monkeypatch):
    model = build(fast=False, roi_head__noise={"gamma": 0.5})
    head, seen = model.roi_head, {}
    get_targets = head.bbox_head.get_targets
    monkeypatch.setattr(adversary_module, "unit_noise", lambda x, _: torch.full_like(x, 0.7))
    head.bbox_roi_extractor.register_forward_hook(lambda *call: seen.update(clean=call[2]))
    head.bbox_head.get_targets = lambda *args: seen.setdefault("targets", get_targets(*args))
    losses = losses_of(model, batch())

    labels, _, boxes, _ = (each.numpy() for each in seen["targets"])
    sigma = head.noise_adversaries[0].last_variance.sqrt().view(-1, 1, 1, 1)
    examples = {"": seen["clean"], "noised_": seen["clean"] + seen["clean"].sqrt() * sigma * 0.7}
    rows, positive, probabilities = np.arange(len(labels)), labels < 3, []
    for name, features in examples.items():
        scores, deltas = (v.detach().numpy() for v in head.bbox_head(head.shared_head(features)))
        probabilities.append(special.softmax(scores.astype(float), 1))
        cross_entropy = -np.log(probabilities[-1][rows, labels]).mean()
        errors = deltas.reshape(-1, 3, 4)[rows[positive], labels[positive]] - boxes[positive]
        assert losses[f"loss_{name}cls"].item() == pytest.approx(cross_entropy, rel=1e-4)
        assert losses[f"loss_{name}bbox"].item() == pytest.approx(
            abs(errors).sum() / len(rows), 1e-4
        )
    kl = stats.entropy(*probabilities, axis=1).mean()
    assert losses["loss_adv"].item() == pytest.approx(kl, rel=0.02)
    parts = ("rpn_cls", "rpn_bbox", "cls", "bbox", "noised_cls", "noised_bbox", "adv")
    assert losses["loss"].item() == pytest.approx(sum(losses[f"loss_{p}"].item() for p in parts))
    assert losses["nan_variance_mean"].item() == pytest.approx(0.5, rel=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_shares_keep_the_budget_and_the_order_at_any_scale(seed):
    generator = torch.Generator().manual_seed(seed)
    scores = torch.randn(3, 40, generator=generator) * 10.0 ** (seed - 2)
    variances = share_budget(scores, 0.4)
    assert variances.mean(1).tolist() == pytest.approx([0.4] * 3)
    assert torch.equal(variances.argsort(1), scores.argsort(1))
    assert (variances.std(1) > 0.15).all()


def _train_adversary(build, batch, objective):
    """Fit a small head to fixed RoIs, freeze it, and train the predictor against it."""
    model = build(
        fast=False,
        roi_head__shared_head=None,
        roi_head__bbox_roi_extractor__out_channels=8,
        roi_head__bbox_head={
            "type": "Shared2FCBBoxHead",
            "with_avg_pool": False,
            "roi_feat_size": 7,
        }
        | {"in_channels": 8, "fc_out_channels": 32},
        roi_head__noise={"objective": objective},
        train_cfg__rcnn__sampler__num=32,
    )
    head, adversary = model.roi_head, model.roi_head.noise_adversaries[0]
    maps = (torch.randn(2, 8, 6, 6).relu(),)
    corners = torch.rand(2, 60, 2) * 48
    boxes = torch.cat([corners, corners + 24 + torch.rand(2, 60, 2) * 24], 2)
    sampled = []
    for sample, own in zip(batch()["data_samples"], boxes, strict=True):
        truth = sample.gt_instances
        proposals = type(truth)(priors=torch.cat([own, truth.bboxes.repeat(4, 1) + 2]))
        assigned = head.bbox_assigner.assign(proposals, truth)
        sampled.append(head.bbox_sampler.sample(assigned, proposals, truth))

    def loss(*names):
        losses = head.bbox_loss(maps, sampled)["loss_bbox"]
        return sum(losses[f"loss_{name}"] for name in names)

    def fit(module, rate, *names):
        optimizer = torch.optim.Adam(module.parameters(), rate)
        for _ in range(150):
            optimizer.zero_grad()
            loss(*names).backward()
            optimizer.step()

    fit(head.bbox_head, 1e-3, "cls", "bbox")
    head.bbox_head.requires_grad_(False)
    fit(adversary, 3e-3, "noised_cls", "noised_bbox", "adv")
    return adversary, lambda: loss("noised_cls", "noised_bbox", "adv").item()


def test_trained_variances_stay_spread_and_hurt_more_than_shuffled(build, batch, monkeypatch):
    adversary, perturbed_loss = _train_adversary(build, batch, "adversarial")
    perturbed_loss()
    variances = adversary.last_variance
    assert variances.mean() == pytest.approx(0.5, rel=1e-4)
    assert variances.std() > 0.2

    def on_draw(seed, given):
        monkeypatch.setattr(adversary, "forward", lambda _: given)
        torch.manual_seed(seed)
        return perturbed_loss()

    orders = [torch.randperm(len(variances)) for _ in range(20)]
    gains = [on_draw(i, variances) - on_draw(i, variances[order]) for i, order in enumerate(orders)]
    assert stats.ttest_1samp(gains, 0, alternative="greater").pvalue < 1e-4


def test_equation_4_as_written_switches_the_noise_off(build, batch):
    adversary, _ = _train_adversary(build, batch, "minimise")
    assert adversary.last_variance.mean() < 0.05


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize(
    ("config", "options", "prefix"),
    [
        ("faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py", SMALL_FPN, ""),
        ("mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py", SMALL_FPN, ""),
        ("cascade_rcnn/cascade-mask-rcnn_r50_fpn_1x_coco.py", SMALL_FPN, "s2."),
        ("mask_rcnn/mask-rcnn_r50-caffe-c4_1x_coco.py", FEW, ""),
    ],
)
def test_stock_configs_need_only_the_type(build, batch, losses_of, config, options, prefix, fast):
    options = options | {"fast": fast, "train_cfg__rpn_proposal__max_per_img": 4}
    noise = {"roi_head__type": "NANRoIHead", "roi_head__noise": {"gamma": 0.5}}
    model = build(f"mmdet::{config}", **options, **noise, test_cfg__rpn__max_per_img=4)
    losses = losses_of(model, batch(side=64))
    assert losses[f"{prefix}loss_noised_cls"] > 0
    assert losses["loss"].dtype == torch.float32
    assert all(p.grad.isfinite().all() for p in model.roi_head.parameters() if p.requires_grad)
    with torch.no_grad():
        assert len(model.eval().test_step(batch(side=64))) == 2
    stock = build(f"mmdet::{config}", **options).state_dict().keys()
    assert {key for key in model.state_dict() if "noise_adversaries" not in key} == stock


@pytest.mark.parametrize(
    ("config", "name"),
    [
        ("double_heads/dh-faster-rcnn_r50_fpn_1x_coco.py", "DoubleHeadRoIHead"),
        ("dynamic_rcnn/dynamic-rcnn_r50_fpn_1x_coco.py", "DynamicRoIHead"),
        ("pisa/faster-rcnn_r50_fpn_pisa_1x_coco.py", "PISARoIHead"),
        ("grid_rcnn/grid-rcnn_r50_fpn_gn-head_2x_coco.py", "GridRoIHead"),
        ("htc/htc-without-semantic_r50_fpn_1x_coco.py", "HybridTaskCascadeRoIHead"),
        ("sabl/sabl-faster-rcnn_r50_fpn_1x_coco.py", "SABLHead"),
    ],
)
def test_other_heads_are_refused_by_name(build, config, name):
    with pytest.raises(InputError, match=name):
        build(f"mmdet::{config}", roi_head__type="NANRoIHead")


@pytest.mark.parametrize("distribution", ["rayleigh", "gaussian"])
@pytest.mark.parametrize("rois", [0, 1, 16])
@pytest.mark.parametrize("fast", [True, False])
def test_empty_images_and_zero_rois_give_finite_gradients(
    build, batch, losses_of, distribution, rois, fast
):
    noise = {"distribution": distribution, "gamma": 0.5}
    model = build(roi_head__noise=noise, train_cfg__rcnn__sampler__num=rois, fast=fast)
    losses = losses_of(model, batch(objects=[0], side=64))
    assert all(value.isfinite() for value in losses.values())
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)


class _Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.names.append(str(function))
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("config", ["faster_rcnn_r18_nan_sonar", "faster_rcnn_r18_nan_paper"])
@pytest.mark.parametrize("fast", [True, False])
def test_prediction_is_that_of_the_plain_detector(build, batch, config, fast):
    noisy, plain = build(config, fast=fast), build("faster_rcnn_r18_sonar", fast=fast)
    assert not plain.load_state_dict(noisy.state_dict(), strict=False).missing_keys
    results = []
    for model in (noisy, copy.deepcopy(noisy), plain):
        model.eval()
        with torch.no_grad(), _Operations() as operations:
            found = model.test_step(batch())[0].pred_instances
        results.append((found.bboxes.tolist(), found.scores.tolist(), operations.names))
    assert results[0][0]
    assert results[0] == results[1] == results[2]


def test_noise_adds_nothing_that_would_make_a_gpu_wait(build, batch, losses_of):
    waits, weights = [], build("faster_rcnn_r18_sonar").state_dict()
    for head in ("StandardRoIHead", "NANRoIHead"):
        model = build("faster_rcnn_r18_sonar", fast=False, roi_head__type=head)
        model.load_state_dict(weights, strict=False)
        torch.manual_seed(0)
        with _Operations() as operations:
            losses_of(model, batch())
        waits.append([n for n in operations.names if "_local_scalar" in n or "nonzero" in n])
    assert 0 < len(waits[1]) <= len(waits[0])

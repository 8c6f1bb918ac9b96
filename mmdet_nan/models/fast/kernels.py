"""Convolution, frozen batch norm, residual sum and ReLU as one pass over memory."""

from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from mmdet_nan.models.fast import onednn, spectral
from mmdet_nan.models.fast.precision import compute_type

_PREPARED: WeakKeyDictionary[nn.Module, dict[str, tuple[Any, Any]]] = WeakKeyDictionary()


def conv_unit(
    x: Tensor,
    conv: Any,
    norm: Any = None,
    relu: bool = True,
    residual: Tensor | None = None,
    sparse_grad: bool = False,
) -> Tensor:
    """Return `relu(norm(conv(x)) + residual)`, fused as far as these layers and the device allow.

    Args:
        x: (N, C, H, W) or, where `uses_onednn` and `can_fold` hold, (1, C, H, W, N).
        sparse_grad: This is a plain 3x3 convolution, and few of its outputs reach the loss.
    """
    if not can_fold(conv, norm):
        x = conv(x) if norm is None else norm(conv(x))
    elif not uses_onednn(x):
        x = conv._conv_forward(x, *_fold(conv, norm, conv.weight.dtype))
    elif spectral.is_faster(x, conv):
        x = _spectral_conv(x.to(compute_type(x)), conv, norm)
    else:
        return _onednn_unit(x.to(compute_type(x)), conv, norm, relu, residual, sparse_grad)
    x = x if residual is None else x + residual
    return x.relu() if relu else x


def linear(layer: nn.Linear, x: Tensor) -> Tensor:
    """Return `layer(x)`, without converting the weights anew for each prediction."""
    if torch.is_grad_enabled() or not uses_onednn(x):
        return nn.Linear.forward(layer, x)
    dtype, operators = compute_type(x), torch.ops.mkldnn
    weight = _prepared(
        layer, [layer.weight], x, lambda: operators._reorder_linear_weight(layer.weight.to(dtype))
    )
    bias = None if layer.bias is None else layer.bias.to(dtype)
    return operators._linear_pointwise(x.to(dtype), weight, bias, "none", [], "")


def uses_onednn(x: Tensor) -> bool:
    """Whether oneDNN's operators take this input."""
    return onednn.AVAILABLE and x.is_cpu and x.numel() > 0 and x.dtype != torch.float64


def can_fold(conv: nn.Module, norm: nn.Module | None) -> bool:
    """Whether `norm(conv(.))` is one plain convolution now, with no hook that waits to see it."""
    plain = type(conv) is nn.Conv2d or getattr(conv, "is_plain", False)
    frozen = norm is None or (type(norm) is nn.BatchNorm2d and not norm.training)
    return plain and frozen and conv.padding_mode == "zeros" and not conv._forward_hooks


def forget_weights(model: nn.Module) -> None:
    """Drop a model's prepared weights. Writes through `.data`, as by EMA, leave no sign."""
    for module in model.modules():
        _PREPARED.pop(module, None)


def _fold(conv: Any, norm: Any, dtype: torch.dtype) -> tuple[Tensor, Tensor | None]:
    """Return the weight and bias of `norm(conv(.))`. Gradients flow back to both layers."""
    weight, bias = conv.weight, conv.bias
    if norm is not None:
        scale, bias = _affine(conv, norm)
        weight = weight * scale.view(-1, 1, 1, 1)
    return weight.to(dtype), None if bias is None else bias.to(dtype)


def _affine(conv: Any, norm: Any) -> tuple[Tensor, Tensor]:
    """Return the scale and the bias that follow the products with the convolution's weight."""
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    shift = -norm.running_mean if conv.bias is None else conv.bias - norm.running_mean
    return scale, torch.addcmul(norm.bias, shift, scale)


def _spectral_conv(x: Tensor, conv: Any, norm: Any) -> Tensor:
    transform = partial(spectral.transform_weight, conv.weight, x.dtype)
    learns = torch.is_grad_enabled() and conv.weight.requires_grad
    weight = transform() if learns else _prepared(conv, [conv.weight], x, transform, "spectral")
    scale, bias = (each.to(x.dtype).view(-1, 1, 1, 1) for each in _affine(conv, norm))
    return torch.addcmul(bias, spectral.convolve(x, weight), scale)


def _onednn_unit(
    x: Tensor, conv: Any, norm: Any, relu: bool, residual: Tensor | None, sparse_grad: bool
) -> Tensor:
    more = x.ndim - 4
    geometry = onednn.Geometry(
        conv.padding + (0,) * more,
        conv.stride + (1,) * more,
        conv.dilation + (1,) * more,
        conv.groups,
    )
    sources = [conv.weight, conv.bias]
    if norm is not None:
        sources += [norm.weight, norm.bias, norm.running_mean, norm.running_var]
    sources = [source for source in sources if source is not None]
    residual = None if residual is None else residual.to(x.dtype)

    def folded() -> tuple[Tensor, Tensor | None]:
        weight, bias = _fold(conv, norm, x.dtype)
        return _deepen(weight) if more else weight, bias

    def packed() -> tuple[Tensor, Tensor | None]:
        weight, bias = folded()
        return torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, x.shape), bias

    if torch.is_grad_enabled() and any(
        each is not None and each.requires_grad for each in (x, residual, *sources)
    ):
        return onednn.FusedConv.apply(x, *folded(), residual, geometry, relu, sparse_grad)
    weight, bias = _prepared(conv, sources, x, packed)
    return onednn.fused_conv(x, weight, bias, residual, geometry, relu)


def _deepen(weight: Tensor) -> Tensor:
    """Add a last axis of length 1, with the strides by which torch knows channels-last."""
    return weight.permute(0, 2, 3, 1).unsqueeze(3).permute(0, 4, 1, 2, 3)


def _prepared(
    layer: nn.Module, sources: list[Tensor], x: Tensor, prepare: Callable[[], Any], form: str = ""
) -> Any:
    """Return `prepare()`, computed again only when a source, or the kind of input, has changed.

    Args:
        form: Tells apart the results that one layer keeps side by side.
    """
    if layer.training and any(source.requires_grad for source in sources):
        return prepare()  # A fused optimiser changes weights without marking them.
    stamp = (
        compute_type(x),
        x.ndim,
        [(s.data_ptr(), s.is_inference() or s._version) for s in sources],
    )
    kept = _PREPARED.setdefault(layer, {})
    if form not in kept or kept[form][0] != stamp:
        kept[form] = stamp, prepare()
    return kept[form][1]

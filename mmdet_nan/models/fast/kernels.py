"""Convolution, frozen batch norm, residual sum and ReLU as one pass over memory."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from mmdet_nan.models.fast.precision import compute_type

# oneDNN's fused operators are those that torch.compile emits. Calling them needs no compiler.
_ONEDNN = torch.backends.mkldnn.is_available() and torch.__version__ >= "2.5"
_PREPARED: WeakKeyDictionary[nn.Module, tuple[Any, Any]] = WeakKeyDictionary()


def conv_unit(
    x: Tensor, conv: Any, norm: Any = None, relu: bool = True, residual: Tensor | None = None
) -> Tensor:
    """Return `relu(norm(conv(x)) + residual)`, fused as far as these layers and the device allow."""
    if not _can_fold(conv, norm):
        x = conv(x) if norm is None else norm(conv(x))
    elif not (x.is_cpu and _ONEDNN):
        x = conv._conv_forward(x, *_fold(conv, norm, conv.weight.dtype))
    else:
        return _onednn_unit(x.to(compute_type(x)), conv, norm, relu, residual)
    x = x if residual is None else x + residual
    return x.relu_() if relu else x


def linear(layer: nn.Linear, x: Tensor) -> Tensor:
    """Return `layer(x)`, without converting the weights anew for each prediction."""
    if torch.is_grad_enabled() or not (x.is_cpu and _ONEDNN and len(x)):
        return nn.Linear.forward(layer, x)
    dtype = compute_type(x)
    weight = _prepared(
        layer,
        [layer.weight],
        dtype,
        lambda: torch.ops.mkldnn._reorder_linear_weight(layer.weight.to(dtype), len(x)),
    )
    bias = None if layer.bias is None else layer.bias.to(dtype)
    return torch.ops.mkldnn._linear_pointwise(x.to(dtype), weight, bias, "none", [], "")


def forget_weights(model: nn.Module) -> None:
    """Drop a model's prepared weights. Writes through `.data`, as EMA makes, leave no other sign."""
    for module in model.modules():
        _PREPARED.pop(module, None)


def _can_fold(conv: nn.Module, norm: nn.Module | None) -> bool:
    plain = isinstance(conv, nn.Conv2d) and conv.padding_mode == "zeros"
    plain &= type(conv) is nn.Conv2d or getattr(conv, "is_plain", False)
    frozen = norm is None or (type(norm) is nn.BatchNorm2d and not norm.training)
    return plain and frozen and not conv._forward_hooks and not conv._forward_pre_hooks


def _fold(conv: Any, norm: Any, dtype: torch.dtype) -> tuple[Tensor, Tensor | None]:
    """Return the weight and bias of `norm(conv(.))`. Gradients flow back to both layers."""
    weight, bias = conv.weight, conv.bias
    if norm is not None:
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        shift = -norm.running_mean if bias is None else bias - norm.running_mean
        weight, bias = weight * scale.view(-1, 1, 1, 1), torch.addcmul(norm.bias, shift, scale)
    return weight.to(dtype), None if bias is None else bias.to(dtype)


def _onednn_unit(x: Tensor, conv: Any, norm: Any, relu: bool, residual: Tensor | None) -> Tensor:
    if not len(x):
        return conv_unit(x.new_zeros(1, *x.shape[1:]), conv, norm, relu)[:0]
    geometry = conv.padding, conv.stride, conv.dilation, conv.groups
    sources = [conv.weight, conv.bias]
    if norm is not None:
        sources += [norm.weight, norm.bias, norm.running_mean, norm.running_var]
    sources = [source for source in sources if source is not None]
    residual = None if residual is None else residual.to(x.dtype)
    if torch.is_grad_enabled() and any(
        each is not None and each.requires_grad for each in (x, residual, *sources)
    ):
        return _FusedConv.apply(x, *_fold(conv, norm, x.dtype), residual, geometry, relu)

    def pack() -> tuple[Tensor, Tensor | None]:
        weight, bias = _fold(conv, norm, x.dtype)
        return torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, x.shape), bias

    return _fused_conv(x, *_prepared(conv, sources, x.dtype, pack), residual, geometry, relu)


def _prepared(
    layer: nn.Module, sources: list[Tensor], dtype: torch.dtype, prepare: Callable[[], Any]
) -> Any:
    """Return `prepare()`, computed again only when one of its sources has changed."""
    if layer.training and any(source.requires_grad for source in sources):
        return prepare()  # A fused optimiser changes weights without marking them.
    stamp = dtype, [(s.data_ptr(), s.is_inference() or s._version) for s in sources]
    if layer not in _PREPARED or _PREPARED[layer][0] != stamp:
        _PREPARED[layer] = stamp, prepare()
    return _PREPARED[layer][1]


def _fused_conv(
    x: Tensor, weight: Tensor, bias: Any, residual: Tensor | None, geometry: Any, relu: bool
) -> Tensor:
    operator = torch.ops.mkldnn._convolution_pointwise
    if residual is None:
        return operator(x, weight, bias, *geometry, "relu" if relu else "none", [], "")
    after = "relu" if relu else None
    return operator.binary(x, residual, weight, bias, *geometry, "add", None, after, [], None)


class _FusedConv(torch.autograd.Function):
    """`_fused_conv` with the gradient that torch does not give it."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Any, residual: Any, geometry: Any, relu: bool
    ) -> Tensor:
        out = _fused_conv(x, weight, bias, residual, geometry, relu)
        ctx.save_for_backward(x, weight, out if relu else None)
        ctx.geometry = geometry
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        x, weight, out = ctx.saved_tensors
        padding, stride, dilation, groups = ctx.geometry
        if out is not None:
            grad = torch.ops.aten.threshold_backward(grad, out, 0)
        shape = [len(weight)], stride, padding, dilation, False, [0, 0], groups
        wanted = ctx.needs_input_grad
        grads = torch.ops.aten.convolution_backward(grad, x, weight, *shape, wanted[:3])
        return *grads, grad if wanted[3] else None, None, None

"""oneDNN's fused convolution, with the gradient that torch does not give it.

These are the operators that `torch.compile` emits. Calling them directly needs no compiler.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

AVAILABLE = (
    torch.__version__ >= "2.5"
    and torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability().startswith("AVX")
)
_ROWS = 64  # Sparse gradients are padded to a multiple, as oneDNN builds a kernel for each size.


class Geometry(NamedTuple):
    """A convolution's settings, in the order that oneDNN takes them."""

    padding: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int


def fused_conv(
    x: Tensor, weight: Tensor, bias: Any, residual: Tensor | None, geometry: Geometry, relu: bool
) -> Tensor:
    """Return `relu(conv(x) + residual)`, written to memory once."""
    operator = torch.ops.mkldnn._convolution_pointwise
    if residual is None:
        return operator(x, weight, bias, *geometry, "relu" if relu else "none", [], "")
    after = "relu" if relu else None
    return operator.binary(x, residual, weight, bias, *geometry, "add", None, after, [], None)


class FusedConv(torch.autograd.Function):
    """`fused_conv`, and a last argument: whether few positions are likely to get a gradient."""

    @staticmethod
    def forward(ctx: Any, *args: Any) -> Tensor:
        x, weight, _, _, ctx.geometry, relu, ctx.sparse = args
        out = fused_conv(*args[:-1])
        ctx.save_for_backward(x, weight, out if relu else None)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, out = ctx.saved_tensors
        if out is not None:
            grad = torch.ops.aten.threshold_backward(grad, out, 0)
        wanted = ctx.needs_input_grad
        backward = _sparse_backward if ctx.sparse else _dense_backward
        grads = backward(grad, x, weight, ctx.geometry, wanted[:3])
        return *grads, grad if wanted[3] else None, None, None, None


def _dense_backward(grad: Tensor, x: Tensor, weight: Tensor, how: Geometry, wanted: Any) -> Any:
    shape = [len(weight)], how.stride, how.padding, how.dilation, False, [0] * len(how.stride)
    return torch.ops.aten.convolution_backward(grad, x, weight, *shape, how.groups, wanted)


def _sparse_backward(grad: Tensor, x: Tensor, weight: Tensor, how: Geometry, wanted: Any) -> Any:
    """The backward pass of a plain 3x3 convolution, over the positions that have a gradient.

    Their patches are gathered into one column, on which the convolution is a 1x1.
    """
    count, channels, height, width = x.shape
    rows = grad.permute(0, 2, 3, 1).flatten(0, 2)
    used = rows.abs().amax(1) != 0
    needed = (int(used.sum()) // _ROWS + 1) * _ROWS
    if needed > len(rows) / 2:
        return _dense_backward(grad, x, weight, how, wanted)
    chosen = used.float().topk(needed).indices

    padded = nn.functional.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
    cells = torch.arange(count * (height + 2) * (width + 2)).view(padded.shape[:3])
    taps = (cells[:, :-2, :-2].flatten()[chosen, None] + cells[0, :3, :3].flatten()).flatten()
    patches = padded.reshape(-1, channels).index_select(0, taps)

    def column(matrix: Tensor) -> Tensor:
        return matrix.view(1, needed, 1, -1).permute(0, 3, 1, 2)

    flat = weight.permute(0, 2, 3, 1).reshape(len(weight), 1, 1, -1).permute(0, 3, 1, 2)
    grad_x, grad_weight, grad_bias = _dense_backward(
        column(rows[chosen]), column(patches), flat, Geometry((0, 0), (1, 1), (1, 1), 1), wanted
    )
    if wanted[0]:
        patches = grad_x.permute(0, 2, 3, 1).reshape(-1, channels).float()
        total = torch.zeros(cells.numel(), channels).index_add_(0, taps, patches)
        grad_x = total.view(padded.shape)[:, 1:-1, 1:-1].to(x.dtype).permute(0, 3, 1, 2)
    if wanted[1]:
        grad_weight = grad_weight.reshape(-1, 3, 3, channels).permute(0, 3, 1, 2)
    return grad_x, grad_weight, grad_bias

"""RoIAlign as a sparse matrix product.

Each output bin is a weighted sum of a few map cells, and the weights are separable: a row's
weight times a column's. `embedding_bag` forms such sums over all channels at once, and the
gradient is the same product with the matrix transposed.

Shapes: N maps of C channels, H x W; R RoIs; P bins along one axis.
"""

from typing import Any

import torch
from mmcv import ops
from torch import Tensor
from torch.nn.functional import embedding_bag


def roi_align(
    features: Tensor,
    rois: Tensor,
    size: tuple[int, int],
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    aligned: bool = True,
) -> Tensor:
    """mmcv's average RoIAlign, in the features' type with the geometry in float32.

    Args:
        features: (N, C, H, W).
        rois: (R, 5): the image's index, then x1, y1, x2, y2.
    """
    if not features.is_cpu:  # mmcv's kernel is quick there, and the ragged sizes would synchronise.
        settings = size, spatial_scale, sampling_ratio, "avg", aligned
        return ops.roi_align(features.float().contiguous(), rois, *settings).to(features.dtype)
    _, channels, height, width = features.shape
    if not len(rois):
        return features.new_zeros(0, channels, *size) + features[:0].sum()
    x1, y1, x2, y2 = (rois[:, 1:].float() * spatial_scale - 0.5 * aligned).unbind(1)
    least = 0 if aligned else 1
    rows = _axis_weights(y1, (y2 - y1).clamp_min(least), size[0], height, sampling_ratio)
    columns = _axis_weights(x1, (x2 - x1).clamp_min(least), size[1], width, sampling_ratio)
    table = features.permute(0, 2, 3, 1).reshape(-1, channels)
    pooled = _SparseProduct.apply(table, *_outer_products(rows, columns, rois[:, 0].long()))
    return pooled.view(len(rois), *size, channels).permute(0, 3, 1, 2)


def _axis_weights(start: Tensor, length: Tensor, bins: int, cells: int, ratio: int) -> Tensor:
    """Return the weight (R, P, cells) of each cell in each bin, along one axis."""
    step = (length / bins)[:, None, None]
    samples = torch.full_like(step, ratio) if ratio > 0 else step.ceil().nan_to_num(0, 0, 0)
    sample = torch.arange(int(samples.max()))
    divisor = samples.clamp_min(1)
    at = start[:, None, None] + torch.arange(bins)[:, None] * step + (sample + 0.5) * step / divisor
    weight = ((sample < samples) & (at >= -1) & (at <= cells)) / divisor
    at = at.nan_to_num().clamp(0, cells - 1)
    low, fraction = at.long(), at.frac()
    weights = torch.zeros(len(start), bins, cells).scatter_add_(2, low, weight * (1 - fraction))
    return weights.scatter_add_(2, (low + 1).clamp_max(cells - 1), weight * fraction)


def _outer_products(rows: Tensor, columns: Tensor, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the sparse matrix, row by row: each bin's entry count, then cells and weights."""
    (count, bins_y, height), (_, bins_x, width) = rows.shape, columns.shape
    y_bin, y = rows.flatten(0, 1).nonzero().unbind(1)
    x_bin, x = columns.flatten(0, 1).nonzero().unbind(1)
    y_weight, x_weight = rows.view(-1, height)[y_bin, y], columns.view(-1, width)[x_bin, x]
    row_start = (image[y_bin // bins_y] * height + y) * width

    def runs(bin_of_entry: Tensor, shape: tuple[int, int]) -> tuple[Tensor, ...]:
        """For each output bin, where its entries along one axis start and how many there are."""
        lengths = bin_of_entry.bincount(minlength=count * shape[0] * shape[1])
        both = lengths.cumsum(0) - lengths, lengths
        return tuple(v.view(count, *shape).expand(-1, bins_y, bins_x).flatten() for v in both)

    (y_first, y_count), (x_first, x_count) = runs(y_bin, (bins_y, 1)), runs(x_bin, (1, bins_x))
    lengths = y_count * x_count
    bins = torch.repeat_interleave(lengths)
    within = torch.arange(len(bins)) - (lengths.cumsum(0) - lengths).take(bins)
    across = x_count.take(bins)
    down = within // across
    i, j = y_first.take(bins) + down, x_first.take(bins) + within - down * across
    return lengths, row_start.take(i) + x.take(j), y_weight.take(i) * x_weight.take(j)


class _SparseProduct(torch.autograd.Function):
    """`matrix @ table`, the matrix given as the length, columns and weights of its rows."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, lengths: Tensor, cells: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(lengths, cells, weights)
        ctx.cell_count = len(table)
        return _weighted_sums(table, lengths, cells, weights)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        lengths, cells, weights = ctx.saved_tensors
        order = cells.argsort(stable=True)
        bins = torch.repeat_interleave(lengths).take(order)
        uses = cells.bincount(minlength=ctx.cell_count)
        return _weighted_sums(grad, uses, bins, weights.take(order)), None, None, None


def _weighted_sums(table: Tensor, lengths: Tensor, entries: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(
        entries,
        table.detach().contiguous(),
        lengths.cumsum(0) - lengths,
        mode="sum",
        per_sample_weights=weights.to(table.dtype),
    )

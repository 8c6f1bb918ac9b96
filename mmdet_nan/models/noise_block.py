"""The Noise Block: learned speckle early in the network (section 3.2 of the paper).

Shapes: N images, with C channels, height H and width W.
"""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from mmdet.registry import MODELS
from torch import Tensor, nn

from mmdet_nan.errors import InputError
from mmdet_nan.models.adversary import NoiseAdversary
from mmdet_nan.models.fast.roi_align import roi_align
from mmdet_nan.noise.model import deviation, perturb, unit_noise

_SIDE = 7


@MODELS.register_module()
class NoiseBlock(nn.Module):
    """Noises a map in training and returns the same shape. At test time it is the identity.

    The map is cut into cells, which the adversary treats as it treats RoIs. A budget is shared
    among the cells of each image, so the block also works at one image a device.

    Args:
        in_channels: C. As a neck the block takes a tuple of maps, all with C channels.
        on: "features" is the paper's form: the noised map is concatenated with the clean one and
            fused by a 1x1 convolution. "pixels" speckles the image (Eq. 14, Gaussian by default)
            and hands on no clean copy. A speckled image gets a level up to twice the budget.
        prob: On pixels, the odds that an image is speckled at all.
        cells: Cells a side. The paper has 1, which leaves a budget nothing to be shared over.
        centred: Subtract the noise's mean, so that later layers see one scale in training and test.
        pixel_mean: The data preprocessor's mean, needed to get back to grey values.
        pixel_std: Its std. `SonarRCNN` fills in both.
        noise: Settings of the `NoiseAdversary`, such as `distribution`, `gamma` and `budget`.

    Attributes:
        folds: Set by a backbone that folds the fusion into its first convolution. Otherwise the
            fusion is held to the identity on clean input, so that nothing shifts when it goes.
    """

    pixel_mean: Tensor
    pixel_std: Tensor

    def __init__(
        self,
        in_channels: int,
        on: Literal["features", "pixels"] = "features",
        cells: int = 4,
        centred: bool = True,
        pixel_mean: Sequence[float] | None = None,
        pixel_std: Sequence[float] | None = None,
        noise: dict[str, Any] | None = None,
        prob: float = 1.0,
    ) -> None:
        super().__init__()
        if not 0 < prob <= 1 or (prob < 1 and on != "pixels"):
            raise InputError(f"NoiseBlock needs a prob in (0, 1], and 1 on features, not {prob}.")
        self.in_channels, self.on, self.cells, self.centred = in_channels, on, cells, centred
        self.prob, self.folds = prob, False
        usual: Any = {"distribution": "gaussian" if on == "pixels" else "rayleigh"}
        self.adversary = NoiseAdversary(in_channels, (_SIDE, _SIDE), **usual | (noise or {}))
        if on == "features":
            self.fusion = nn.Parameter(torch.empty(in_channels, 2 * in_channels, 1, 1))
        elif on != "pixels":
            raise InputError(f"NoiseBlock acts on 'features' or 'pixels', not on {on!r}.")
        elif pixel_mean is None or pixel_std is None:
            raise InputError(
                "A NoiseBlock on pixels needs the preprocessor's pixel_mean, pixel_std."
            )
        else:
            for name, values in (("pixel_mean", pixel_mean), ("pixel_std", pixel_std)):
                self.register_buffer(name, torch.tensor(values).view(-1, 1, 1) / 255, False)
        self.init_weights()

    def init_weights(self) -> None:
        """Start the fusion as the identity on the noised copy, which spares a pretrained stem."""
        self.adversary.init_weights()
        self.reset_fusion()

    def reset_fusion(self) -> None:
        """Set the fusion, if there is one, to its starting value."""
        if self.on == "features":
            identity = torch.eye(self.in_channels)
            with torch.no_grad():
                self.fusion.copy_(torch.cat([0 * identity, identity], 1)[..., None, None])

    @property
    def noising(self) -> bool:
        """Whether a forward pass makes noise now."""
        return self.training and self.adversary.active

    def clean_fusion(self) -> Tensor:
        """Return the (C, C) matrix that the fusion applies when the noise is zero."""
        return sum(self.fusion.flatten(1).chunk(2, dim=1))  # type: ignore[return-value]

    def forward(self, x: Any) -> Any:
        """Noise a map (N, C, H, W), or each of a tuple of them."""
        if not self.noising:
            return x
        if not isinstance(x, Tensor):
            return tuple(map(self.forward, x))
        if x.shape[1] != self.in_channels:
            raise InputError(
                f"NoiseBlock has in_channels={self.in_channels} but got {x.shape[1]}. "
                "In a neck list, put it after the neck that makes the channels equal."
            )
        return self._speckle(x) if self.on == "pixels" else self._noise_and_fuse(x)

    def _noise_and_fuse(self, x: Tensor) -> Tensor:
        noised = self._perturb(x, self._variance(x), like=x)
        if self.folds:
            return nn.functional.conv2d(torch.cat([x, noised], 1), self.fusion)
        return x + nn.functional.conv2d(noised - x, self.fusion[:, self.in_channels :])

    def _speckle(self, x: Tensor) -> Tensor:
        variance, draw = self._variance(x), torch.rand(len(x), 1, 1, 1, device=x.device)
        variance = variance * 2 * (draw - (1 - self.prob)).clamp_min(0) / self.prob
        grey = x * self.pixel_std + self.pixel_mean
        # Sonar has one channel, so the colours of a pixel share its draw.
        noised = self._perturb(grey, variance, like=grey[:, :1]).clamp(0, 1)
        return (noised - self.pixel_mean) / self.pixel_std

    def _variance(self, x: Tensor) -> Tensor:
        """Return the variance of each cell, (N, 1, cells, cells)."""
        (n, c, height, width), cells = x.shape, self.cells
        whole = torch.zeros(n, 5, device=x.device)
        whole[:, 0], whole[:, 3], whole[:, 4] = torch.arange(n, device=x.device), width, height
        source = x if self.adversary.objective == "minimise" else x.detach()
        pooled = roi_align(source, whole, (cells * _SIDE, cells * _SIDE), sampling_ratio=2)
        regions = pooled.view(n, c, cells, _SIDE, cells, _SIDE).permute(0, 2, 4, 1, 3, 5)
        return self.adversary(regions.reshape(-1, c, _SIDE, _SIDE), n).view(n, 1, cells, cells)

    def _perturb(self, signal: Tensor, variance: Tensor, like: Tensor) -> Tensor:
        sigma = nn.functional.interpolate(deviation(variance), signal.shape[-2:]).to(signal.dtype)
        noise = unit_noise(like, self.adversary.distribution, self.centred)
        return perturb(signal, noise * sigma, self.adversary.gamma)

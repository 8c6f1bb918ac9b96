"""The network that chooses how much noise each region gets (section 3.2 of the paper).

Shapes: G groups of R regions, each region with C channels and side D.
"""

from typing import Any, Literal, get_args

import torch
from mmdet.registry import MODELS
from torch import Tensor, nn

from mmdet_nan.errors import InputError
from mmdet_nan.noise.model import Distribution, deviation, perturb, unit_noise

Objective = Literal["adversarial", "minimise", "random"]

_BINS_PER_UNIT = 20
HISTOGRAM_EDGES = [edge / _BINS_PER_UNIT for edge in range(41)]
_KERNEL = 4


class Adversary(nn.Module):
    """What `NANRoIHead` needs of the network that spoils its RoIs.

    Attributes:
        active: False during the plain stage of training, when nothing is spoilt.
    """

    active = True

    def begin_stage(self, second: bool) -> None:
        """Called by `StagedTrainLoop`."""
        self.active = second

    def attack(self, regions: Tensor) -> Tensor:
        """Return the adversarial examples of regions (R, C, D, D)."""
        raise NotImplementedError

    def statistics(self, name: str) -> dict[str, Tensor]:
        """Return entries for the log, about the latest attack."""
        return {}


@MODELS.register_module()
class NoiseAdversary(Adversary):
    """Predicts a noise variance for each region, with a convolution and two linear layers.

    Args:
        in_channels: C.
        size: D, as (height, width).
        objective: How the predictor is trained. "adversarial" raises the detector's loss, and may
            only share out the budget. "minimise" is Eq. 4 as written, which drives the variance
            to zero. "random" shares the budget by chance, as a control.
        budget: The mean variance in each group. "minimise" has no budget.
        distribution: Of the noise that the variance is for.
        gamma: The exponent of Eq. 13.
        width: Channels in the hidden layers.

    Attributes:
        histogram: Counts of the variances predicted so far. The last bin has no upper edge.
        last_variance: The latest prediction, for the log.
    """

    histogram: Tensor

    def __init__(
        self,
        in_channels: int,
        size: tuple[int, int] = (7, 7),
        objective: Objective = "adversarial",
        budget: float = 0.5,
        distribution: Distribution = "rayleigh",
        gamma: float = 1.0,
        width: int = 32,
    ) -> None:
        super().__init__()
        _require_choice("objective", objective, Objective)
        _require_choice("distribution", distribution, Distribution)
        if not (gamma >= 0 and budget >= 0):
            raise InputError(f"gamma and budget must be 0 or more, not {gamma} and {budget}.")
        if min(size) < _KERNEL:
            raise InputError(f"Noised regions need a side of {_KERNEL} or more, not {min(size)}.")
        self.objective, self.budget = objective, budget
        self.distribution, self.gamma = distribution, gamma
        self.last_variance = torch.zeros(0)
        positions = (size[0] - _KERNEL + 1) * (size[1] - _KERNEL + 1)
        self.predictor = nn.Sequential(
            nn.Conv2d(in_channels, width, _KERNEL),
            nn.LeakyReLU(0.1),
            nn.Flatten(),
            nn.Linear(width * positions, width),
            nn.LeakyReLU(0.1),
            nn.Linear(width, 1),
        )
        self.register_buffer("histogram", torch.zeros(len(HISTOGRAM_EDGES) - 1, dtype=torch.long))
        self.init_weights()

    def init_weights(self) -> None:
        """Xavier initialisation, as in the paper."""
        for layer in self.predictor:
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                assert layer.bias is not None
                nn.init.zeros_(layer.bias)

    def forward(self, regions: Tensor, groups: int = 1) -> Tensor:
        """Map regions (G * R, C, D, D) to variances (G, R), in float32."""
        if self.objective == "minimise":
            variance = nn.functional.softplus(self._score(regions, groups))
        else:
            scores = reverse_gradient(self._score(regions.detach(), groups))
            if self.objective == "random":
                scores = torch.randn_like(scores) + 0 * scores
            variance = share_budget(scores, self.budget)
        self._record(variance.detach().flatten())
        return variance

    def attack(self, regions: Tensor) -> Tensor:
        """Eq. 10-13."""
        sigma = deviation(self(regions)).view(-1, 1, 1, 1).to(regions.dtype)
        return perturb(regions, sigma * unit_noise(regions, self.distribution), self.gamma)

    def statistics(self, name: str) -> dict[str, Tensor]:
        """Return the mean and spread of the latest variances, as entries for the log."""
        variance = self.last_variance
        spread, mean = torch.std_mean(
            variance if len(variance) else variance.new_zeros(1), correction=0
        )
        return {f"{name}_variance_mean": mean, f"{name}_variance_std": spread}

    def _score(self, regions: Tensor, groups: int) -> Tensor:
        hidden = self.predictor[:-1](regions)
        # Regions differ by less than bf16 resolves, once their scores share a large offset.
        with torch.autocast(regions.device.type, enabled=False):
            return self.predictor[-1](hidden.float()).view(groups, len(regions) // groups)

    def _record(self, variance: Tensor) -> None:
        self.last_variance = variance
        bins = (variance.nan_to_num() * _BINS_PER_UNIT).clamp(0, len(self.histogram) - 1)
        self.histogram.index_add_(0, bins.long(), torch.ones_like(bins, dtype=torch.long))


def share_budget(scores: Tensor, budget: float) -> Tensor:
    """Turn scores (G, R) into variances whose mean in each group is `budget`.

    Standardising the scores leaves the predictor no way to make them all alike, and the sigmoid
    no way to spend everything on one region.
    """
    shares = torch.sigmoid(2 * nn.functional.layer_norm(scores, scores.shape[-1:], eps=1e-8))
    return budget * shares / shares.mean(-1, keepdim=True)


def reverse_gradient(values: Tensor) -> Tensor:
    """The identity, through which descent becomes ascent within the one backward pass."""
    return 2 * values.detach() - values


def _require_choice(name: str, value: str, choices: Any) -> None:
    if value not in get_args(choices):
        raise InputError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}.")

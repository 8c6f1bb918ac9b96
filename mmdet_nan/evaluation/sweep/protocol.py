"""Which noises a sweep applies, and at which levels. It imports nothing heavy, for `--help`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from mmdet_nan.errors import InputError


class Kind(NamedTuple):
    """A noise: its registered transform, the argument that takes the level, and default levels.

    Attributes:
        mixed: Each image draws its own level, between 0 and the condition's.
    """

    transform: str
    unit: str
    levels: Sequence[float]
    mixed: bool = False


_TENTHS, _SEVERITIES = [i / 10 for i in range(1, 11)], range(1, 6)
_PAPER = {
    "speckle": Kind("SpeckleNoise", "variance", _TENTHS),
    "gaussian": Kind("GaussianNoise", "variance", _TENTHS),
    "poisson": Kind("PoissonNoise", "scale", [1]),
    "salt-pepper": Kind("SaltPepperNoise", "amount", [0.1]),
}
_SONAR = {
    "rayleigh": Kind("RayleighSpeckle", "severity", _SEVERITIES),
    "k-clutter": Kind("KClutter", "severity", _SEVERITIES),
    "dropped-pings": Kind("DroppedPings", "severity", _SEVERITIES),
    "range-gain": Kind("RangeGainError", "severity", _SEVERITIES),
    "jitter": Kind("PingJitter", "severity", _SEVERITIES),
}
_MIXED = {
    f"mixed-{name}": _PAPER[name]._replace(levels=[1], mixed=True)
    for name in ("speckle", "gaussian")
}
KINDS = _PAPER | _SONAR | _MIXED
GROUPS = {"paper": _PAPER, "sonar": _SONAR, "all": _PAPER | _SONAR}


class Condition(NamedTuple):
    """One kind of noise at one level."""

    noise: str
    level: float

    def __str__(self) -> str:
        return f"{self.noise} {self.level:g}" if self.level else "clean"


CLEAN = Condition("none", 0)
Levels = Sequence[float] | float | None


@dataclass(frozen=True)
class Protocol:
    """The conditions of a sweep. The clean set is always one of them.

    Attributes:
        noise: Names from `KINDS` or `GROUPS`.
        levels: For every kind named, or by kind or group. By default each kind has its own.
        seed: Of the noise, and of the resampling behind the intervals.
        track: The direction in the images in which the sonar travelled.
    """

    noise: Sequence[str] | str = "speckle"
    levels: Levels | Mapping[str, Levels] = None
    seed: int = 0
    track: str = "vertical"

    @property
    def kinds(self) -> list[str]:
        names = [self.noise] if isinstance(self.noise, str) else self.noise
        kinds = list(dict.fromkeys(kind for name in names for kind in GROUPS.get(name, [name])))
        if not kinds or any(kind not in KINDS for kind in kinds):
            known = ", ".join([*KINDS, *GROUPS])
            raise InputError(f"The noise must be among {known}; not {', '.join(names)!r}.")
        return kinds

    @property
    def conditions(self) -> list[Condition]:
        """`CLEAN`, then each kind's levels in rising order."""
        for name in self.levels if isinstance(self.levels, Mapping) else ():
            if set(GROUPS.get(name, [name])).isdisjoint(self.kinds):
                raise InputError(f"There are levels for {name}, which is not among the noises.")
        return [CLEAN] + [
            Condition(kind, float(level)) for kind in self.kinds for level in self._levels(kind)
        ]

    def _levels(self, kind: str) -> list[float]:
        levels = self.levels
        if isinstance(levels, Mapping):
            names = [kind, *(name for name, group in GROUPS.items() if kind in group)]
            levels = next((levels[name] for name in names if name in levels), None)
        levels = [levels] if isinstance(levels, int | float) else levels
        return sorted({*(levels or KINDS[kind].levels)} - {0})

    def series(self, kind: str) -> list[Condition]:
        """Return the points of one kind's curve, starting with `CLEAN`."""
        return [c for c in self.conditions if c.noise in (kind, CLEAN.noise)]

    @property
    def showcases(self) -> list[Condition]:
        """`CLEAN` and each kind's middle level; for speckle the paper's 0.5, if that runs."""
        shown = [CLEAN]
        for kind in self.kinds:
            series, papers = self.series(kind)[1:], Condition("speckle", 0.5)
            shown += [papers] if papers in series else series[len(series) // 2 :][:1]
        return shown

    def transform(self, condition: Condition) -> dict[str, Any] | None:
        """Return the config of the pipeline step that makes a condition; None for `CLEAN`."""
        if condition == CLEAN:
            return None
        kind = KINDS[condition.noise]
        level = [0, condition.level] if kind.mixed else condition.level
        step = {"type": kind.transform, kind.unit: level, "seed": self.seed}
        return step | {"track": self.track} if condition.noise in _SONAR else step

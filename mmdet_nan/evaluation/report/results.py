"""The numbers of a report. Predictions are read one model and one condition at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mmdet_nan.datasets.scenes import merge_groups
from mmdet_nan.errors import InputError
from mmdet_nan.evaluation.error_types import error_counts
from mmdet_nan.evaluation.matching import Matches, match
from mmdet_nan.evaluation.precision import average_precision, class_mean, precision_recall
from mmdet_nan.evaluation.resampling import Estimate, scene_classes, scene_weights
from mmdet_nan.evaluation.sweep.protocol import CLEAN, Condition, Protocol
from mmdet_nan.evaluation.sweep.store import Key, Store
from mmdet_nan.evaluation.sweep.swept import Swept

FEW_SCENES = 10


class Score(NamedTuple):
    """One model under one condition.

    Attributes:
        samples: The mAP of the real set, then of each resample.
        errors: Each class's counts of `ERROR_TYPES`.
    """

    samples: np.ndarray
    by_class: dict[str, Estimate]
    eleven_points: float
    errors: dict[str, list[int]]

    @property
    def mean(self) -> Estimate:
        return Estimate.of(self.samples)


class Example(NamedTuple):
    """A test image, as a JPEG for each of the protocol's showcases."""

    id: str
    pictures: dict[Condition, bytes]


@dataclass(frozen=True)
class ModelResult:
    """One model under all conditions, with the predictions of its parts pooled.

    Attributes:
        objects: How many each class has, however many seeds saw them.
        scenes: In how many scenes each class appears.
        curves: For the showcases, each class's precision and recall.
    """

    name: str
    parts: Sequence[Swept]
    objects: dict[str, int]
    scenes: dict[str, int]
    scores: dict[Condition, Score]
    curves: dict[Condition, dict[str, tuple[np.ndarray, np.ndarray]]]
    examples: list[Example]

    @property
    def size(self) -> str:
        return self.parts[0].size

    @property
    def test_set(self) -> set[tuple[str, str]]:
        """The name and content of each image."""
        return {(image.id, image.key) for part in self.parts for image in part.images}

    @property
    def few_scenes(self) -> list[str]:
        """The classes whose AP is mostly chance."""
        return [name for name, count in self.scenes.items() if 0 < count < FEW_SCENES]

    def mean_over(self, conditions: Iterable[Condition]) -> np.ndarray:
        """Return the samples of the mean mAP, which is NaN over no condition."""
        samples = [self.scores[condition].samples for condition in conditions]
        return np.mean(samples or [self.scores[CLEAN].samples * np.nan], axis=0)

    @property
    def under_noise(self) -> np.ndarray:
        """The samples of mPC."""
        return self.mean_over(c for c in self.scores if c != CLEAN)

    @property
    def mpc(self) -> Estimate:
        """Mean performance under corruption: mAP, averaged over the noised conditions."""
        return Estimate.of(self.under_noise)

    @property
    def rpc(self) -> Estimate:
        """Relative performance under corruption: mPC in percent of the clean mAP."""
        clean = self.scores[CLEAN].samples
        return Estimate.of(100 * self.under_noise / np.where(clean > 0, clean, np.nan))


class Difference(NamedTuple):
    """`model` minus `baseline`, on the same pixels and the same resamples."""

    model: str
    baseline: str
    by_condition: dict[Condition, Estimate]
    mpc: Estimate


@dataclass(frozen=True)
class Results:
    """All that a sweep measured."""

    protocol: Protocol
    models: list[ModelResult]

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(name for model in self.models for name in model.objects))

    @property
    def differences(self) -> list[Difference]:
        """Each model minus each earlier one that it can be paired with."""
        return [
            Difference(
                new.name,
                old.name,
                {c: Estimate.of(s.samples - old.scores[c].samples) for c, s in new.scores.items()},
                Estimate.of(new.under_noise - old.under_noise),
            )
            for old, new in combinations(self.models, 2)
            if not _obstacle(old, new)
        ]

    @property
    def notes(self) -> list[str]:
        """What a reader must know before trusting the figures."""
        return list(dict.fromkeys(self._notes()))

    def _notes(self) -> Iterator[str]:
        for model in self.models:
            yield from (f"{model.name}: {note}" for part in model.parts for note in part.notes)
            for name, count in model.scenes.items():
                if not count:
                    yield f"{name} has no objects here, and is left out of mAP."
                elif name in model.few_scenes:
                    yield (
                        f"{name} has few scenes ({count}): its AP, and its share of mAP, are less "
                        "certain than the intervals say."
                    )
        for old, new in combinations(self.models, 2):
            if obstacle := _obstacle(old, new):
                yield f"{new.name} is not paired with {old.name}: {obstacle}."


def heat_tables(results: Results) -> dict[str, dict[str, list[float]]]:
    """Return each model's clean mAP, then its mean over each kind's levels (Fig. 5).

    Models named "family: variant" are gathered in a table for each family.
    """
    tables: dict[str, dict[str, list[float]]] = {}
    for model in results.models:
        family, _, variant = model.name.rpartition(": ")
        tables.setdefault(family or "mAP", {})[variant] = [
            float(np.mean([s.mean.value for c, s in model.scores.items() if c.noise == kind]))
            for kind in (CLEAN.noise, *results.protocol.kinds)
        ]
    return tables


def score_models(
    models: Mapping[str, Sequence[Swept]], protocol: Protocol, store: Store
) -> Results:
    """Score each model on the pooled predictions of its parts.

    Images that any run puts in one scene are one scene for all, however often they recur.
    """
    groupings = [{i.key: i.scene for i in p.images} for parts in models.values() for p in parts]
    scenes = merge_groups(sorted(set().union(*groupings)), groupings)
    scored = [_score_model(*model, scenes, protocol, store) for model in models.items()]
    return Results(protocol, scored)


def _score_model(
    name: str, parts: Sequence[Swept], scene_of: Mapping[str, str], protocol: Protocol, store: Store
) -> ModelResult:
    first, classes = parts[0], parts[0].classes
    if any((part.classes, part.size) != (classes, first.size) for part in parts):
        raise InputError(f"The runs pooled as {name} differ in their classes or input size.")

    def matches_at(condition: Condition) -> Matches:
        noise = protocol.transform(condition)
        keys = (Key(part.key, noise, image.key) for part in parts for image in part.images)
        return match([store[key][:2] for key in keys], len(classes))

    def example(index: int) -> Example:
        image = first.images[index]
        keys = {c: Key(first.key, protocol.transform(c), image.key) for c in protocol.showcases}
        return Example(image.id, {c: store[key].picture or b"" for c, key in keys.items()})

    images = [image for part in parts for image in part.images]
    scenes = [scene_of[image.key] for image in images]
    once = [*{(image.id, image.key): row for row, image in enumerate(images)}.values()]
    objects = matches_at(CLEAN).objects
    weights = scene_weights(scenes, objects, protocol.seed)
    scores, curves = {}, {}
    for condition in protocol.conditions:
        matches = matches_at(condition)
        scores[condition] = _score(matches, weights, classes)
        if condition in protocol.showcases:
            curves[condition] = {c: precision_recall(matches, i) for i, c in enumerate(classes)}
    return ModelResult(
        name,
        parts,
        dict(zip(classes, objects[once].sum(0).tolist(), strict=True)),
        dict(zip(classes, scene_classes(scenes, objects)[1].sum(0).tolist(), strict=True)),
        scores,
        curves,
        [example(index) for index in first.examples],
    )


def _score(matches: Matches, weights: np.ndarray, classes: Sequence[str]) -> Score:
    values = np.vstack([average_precision(matches), average_precision(matches, weights)])
    return Score(
        class_mean(values),
        dict(zip(classes, map(Estimate.of, values.T), strict=True)),
        class_mean(average_precision(matches, eleven_points=True)).item(),
        dict(zip(classes, error_counts(matches).tolist(), strict=True)),
    )


def _obstacle(one: ModelResult, other: ModelResult) -> str | None:
    if one.size != other.size:
        return f"their input sizes differ ({other.size} and {one.size})"
    shown = [{item for item in model.scenes.items() if item[1]} for model in (one, other)]
    if one.test_set != other.test_set or shown[0] != shown[1]:
        return "their test images or classes differ"
    return None

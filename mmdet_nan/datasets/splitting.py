"""Dealing whole scenes into parts that each get their share of images and of every class."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from mmdet_nan.datasets.records import Record
from mmdet_nan.errors import InputError


def split_scenes(
    records: Iterable[Record], scenes: Mapping[str, str], shares: Mapping[str, float], seed: int
) -> dict[str, list[str]]:
    """Return the ids of each part. No part is empty, and no scene is divided.

    Scenes go, roughly from the weightiest down, to the part that is then least over its share.
    A class that has one scene goes to the largest part, where the model can learn it.

    Args:
        shares: Each part's share of the data; they add up to 1.
    """
    members = defaultdict(list)
    for record in sorted(records, key=lambda record: record.id):
        members[scenes[record.id]].append(record)
    groups = list(members.values())
    if len(groups) < len(shares):
        raise InputError(
            f"{sum(map(len, groups))} images of {len(groups)} scene(s) cannot be divided into "
            f"{len(shares)} parts that share no scene. Add images of other scenes or, if the "
            "scenes are wrong, give your own with --groups CSV --no-scene-search."
        )
    parts = _deal(_weights(groups), np.array([*shares.values()]), np.random.default_rng(seed))
    return {
        name: sorted(record.id for n in np.flatnonzero(parts == part) for record in groups[n])
        for part, name in enumerate(shares)
    }


def _weights(groups: list[list[Record]]) -> np.ndarray:
    """Return (scenes, measures): each scene's share of the images, and of every class twice.

    A class is measured in boxes and in scenes, so that many copies of one wreck cannot make up a
    part's whole share of it. Background counts as a class.
    """
    names = sorted({box.name for group in groups for record in group for box in record.boxes})
    column = {name: n for n, name in enumerate(names)}
    boxes = np.zeros((len(groups), len(names) + 1))
    for row, group in zip(boxes, groups, strict=True):
        for record in group:
            for n in [column[box.name] for box in record.boxes] or [-1]:
                row[n] += 1
    counts = np.column_stack([[len(group) for group in groups], boxes, boxes > 0])
    return counts / counts.sum(axis=0).clip(min=1)


def _deal(weights: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return each scene's part, lowering the sum over parts and measures of held^2 / share."""
    heft = weights.max(axis=1)
    order = np.argsort(-heft * rng.uniform(0.2, 1, len(heft)))
    held = np.zeros((len(shares), weights.shape[1]))
    parts = rng.choice(len(shares), len(weights), p=shares)
    np.add.at(held, parts, weights)
    # From a random start, so that seeds differ in their large scenes too.
    for scene in np.tile(order, 3):
        weight = weights[scene]
        held[parts[scene]] -= weight
        cost = (2 * held + weight) @ weight / shares
        parts[scene] = (
            shares.argmax() if heft[scene] == 1 > shares.min() / shares.max() else cost.argmin()
        )
        held[parts[scene]] += weight
    for part in range(len(shares)):
        if part not in parts:
            spare = np.flatnonzero(np.bincount(parts)[parts] > 1)
            parts[spare[heft[spare].argmin()]] = part
    return parts

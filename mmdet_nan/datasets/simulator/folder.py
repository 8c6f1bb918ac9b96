"""Simulated scenes as a VOC folder."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from mmdet_nan.datasets.records import Box
from mmdet_nan.datasets.simulator.scene import render
from mmdet_nan.datasets.voc_writer import (
    write_example,
    write_lists,
    write_scenes,
)
from mmdet_nan.errors import InputError
from mmdet_nan.folders import make_empty_folder

VAL_EVERY = 5
SIZES = range(64, 4097)


def simulate(
    folder: str | Path, images: int = 400, size: int = 320, seed: int = 0
) -> dict[str, list[str]]:
    """Write labelled side-scan images into a new or empty folder, and return its split.

    Every fifth image goes to val. An image depends only on `size`, `seed` and its number, so a
    larger set contains the smaller one, with the same split.
    """
    if images < VAL_EVERY:
        raise InputError(f"A train and a val split need {VAL_EVERY} images or more, not {images}.")
    if size not in SIZES:
        raise InputError(f"The size must be {SIZES[0]} to {SIZES[-1]} pixels, not {size}.")
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    root = Path(folder)
    make_empty_folder(root)
    splits: dict[str, list[str]] = {"train": [], "val": []}
    for number in tqdm(range(1, images + 1), "Simulating", unit="image", leave=False, delay=1):
        scene, image_id = render(size, np.random.default_rng([seed, number])), f"sim_{number:05}"
        boxes = [Box(name, *box) for name, box in zip(scene.names, scene.boxes, strict=True)]
        write_example(root, image_id, scene.image, boxes)
        splits["train" if number % VAL_EVERY else "val"].append(image_id)
    write_lists(root / "ImageSets" / "Main", splits)
    write_scenes(root, {image_id: image_id for ids in splits.values() for image_id in ids})
    return splits

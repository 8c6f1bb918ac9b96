"""A sweep's predictions on disk, so that it can go on after a stop and needs little memory."""

import json
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmdet_nan.datasets.instances import Detections, Objects
from mmdet_nan.errors import InputError

STORE_FILE = "predictions.sqlite"
OUTPUTS = ("results.csv", "results.json", "report.html", "figures")

_SCHEMA = """CREATE TABLE IF NOT EXISTS predictions
(detector, noise, image, objects, detections, picture, PRIMARY KEY (detector, noise, image))"""
_WHERE = "FROM predictions WHERE detector = ? AND noise = ? AND image = ?"


class Key(NamedTuple):
    """All that a prediction depends on. A change to any part makes a new row, never a stale one.

    Attributes:
        detector: A digest of the weights, the model's config and the pipeline.
        noise: The config of the noise transform.
        image: A digest of the file and its labels.
    """

    detector: str
    noise: dict[str, Any] | None
    image: str

    @property
    def columns(self) -> tuple[str, str, str]:
        return self.detector, json.dumps(self.noise), self.image


class Prediction(NamedTuple):
    """One image under one condition. Only the report's example scenes have a picture, a JPEG."""

    objects: Objects
    detections: Detections
    picture: bytes | None


class Store:
    """The predictions in a sweep's folder. Several processes may write at once."""

    def __init__(self, folder: Path) -> None:
        self.folder, file = folder, folder / STORE_FILE
        if not file.exists() and (taken := [n for n in OUTPUTS if (folder / n).exists()]):
            raise InputError(f"{folder} holds {taken[0]}, but is not a sweep. Name another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        try:
            self._database = sqlite3.connect(file, timeout=600)
            self._database.execute(_SCHEMA)
        except sqlite3.Error as error:
            raise InputError(f"Cannot use {file}: {error}.") from error

    def close(self) -> None:
        self._database.close()

    def has(self, key: Key, picture: bool) -> bool:
        """Say whether a prediction is stored, and with a picture if one is wanted."""
        query = f"SELECT 1 {_WHERE} AND (picture IS NOT NULL) >= ?"
        return bool(self._database.execute(query, (*key.columns, picture)).fetchall())

    def add(self, predictions: Iterable[tuple[Key, Prediction]]) -> None:
        """Store all of these, or after a stop none of them."""
        rows = [
            (*key.columns, _pack(objects), _pack(detections), picture)
            for key, (objects, detections, picture) in predictions
        ]
        with self._database:
            self._database.executemany("REPLACE INTO predictions VALUES (?, ?, ?, ?, ?, ?)", rows)

    def __getitem__(self, key: Key) -> Prediction:
        query = f"SELECT objects, detections, picture {_WHERE}"
        [(objects, detections, picture)] = self._database.execute(query, key.columns).fetchall()
        boxes, labels, difficult = _unpack(objects)
        return Prediction(
            Objects(boxes, labels, difficult > 0), Detections(*_unpack(detections)), picture
        )


def _pack(fields: Objects | Detections) -> bytes:
    return np.column_stack(fields).astype("<f4").tobytes()


def _unpack(blob: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = np.frombuffer(blob, "<f4").reshape(-1, 6)
    return rows[:, :4], rows[:, 4].astype(int), rows[:, 5]

"""Small data folders, written by hand so that they do not depend on the project's own writer."""

from pathlib import Path
from xml.sax.saxutils import escape

import cv2
import numpy as np
import pytest
from PIL import Image


class Maker:
    """Writes images and label files under `root`. Every image has pixels of its own."""

    def __init__(self, root, seed=0):
        self.root = root
        self.rng = np.random.default_rng(seed)

    def text(self, name, content, encoding="utf-8"):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(encoding))
        return path

    def image(self, name, pixels=None, **saving):
        if pixels is None:
            pixels = self.rng.integers(0, 256, (20, 40), np.uint8)
        path = self.text(name, "")
        Image.fromarray(pixels).save(path, **saving)
        return path

    @staticmethod
    def xml(*boxes, size=(40, 20), extra=""):
        objects = "".join(
            f"<object><name>{escape(name)}</name><bndbox><xmin>{a}</xmin><ymin>{b}</ymin>"
            f"<xmax>{c}</xmax><ymax>{d}</ymax></bndbox></object>"
            for name, a, b, c, d in boxes
        )
        stated = "<size><width>{}</width><height>{}</height></size>".format(*size) if size else ""
        return f"<annotation>{stated}{extra}{objects}</annotation>"

    def example(self, id_, *boxes, pixels=None):
        self.image(f"JPEGImages/{id_}.png", pixels)
        size = (40, 20) if pixels is None else pixels.shape[1::-1]
        self.text(f"Annotations/{id_}.xml", self.xml(*boxes, size=size))

    def ships(self, ids):
        for id_ in ids:
            self.example(id_, ("ship", 2, 3, 30, 15))

    def lists(self, **splits):
        for name, ids in splits.items():
            self.text(f"ImageSets/Main/{name}.txt", "\n".join(ids))

    def seabed(self, height=200, width=240):
        """Return grey texture with blobs of several sizes."""
        layers = (
            cv2.GaussianBlur(self.rng.standard_normal((height, width)), (0, 0), sigma) * sigma
            for sigma in (1.5, 3, 6)
        )
        return (128 + 70 * sum(layers)).clip(5, 250).astype(np.uint8)


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def make(tmp_path):
    return Maker(tmp_path / "data")


@pytest.fixture
def other(tmp_path):
    return Maker(tmp_path / "other", seed=1)


@pytest.fixture(scope="session")
def fresh(tmp_path_factory):
    """A new folder at each call, for property tests."""
    return lambda: Maker(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[3] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return folder

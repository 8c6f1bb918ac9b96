"""Recordings and mosaics with a target at a known place."""

import math
import struct

import numpy as np
import pytest


class Line:
    """A straight survey line at 0.25 m a ping, with a target 30 m abeam of ping 1150.

    It is written byte by byte from XTF's offsets, and placed by the earth's radii of curvature,
    so it shares nothing with the code under test.
    """

    START = (-68.8, 48.4)
    ALTITUDE, ABEAM, TARGET_ROW, SAMPLES = 12.0, 30.0, 150, 250

    def __init__(self, path, heading=20.0, side="starboard", start=START):
        self.path, self.heading, self.side, self.start = path, heading, side, start
        self.target = self.at(self.TARGET_ROW / 4, self.ABEAM * (-1 if side == "port" else 1))

    def at(self, along, across=0.0):
        sin, cos = math.sin(math.radians(self.heading)), math.cos(math.radians(self.heading))
        east, north = along * sin + across * cos, along * cos - across * sin
        per_degree = self._metres_per_degree()
        return self.start[0] + east / per_degree[0], self.start[1] + north / per_degree[1]

    def miss(self, place):
        """Metres from a contact's position to the target."""
        east = (place.longitude - self.target[0] + 180) % 360 - 180
        return np.hypot(
            *np.multiply((east, place.latitude - self.target[1]), self._metres_per_degree())
        )

    def _metres_per_degree(self):
        latitude = math.radians(self.start[1])
        w = 1 - 0.00669438 * math.sin(latitude) ** 2
        return np.radians([6378137 / w**0.5 * math.cos(latitude), 6335439.3 / w**1.5])

    def write(self, *, units=3, kinds=(1, 2), dtype="<u2", edit=None, **how):
        """`edit(row)` returns the fields of that ping which differ from the true ones."""
        header = bytearray(1024 * (1 + (len(kinds) > 6)))
        header[0] = 123
        struct.pack_into("<HH", header, 164, units, len(kinds))
        for number, kind in enumerate(kinds):
            fields = kind, number, 1 + how.get("on_ground", 0), 1, np.dtype(dtype).itemsize
            struct.pack_into("<BBHHH", header, 256 + 128 * number, *fields)
            header[256 + 128 * number + 74] = 5 * (dtype == "<f4")
        with self.path.open("wb") as file:
            file.write(header)
            for row in range(how.get("pings", 300)):
                ping = {"xy": self.at(row / 4), "ship": (0, 0), "heading": self.heading}
                ping |= {"altitude": self.ALTITUDE, "range": 50, "layback": 0, "cable": 0}
                ping |= {"delay": 0, "weight": 0} | (edit(row) if edit else {})
                channels = [
                    self._channel(row, ping, number, kind, dtype, how)
                    for number, kind in enumerate(kinds)
                ]
                for group in [[c] for c in channels] if how.get("apart") else [channels]:
                    file.write(self._packet(row, ping, group))
                file.write(struct.pack("<HB7xI", 0xFACE, 3, 64).ljust(64, b"\0"))  # Attitude.
        return self.path

    def _channel(self, row, ping, number, kind, dtype, how):
        ranges = (np.arange(self.SAMPLES) + 0.5) / self.SAMPLES * ping["range"]
        altitude = 0 if how.get("on_ground") else self.ALTITUDE
        ground = np.sqrt((ranges**2 - altitude**2).clip(0))
        echo = np.where(ground > 0, 24 * np.exp(-ranges / 40), 0.5)
        echo *= np.random.default_rng([row, number]).uniform(0.8, 1.2, self.SAMPLES)
        has_target = kind == 1 + (self.side == "starboard") and number in how.get(
            "seen_by", range(9)
        )
        if has_target and abs(row - self.TARGET_ROW) <= 10:
            echo[np.abs(ground - self.ABEAM) < 1.5] *= 8
        if kind == 1 and not how.get("near_first"):
            echo = echo[::-1]
        head = bytearray(64)
        struct.pack_into("<H2xf4xf", head, 0, number, ping["range"], ping["delay"])
        struct.pack_into("<I", head, 42, self.SAMPLES)
        struct.pack_into("<h", head, 58, ping["weight"])
        scale = {"u1": 1, "<u2": 50, "<u4": 1e6, "<f4": 1e-3}[dtype] * 2 ** ping["weight"]
        return head + (echo * scale).astype(dtype).tobytes()

    def _packet(self, row, ping, channels):
        body, head = b"".join(channels), bytearray(256)
        size = 256 + math.ceil(len(body) / 64) * 64
        struct.pack_into("<HBxH4xI", head, 0, 0xFACE, 0, len(channels), size)
        struct.pack_into("<BBB", head, 19, row // 600 % 60, row // 10 % 60, row % 10 * 10)
        struct.pack_into("<I", head, 28, 1000 + row)
        struct.pack_into("<dd", head, 128, *ping["ship"][::-1])
        struct.pack_into("<f4xdd", head, 152, 2.5 * 3600 / 1852, *ping["xy"][::-1])
        struct.pack_into("<Hf8xf", head, 182, ping["cable"], ping["layback"], ping["altitude"])
        struct.pack_into("<f", head, 212, ping["heading"])
        return (head + body).ljust(size, b"\0")


@pytest.fixture
def line(tmp_path):
    return lambda *args, **kwargs: Line(tmp_path / "line.xtf", *args, **kwargs)


@pytest.fixture
def mosaic(tmp_path):
    """Write (bands, H, W) pixels, by default at 0.5 m in UTM zone 19 north."""
    import rasterio

    def mosaic(pixels, name="mosaic.tif", colours=None, **profile):
        count, height, width = pixels.shape
        grid = rasterio.Affine(0.5, 0, 499_800, 0, -0.5, 100)
        profile = {"crs": "EPSG:32619", "transform": grid, "dtype": pixels.dtype} | profile
        with rasterio.open(tmp_path / name, "w", "GTiff", width, height, count, **profile) as file:
            file.write(pixels)
            if colours:
                file.write_colormap(1, colours)
        return tmp_path / name

    return mosaic

import sys

import numpy as np
import pytest
from rasterio import Affine

from mmdet_nan.errors import InputError
from mmdet_nan.survey.raster import Window

pytestmark = pytest.mark.filterwarnings("ignore:.*mosaic.tif", "ignore:.*geotransform")
BOX = (380, 190, 420, 210)


def pixels(dtype=np.uint8, bright=255, bands=1):
    """The target's centre is the corner of pixel (400, 200)."""
    image = np.random.default_rng(0).uniform(0.15, 0.35, (bands, 300, 500))
    image[:, 190:210, 380:420] = 1
    return (image * bright).astype(dtype)


def centred(x, y, pixel, angle=0):
    turn = Affine.rotation(angle) @ Affine.scale(pixel, -pixel)
    return Affine.translation(x, y) @ turn @ Affine.translation(-400, -200)


@pytest.mark.parametrize(
    ("crs", "grid", "latitude", "longitude", "metres"),
    [
        # Each grid's origin follows from its definition, and needs no projection to check.
        ("EPSG:32619", centred(500_000, 0, 0.5), 0, -69, 0.5),
        ("EPSG:32756", centred(500_000, 10_000_000, 0.5, angle=30), 0, 153, 0.5),
        ("EPSG:2193", centred(1_600_000, 10_000_000, 2), 0, 173, 2),  # Northing comes first.
        ("EPSG:2263", centred(984_250, 0, 1), 40 + 1 / 6, -74, 0.3048),  # In feet.
        ("EPSG:3857", centred(0, 8_399_737.89, 1), 60, 0, 0.501),
        ("EPSG:4326", centred(190, 1, 1e-5), 1, -170, 1.109),
    ],
)
def test_a_target_is_placed_where_it_lies(spotter, mosaic, crs, grid, latitude, longitude, metres):
    (contact,) = spotter()(mosaic(pixels(), crs=crs, transform=grid))
    place = contact.place
    assert contact.box == BOX
    assert (place.latitude, place.longitude) == pytest.approx((latitude, longitude), abs=1e-6)
    assert (place.width_m, place.length_m) == pytest.approx((40 * metres, 20 * metres), rel=0.005)


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        ({"crs": None}, "names no coordinate system"),
        ({"crs": "+proj=utm +zone=19 +ellps=intl"}, "not known"),
        ({"crs": 'LOCAL_CS["site",UNIT["metre",1]]'}, "--crs"),
        ({"crs": "EPSG:4326"}, "do not fit"),
        ({"transform": None}, "not on a map grid"),
    ],
)
def test_a_doubtful_system_gives_no_position_and_says_why(spotter, mosaic, profile, cause):
    (contact,) = spotter()(mosaic(pixels(), **profile))
    assert contact.place.latitude is None
    assert cause in contact.place.note


def test_the_users_system_serves_only_where_the_file_has_none(spotter, mosaic):
    for own, longitude in ((None, -63), ("EPSG:32619", -69)):
        (contact,) = spotter(crs="EPSG:32620")(mosaic(pixels(), crs=own))
        assert contact.place.longitude == pytest.approx(longitude)
    with pytest.raises(InputError, match="--crs UTM is not"):
        spotter(crs="UTM")


@pytest.mark.parametrize(
    ("dtype", "bright", "absent", "declared"),
    [
        ("uint8", 250, 255, True),
        ("uint16", 4000, 65535, True),
        ("int16", 4000, -32768, True),
        ("float32", 1, np.nan, False),
        ("float32", 1, -9999, False),
        ("float32", 1, 3e38, True),
    ],
)
def test_no_data_is_neither_searched_nor_scaled(spotter, mosaic, dtype, bright, absent, declared):
    image = pixels(dtype, bright)
    image[:, :, :250] = image[:, 40:70, 300:330] = absent
    surveyor = spotter()
    found = surveyor(mosaic(image, nodata=absent if declared else None))
    assert [contact.box for contact in found] == [BOX]
    assert all(shown.any() for shown in surveyor.detector.shown)
    seabed = np.concatenate([shown[shown > 0] for shown in surveyor.detector.shown])
    assert np.median(seabed) == pytest.approx(63, abs=3)


def test_a_box_on_no_data_is_dropped(spotter, mosaic):
    image = pixels()
    image[:, 191:209, 381:419] = 0
    assert len(spotter()(mosaic(image))) == 1
    assert not spotter()(mosaic(image, nodata=0))


def test_colour_alpha_and_palette(spotter, mosaic):
    image = np.full((4, 8, 8), np.reshape([10, 20, 30, 255], (4, 1, 1)), np.uint8)
    image[3, 0] = 0
    with spotter().open(mosaic(image, photometric="RGB", alpha="YES")) as raster:
        assert raster.read(Window(0, 0, 1, 2)).pixels.tolist() == [[[0, 0, 0]], [[30, 20, 10]]]
    with spotter().open(mosaic(image[:1], colours={10: (1, 2, 3, 255)})) as raster:
        assert raster.read(Window(0, 0, 8, 8), 8).pixels.tolist() == [[[3, 2, 1]]]


def test_a_mosaic_cut_short_is_named(spotter, mosaic):
    path = mosaic(pixels())
    path.write_bytes(path.read_bytes()[:60_000])
    with pytest.raises(InputError, match=r"mosaic.tif: cannot be read"):
        spotter()(path)


def test_a_missing_extra_is_named(spotter, mosaic, monkeypatch):
    path = mosaic(pixels())
    monkeypatch.delitem(sys.modules, "mmdet_nan.survey.mosaic", raising=False)
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(InputError, match=r"needs rasterio.*\[survey\]"):
        spotter()(path)

import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from mmdet_nan.datasets.drawing import draw_boxes
from mmdet_nan.datasets.images import read_header, read_image, to_eight_bit
from mmdet_nan.errors import InputError

RAMP = np.arange(256, dtype=np.uint8).reshape(8, 32)
COLOUR = np.dstack([RAMP, RAMP[::-1], RAMP[:, ::-1]])


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("grey.BMP", RAMP),
        ("low.png", RAMP.astype(np.uint16)),
        ("12.png", np.rint(RAMP / 255 * 4095).astype(np.uint16)),
        ("12.TIF", np.rint(RAMP / 255 * 4095).astype(np.uint16)),
        ("16.tiff", RAMP.astype(np.uint16) * 257),
        ("32.tif", RAMP.astype(np.int32) * 257),
        ("unit.tif", (RAMP / 255).astype(np.float32)),
        ("faint.tif", (RAMP / 255 / 1024).astype(np.float32)),
        ("bytes.tif", RAMP.astype(np.float32)),
        ("decibels.tif", (RAMP / 4 - 90).astype(np.float32)),
    ],
)
def test_every_depth_gives_the_same_picture(make, name, pixels):
    assert np.array_equal(read_image(make.image(name, pixels)), np.dstack([RAMP] * 3))


@pytest.mark.parametrize("pixels", [COLOUR.astype(np.uint16) * 257, COLOUR / 255])
def test_deep_colour_tiff_becomes_bgr(tmp_path, pixels):
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb")
    assert np.array_equal(read_image(tmp_path / "a.tif"), COLOUR[..., ::-1])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_deep_tiff_by_plane_and_turned(make, tmp_path, planes, orientation):
    (exif := Image.Exif())[274] = orientation
    deep = COLOUR.astype(np.uint16) * 257
    tifffile.imwrite(
        path := tmp_path / "a.tif",
        deep if planes == "contig" else np.moveaxis(deep, 2, 0),
        photometric="rgb",
        planarconfig=planes,
        extratags=[(274, "H", 1, orientation)],
    )
    assert np.array_equal(read_image(path), read_image(make.image("a.png", COLOUR, exif=exif)))


def test_compressed_deep_tiff(make):
    path = make.image("a.tif", RAMP.astype(np.uint16) * 257, compression="tiff_lzw")
    assert np.array_equal(read_image(path)[..., 0], RAMP)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["P", "RGB", "RGBA", "LA", "1"])
def test_colour_modes(tmp_path, mode, suffix):
    picture = Image.fromarray(COLOUR).convert(mode)
    if "A" in mode:
        picture.putalpha(100)
    picture.save(path := tmp_path / f"сонар.{suffix}")
    assert np.array_equal(read_image(path), np.asarray(picture.convert("RGB"))[..., ::-1])


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_agrees_with_pillow(make, suffix, orientation):
    (exif := Image.Exif())[274] = orientation
    path = make.image(f"a.{suffix}", COLOUR, exif=exif)
    with Image.open(path) as picture:
        upright = ImageOps.exif_transpose(picture)
    assert np.array_equal(read_image(path), np.asarray(upright)[..., ::-1])
    assert read_header(path).upright_size == upright.size


def test_hot_pixels_and_no_data_do_not_set_the_scale():
    pixels = np.full((200, 200), 0.6, np.float32)
    pixels[0, 0], pixels[1], pixels[2], pixels[3] = 1e6, np.nan, -9999, np.inf
    assert to_eight_bit(pixels)[:5, 0, 0].tolist() == [255, 0, 0, 0, 153]


@pytest.mark.parametrize("shape", [(5,), (3, 20, 20), (0, 4), (1, 2, 2, 3)])
def test_an_array_that_is_no_image_is_refused(shape):
    with pytest.raises(InputError, match="An image is"):
        to_eight_bit(np.zeros(shape))


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "tif"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.7])
def test_a_file_cut_short_is_refused_by_name(make, suffix, kept):
    path = make.image(f"short.{suffix}", make.seabed())
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match=f"short.{suffix}"):
        read_image(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_500, 100_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    data = bytearray(cv2.imencode(".png", RAMP)[1])
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(InputError, match="more than 150,000,000 pixels"):
        read_image(tmp_path / "a.png")


def test_boxes_are_drawn_in_place_on_a_copy():
    image = np.zeros((100, 120, 3), np.uint8)
    drawn = draw_boxes(image, np.array([[20, 40, 90, 80]]), [""], np.array([0]))
    rows, columns = np.nonzero(drawn.any(axis=2))
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (20, 40, 90, 80)
    assert not image.any()


def test_cyrillic_captions_have_glyphs():
    image = np.zeros((100, 120, 3), np.uint8)
    first, second = (draw_boxes(image, [[20, 40, 90, 80]], [text], [0]) for text in ("Жук", "Щит"))
    assert not np.array_equal(first, second)

"""The same photo gives the same grey levels, and so the same points, however it is stored."""

import struct
import zlib

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image, ImageOps
from skimage.data import astronaut

from skaam import load_pretrained
from skaam._images import ImageError, image_size, load_grey
from skaam.metrics import landmark_error

RGB = astronaut()[10:250, 110:330]
PHOTO = Image.fromarray(RGB)
GREY = np.asarray(PHOTO.convert("L"))
DEEP = GREY.astype(np.uint16) * 257

EXACT_FORMS = {
    "rgb": RGB,
    "rgba": np.asarray(PHOTO.convert("RGBA")),
    "grey and alpha": np.asarray(PHOTO.convert("LA")),
    "one channel": GREY[..., None],
    "channels first": np.moveaxis(RGB, 2, 0),
    "fortran": np.asfortranarray(GREY),
    "strided": np.repeat(RGB, 2, axis=1)[:, ::2],
    "16 bits": DEEP,
    "16 bits, big-endian": DEEP.astype(">u2"),
    "16-bit colour": RGB.astype(np.uint16) * 257,
    "12 bits": np.rint(GREY * (4095 / 255)).astype(np.uint16),
    "int64": GREY.astype(np.int64),
    "0 to 1": RGB / 255,
    "0 to 1, half precision": (GREY / 255).astype(np.float16),
    "0 to 255": GREY.astype(np.float32),
    "pillow": PHOTO,
    "pillow cmyk": PHOTO.convert("CMYK"),
    "pillow palette": Image.fromarray(GREY).convert("P"),
    "pillow 16 bits": Image.fromarray(DEEP),
    "pillow float": Image.fromarray(GREY.astype(np.float32) / 255),
}


@pytest.fixture(scope="module")
def fitter():
    return load_pretrained("landmarks")


@pytest.mark.parametrize("form", EXACT_FORMS)
def test_arrays_and_pillow_images_give_the_same_levels(form):
    assert_array_equal(load_grey(EXACT_FORMS[form]), GREY)


@pytest.mark.parametrize(
    ("form", "suffix"),
    [
        *[("pillow", suffix) for suffix in ("PNG", "tif", "bmp", "ppm")],
        *[("pillow 16 bits", suffix) for suffix in ("png", "tif", "pgm")],
        *[("pillow palette", "gif"), ("pillow cmyk", "tif"), ("pillow float", "tif")],
    ],
)
def test_lossless_files_give_the_same_levels(form, suffix, tmp_path):
    path = tmp_path / f"é 顔.{suffix}"
    EXACT_FORMS[form].save(path)
    assert_array_equal(load_grey(str(path)), GREY)


@pytest.mark.parametrize(
    ("name", "mode", "zoom"),
    [
        ("a.jpg", "RGB", 1),
        ("a.jpg", "CMYK", 1),
        ("a.webp", "RGB", 1),
        ("a.gif", "RGB", 1),
        ("a.jpg", "RGB", 0.8),
        ("a.jpg", "L", 31),
    ],
)
def test_lossy_files_of_any_size_give_the_same_points(name, mode, zoom, fitter, tmp_path):
    PHOTO.convert(mode).resize((int(220 * zoom), int(240 * zoom)), Image.Resampling.BILINEAR).save(
        tmp_path / name, quality=92
    )
    assert landmark_error(fitter.predict([GREY]), (fitter.predict([tmp_path / name]) + 0.5) / zoom - 0.5) < 0.007


@pytest.mark.parametrize("levels", [GREY / 127.5 - 1, GREY / 250, GREY * 1e6, GREY / 1e4])
def test_levels_in_no_usual_range_are_stretched(levels, fitter):
    assert landmark_error(fitter.predict([GREY]), fitter.predict([levels])) < 0.002


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_photos_are_turned_as_their_exif_says(orientation, suffix, tmp_path):
    stored = PHOTO.copy()
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    expected = np.asarray(ImageOps.exif_transpose(stored).convert("L"), dtype=int)
    path = tmp_path / f"a.{suffix}"
    stored.save(path, exif=stored.getexif())
    with Image.open(path) as opened:
        for image in (path, opened):
            assert image_size(image) == expected.shape[::-1]
            assert np.abs(load_grey(image) - expected).mean() < 4


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.full((9, 9), np.nan), "NaN"),
        (np.zeros((9, 9, 7)), r"shape \(9, 9, 7\)"),
        (np.zeros((9, 9), complex), "complex128"),
        (np.zeros((1, 9)), "9×1 pixels"),
        (np.broadcast_to(0, (20_000, 20_000)), "20000×20000 pixels"),
    ],
)
def test_unusable_arrays_are_named(image, cause, fitter):
    with pytest.raises(ValueError, match=f"Face 1: .*{cause}"):
        fitter.predict([GREY, image])


def test_a_header_that_claims_too_many_pixels_is_refused_undecoded(fitter, tmp_path):
    PHOTO.save(tmp_path / "a.png")
    png = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 10**6, 10**6) + png[24:29]
    (tmp_path / "a.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    with pytest.raises(ValueError, match=r"a\.png: .*1000000000000 pixels"):
        fitter.predict([tmp_path / "a.png"])


def test_an_uncompressed_turned_tiff_is_upright(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.rot90(GREY), extratags=[(ExifTags.Base.Orientation, "H", 1, 6)])
    with Image.open(tmp_path / "a.tif") as opened:
        for image in (tmp_path / "a.tif", opened):
            assert_array_equal(load_grey(image), GREY)


def test_odd_or_broken_exif_does_not_cost_the_photo(tmp_path):
    resolution_as_text = struct.pack("<IH HHII HHI4s I", 8, 2, 0x112, 3, 1, 6, 0x11A, 2, 3, b"72", 0)
    Image.fromarray(np.rot90(GREY)).save(tmp_path / "odd.png", exif=b"Exif\0\0II*\0" + resolution_as_text)
    PHOTO.save(tmp_path / "broken.png", exif=b"Exif\0\0garbage!")
    for name in ("odd.png", "broken.png"):
        assert_array_equal(load_grey(tmp_path / name), GREY)
        assert image_size(tmp_path / name) == PHOTO.size


@pytest.mark.parametrize("levels", [~GREY, ~DEEP, 1 - GREY.astype(np.float32) / 255], ids=["8", "16", "float"])
def test_a_tiff_in_which_white_is_zero_is_no_negative(levels, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", levels, photometric="miniswhite")
    assert_array_equal(load_grey(tmp_path / "a.tif"), GREY)


def test_deep_colour_is_read_unless_only_a_few_levels_would_be_left(tmp_path):
    tifffile.imwrite(tmp_path / "16.tif", RGB.astype(np.uint16) * 257)
    assert_array_equal(load_grey(tmp_path / "16.tif"), GREY)
    tifffile.imwrite(tmp_path / "12.tif", RGB.astype(np.uint16) * 16)
    with pytest.raises(ImageError, match="14 bits or fewer"):
        load_grey(tmp_path / "12.tif")


@pytest.mark.parametrize("shape", [(2, 2), (5, 7), (64, 48)])
def test_a_colour_array_gives_the_grey_levels_that_pillow_gives(shape):
    pixels = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    for view in (pixels, pixels[:, ::-1]):
        np.testing.assert_array_equal(load_grey(view), Image.fromarray(view).convert("L"))

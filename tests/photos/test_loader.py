"""The same picture gives the same pixels, however it was saved or passed."""

import io
import struct
from datetime import UTC, datetime
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from barkid import PhotoError
from barkid.photos.loader import decode, digest, read_content
from barkid.testing import draw_bark

pytestmark = pytest.mark.filterwarnings("error")

Y, X = np.indices((48, 64))
PIXELS = np.dstack([X * 3 + 30, Y * 4 + 20, np.where((X < 24) & (Y < 16), 200, 60)]).astype(np.uint8)
PICTURE = Image.fromarray(PIXELS)
HEIC = Path(__file__).with_name("turned.heic")  # PICTURE on its side, with orientation 6 and TAKEN
TAKEN = datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC).timestamp()
FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "PPM", "GIF"]


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def load(source, side=500):
    return decode(source, "x.jpg", side)


def distance(source, expected=PIXELS, side=500):
    pixels = load(source, side).pixels
    assert (pixels.shape, pixels.dtype) == (expected.shape, np.uint8)
    return np.abs(pixels.astype(int) - expected).mean()


def exif(orientation=1, endian="<"):
    block = Image.Exif()
    block.endian = endian
    block[0x0112] = orientation
    block[0x8769] = {0x9003: "2024:05:06 07:08:09"}
    return block.tobytes()


def profile(space, **tags):
    """An ICC version 2 profile with these tags."""
    table, body, start = b"", b"", 132 + 12 * len(tags)
    for name, data in tags.items():
        table += struct.pack(">4sII", name.encode(), start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    kind = b"prtrCMYKLab " if space == b"CMYK" else b"mntr" + space + b"XYZ "
    header = struct.pack(
        ">I4xI12s12x4s28x12s48x", start + len(body), 0x02100000, kind, b"acsp", xyz(*D50)[8:]
    )
    return header + struct.pack(">I", len(tags)) + table + body


def xyz(*values):
    return b"XYZ " + struct.pack(">4x3i", *(round(value * 65536) for value in values))


def linear(values):
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def encoded(values):
    return np.rint(255 * np.where(values <= 0.0031308, values * 12.92, 1.055 * values ** (1 / 2.4) - 0.055))


D50 = 0.9642, 1, 0.8249
SRGB_CURVE = (
    b"curv" + struct.pack(">4xI", 256) + (linear(np.arange(256) / 255) * 65535).astype(">u2").tobytes()
)
DISPLAY_P3 = profile(
    b"RGB ",
    wtpt=xyz(*D50),
    rXYZ=xyz(0.5151, 0.2412, -0.0011),
    gXYZ=xyz(0.2920, 0.6922, 0.0419),
    bXYZ=xyz(0.1571, 0.0666, 0.7841),
    **dict.fromkeys(["rTRC", "gTRC", "bTRC"], SRGB_CURVE),
)
SRGB_TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])


@pytest.mark.parametrize("options", [{}, {"progressive": True}])
def test_a_small_jpeg_is_what_pillow_decodes(options):
    data = saved(PICTURE, "JPEG", **options)
    assert distance(data, np.asarray(Image.open(io.BytesIO(data)))) == 0
    assert distance(Image.open(io.BytesIO(data)), load(data).pixels) == 0
    assert (load(data).visible, load(data).reduced, load(data).taken) == (None, False, None)


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format(kind):
    allowed = {"JPEG": 3, "WEBP": 3, "AVIF": 3, "GIF": 4}.get(kind, 0)
    assert distance(saved(PICTURE, kind)) <= allowed


def test_heic_is_upright_and_timed_whatever_its_name(tmp_path):
    (path := tmp_path / "photo.jpg").write_bytes(HEIC.read_bytes())
    assert distance(path) < 2
    assert load(path).taken == TAKEN


@pytest.mark.parametrize("kind", ["MPO", "TIFF", "GIF", "WEBP", "PNG"])
def test_the_first_of_several_pictures_counts(kind):
    assert distance(saved(PICTURE, kind, save_all=True, append_images=[ImageOps.invert(PICTURE)])) < 4


def test_a_broken_index_of_pictures_is_ignored():
    data = saved(PICTURE, "MPO", save_all=True, append_images=[PICTURE])
    assert distance(data.replace(b"MPF\0II*", b"MPF\0???")) < 3


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_orientations(kind, orientation):
    undone = io.BytesIO(saved(PICTURE, exif=exif({6: 8, 8: 6}.get(orientation, orientation))))
    stored = ImageOps.exif_transpose(Image.open(undone))
    data = saved(stored, kind, exif=exif(orientation, "<>"[orientation % 2]))
    assert distance(data) < 3
    assert distance(Image.open(io.BytesIO(data))) < 3
    assert load(data).taken == TAKEN
    assert load(data, 32).pixels.shape == (24, 32, 3)


@pytest.mark.parametrize("form", ['<d tiff:Orientation="6"/>', "<tiff:Orientation>6</tiff:Orientation>"])
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_orientation_in_xmp_counts_where_exif_has_none(kind, form):
    (text := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", form)
    options = {"PNG": {"pnginfo": text}, "TIFF": {"tiffinfo": {700: form.encode()}}}
    data = saved(PICTURE.transpose(Image.ROTATE_90), kind, xmp=form.encode(), **options.get(kind, {}))
    assert distance(data) < 3
    assert distance(Image.open(io.BytesIO(data))) < 3
    assert distance(saved(PICTURE, "JPEG", xmp=form.encode(), exif=exif(1))) < 3


@pytest.mark.parametrize("name", ["exif", "APP1"])
def test_exif_in_a_pngs_text(name):
    text = PngImagePlugin.PngInfo()
    text.add_text(f"Raw profile type {name}", f"\n{name}\n{len(exif(6))}\n{exif(6).hex(chr(10), -36)}\n")
    data = saved(PICTURE.transpose(Image.ROTATE_90), pnginfo=text)
    assert (distance(data), distance(Image.open(io.BytesIO(data))), load(data).taken) == (0, 0, TAKEN)


@given(st.integers(6, len(exif())), st.binary(max_size=12), st.booleans())
def test_malformed_exif_neither_fails_nor_warns(at, junk, cut):
    block = exif()[:at] + junk + (b"" if cut else exif()[at + len(junk) :])
    assert load(saved(PICTURE, "JPEG", exif=block)).pixels.size == PIXELS.size


def test_what_is_sound_in_malformed_exif_still_counts():
    assert load(saved(PICTURE, "JPEG", exif=exif(6)[:30])).pixels.shape == (64, 48, 3)
    assert distance(saved(PICTURE, exif=exif(9))) == 0
    assert load(saved(PICTURE, exif=exif().replace(b"2024:05:06", b"0000:00:00"))).taken is None


@pytest.mark.parametrize(
    ("mode", "kind"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("RGBA", "PNG")]
)
def test_colour_modes(mode, kind):
    data = saved(PICTURE.quantize() if mode == "P" else PICTURE.convert(mode), kind)
    assert distance(data) < 4
    assert load(data).visible is None


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_grey_of_8_and_16_bits(kind, scale):
    assert distance(saved(Image.fromarray(PIXELS[..., 0] * scale), kind), PIXELS[..., [0, 0, 0]]) == 0


def test_colour_of_16_bits():
    assert distance(b"P6 64 48 65535\n" + (PIXELS * np.uint16(257)).astype(">u2").tobytes()) == 0


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "JPEG"])
def test_display_p3_becomes_srgb(kind):
    image = Image.fromarray(encoded(linear(PIXELS / 255) @ SRGB_TO_P3.T).astype(np.uint8))
    options = {"quality": 100, "subsampling": 0} if kind == "JPEG" else {}
    data = saved(image, kind, icc_profile=DISPLAY_P3, **options)
    assert distance(image) > 5
    assert distance(data) < 1
    assert distance(Image.open(io.BytesIO(data))) < 1


def coded_as(name):
    """PIXELS from 0 to 1 in a colour space, with its codes. HDR has white paper at 203 nits (BT.2408)."""
    light = linear(PIXELS / 255)
    to_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * light @ to_2020.T
    power = (nits / 10_000) ** (2610 / 16384)
    scene = nits / 1000 * (nits @ [0.2627, 0.6780, 0.0593] / 1000)[..., None] ** (-0.2 / 1.2)
    logarithmic = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
    return {
        "sRGB": (PIXELS / 255, 1, 13),
        "P3": (encoded(light @ SRGB_TO_P3.T) / 255, 12, 13),
        "PQ": (((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375, 9, 16),
        "HLG": (np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithmic), 9, 18),
    }[name]


@pytest.mark.parametrize("space", ["sRGB", "P3", "PQ", "HLG"])
@pytest.mark.parametrize("kind", ["HEIC", "AVIF", "PNG"])
def test_colour_that_is_given_by_codes_becomes_srgb(kind, space):
    values, primaries, transfer = coded_as(space)
    image = Image.fromarray(np.rint(values * 255).astype(np.uint8))
    if kind == "HEIC":
        deep = pillow_heif.from_bytes("RGB;16", image.size, (values * 65535).astype(np.uint16).tobytes())
        codes = {"color_primaries": primaries, "transfer_characteristics": transfer, "matrix_coefficients": 6}
        deep.save(file := io.BytesIO(), quality=-1, chroma=444, full_range_flag=1, **codes)
        data = file.getvalue()
    elif kind == "AVIF":
        data = saved(image, kind, quality=100, subsampling="4:4:4")
        at = data.index(b"colrnclx") + 8
        data = data[:at] + struct.pack(">HH", primaries, transfer) + data[at + 4 :]
    else:
        (chunks := PngImagePlugin.PngInfo()).add(b"cICP", bytes([primaries, transfer, 0, 1]))
        data = saved(image, pnginfo=chunks)
    assert space == "sRGB" or distance(image) > 5
    assert distance(data) < (4 if (kind, space) == ("AVIF", "PQ") else 2)  # 8 bits of YUV are few for PQ


def test_a_heics_thumbnail_is_never_taken_for_the_photo():
    lines = Image.fromarray(np.uint8(np.indices((256, 256))[1] // 4 % 2 * 255)).convert("RGB")
    pillow_heif.from_pillow(lines).save(file := io.BytesIO(), quality=90, thumbnails=[64])
    assert distance(file.getvalue(), np.asarray(lines.reduce(4)), side=64) < 1


def test_a_grey_profile():
    no_gamma = profile(b"GRAY", wtpt=xyz(*D50), kTRC=b"curv" + bytes(8))
    data = saved(Image.fromarray(PIXELS[..., 0]), icc_profile=no_gamma)
    assert distance(data, encoded(PIXELS[..., [0, 0, 0]] / 255)) < 1


def test_a_cmyk_profile():
    ramp, only_black_prints = bytes(range(256)), bytes([255, 128, 128, 0, 128, 128] * 8)
    identity = struct.pack(">9i", *(np.eye(3, dtype=int).ravel() << 16))
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + identity + ramp * 4 + only_black_prints + ramp * 3
    cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    assert load(saved(cyan, "TIFF", icc_profile=profile(b"CMYK", A2B0=table))).pixels.min() > 250


@pytest.mark.parametrize(
    "icc", [ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), b"junk", DISPLAY_P3[:200]]
)
def test_an_srgb_or_damaged_profile_changes_nothing(icc):
    assert distance(saved(PICTURE, icc_profile=icc)) == 0


@pytest.mark.parametrize("side", [500, 50, 13])
def test_hidden_pixels_never_count(side):
    shown = (X - 32) ** 2 + (Y - 24) ** 2 < 400
    noise = np.random.default_rng(0).integers(0, 256, PIXELS.shape, dtype=np.uint8)
    one, other = (
        load(saved(Image.fromarray(np.uint8(np.dstack([pixels, shown * 255])))), side)
        for pixels in (np.where(shown[..., None], [200, 100, 50], hidden) for hidden in (noise, 0))
    )
    assert np.array_equal(one.pixels, other.pixels)
    assert one.visible.mean() == pytest.approx(shown.mean(), abs=0.03)
    assert np.abs(one.pixels[one.visible] - [200, 100, 50]).max() <= 2
    assert (one.pixels[~one.visible] == 255).all()


@pytest.mark.parametrize(("mode", "kind"), [("P", "GIF"), ("P", "PNG"), ("L", "PNG"), ("I;16", "PNG")])
def test_a_transparent_colour(mode, kind):
    values = np.where(X < 10, 7, 99 * 257)
    image = Image.fromarray(values.astype(np.uint16 if mode == "I;16" else np.uint8)).convert(mode)
    assert np.array_equal(load(saved(image, kind, transparency=7)).visible, X >= 10)


@pytest.mark.parametrize("size", [(1003, 757), (2016, 1512), (777, 4035), (501, 333), (4100, 9)])
@pytest.mark.parametrize("orientation", [1, 6])
def test_every_route_agrees_on_a_large_photo(size, orientation):
    image = Image.fromarray(draw_bark("Drawn plated", size=300)).resize(size)
    data = saved(image, "JPEG", quality=90, exif=exif(orientation))
    picture, opened = load(data), Image.open(io.BytesIO(data))
    assert picture.reduced
    assert max(picture.pixels.shape) == 500
    assert distance(opened, picture.pixels) < 1
    if min(size) > 100:
        assert distance(np.asarray(ImageOps.exif_transpose(opened)), picture.pixels) < 3


def test_a_phone_photo_agrees_on_every_route(shared):
    path = shared / "phone-photo.jpg"
    pixels = load(path).pixels
    assert pixels.shape == (500, 282, 3)
    assert distance(path.read_bytes(), pixels) == 0
    with Image.open(path) as opened:
        assert distance(opened, pixels) < 0.5
        assert distance(np.asarray(ImageOps.exif_transpose(opened)), pixels) < 0.5


def test_the_callers_image_is_left_as_it_was():
    data = saved(PICTURE, "JPEG", exif=exif(6))
    image, untouched = Image.open(io.BytesIO(data)), Image.open(io.BytesIO(data))
    load(image, 16)
    assert (image.size, image.info, image.tobytes()) == (untouched.size, untouched.info, untouched.tobytes())


@pytest.mark.parametrize(
    "array",
    [
        PIXELS / 255,
        np.float32(PIXELS / 255),
        PIXELS * np.uint16(257),
        np.asfortranarray(PIXELS),
        np.dstack([PIXELS, np.full_like(X, 255, np.uint8)]),
    ],
)
def test_arrays(array):
    assert distance(array) == 0


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (PIXELS.transpose(2, 0, 1), r"shape \(3, 48, 64\)"),
        (PIXELS[None], "shape"),
        (PIXELS.ravel(), "shape"),
        (PIXELS[:0], "too small"),
        (PIXELS.astype(np.int64), "int64"),
        (PIXELS > 9, "bool"),
        (PIXELS.astype(np.uint16), "below 256"),
        (PICTURE.convert("I"), "below 256"),
        (PIXELS * np.uint16(16), "only 12 bits"),
        (cv2.imencode(".png", PIXELS * np.uint16(64))[1].tobytes(), "only 14 bits"),
        (PIXELS.astype(float), "from 20 to 219"),
        (PIXELS / 255 - 0.5, "not within 0 to 1"),
        (PIXELS * np.nan, "nan"),
        (b"", "empty"),
        (b"<html>Not found</html>", "not a photo"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 64 48\n", "not a photo"),
        (saved(PICTURE, "PCX"), "not a photo"),
        (saved(Image.new("RGB", (1, 1)), "JPEG"), "1×1 pixels is too small"),
        (saved(Image.new("RGBA", (9, 9))), "transparent"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_photo_is_refused_by_name(source, message):
    with pytest.raises(PhotoError, match=rf"^x\.jpg: .*{message}"):
        load(source)


@pytest.mark.parametrize("kind", [*FORMATS, "HEIC"])
def test_a_truncated_file_is_refused(kind):
    data = HEIC.read_bytes() if kind == "HEIC" else saved(PICTURE, kind)
    with pytest.raises(PhotoError, match=r"^x\.jpg: .*cut short"):
        load(data[: len(data) * 4 // 5])


@pytest.mark.parametrize("kind", FORMATS)
@given(st.integers(0, 300), st.binary(min_size=1, max_size=1))
def test_a_damaged_file_gives_a_picture_or_a_photo_error(kind, at, junk):
    data = saved(PICTURE.reduce(4), kind)
    try:
        pixels = load(data[:at] + junk + data[at + 1 :]).pixels
    except PhotoError:
        return
    assert (pixels.shape[2], pixels.dtype) == (3, np.uint8)


def test_digests_differ_wherever_pictures_do():
    def with_info(image, **info):
        (copy := image.copy()).info.update(info)
        return copy

    recoloured = PICTURE.quantize()
    recoloured.putpalette(recoloured.getpalette()[::-1])
    sources = [
        *(PIXELS, PIXELS.reshape(64, 48, 3), PIXELS[::-1], saved(PICTURE), saved(PICTURE, "BMP")),
        *(PICTURE, with_info(PICTURE, exif=exif(3)), with_info(PICTURE, icc_profile=DISPLAY_P3)),
        *(
            Image.frombytes("HSV", PICTURE.size, PICTURE.tobytes()),
            Image.fromarray(PIXELS.reshape(64, 48, 3)),
        ),
        *(PICTURE.quantize(), recoloured, with_info(recoloured, transparency=0)),
    ]
    assert len({digest(read_content(source, "x")) for source in sources}) == len(sources)
    assert digest(PICTURE.copy()) == digest(PICTURE)

"""Image files as people bring them, through the real command."""

import io
import os
import resource
import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from helpers import as_trainer_reads, encode, picture
from PIL import Image

from yolo_augment.common.errors import Rejected
from yolo_augment.images.decode import open_image

RGB = picture((203, 131))
PIL = Image.fromarray(RGB)
JPEG = encode(RGB, quality=95)
PROGRESSIVE = encode(RGB, progressive=True)
SCAN = JPEG.index(b"\xff\xda")
FLIP_ONLY = 'RECIPE = {"horizontal_flip": {"p": 1}}\nNUM_AUGMENTATIONS = 1\nJPEG_QUALITY = 100\n'


def oriented(value, kind="JPEG"):
    exif = Image.Exif()
    exif[0x0112] = value
    return encode(RGB, kind, exif=exif)


def insert(data, position, more):
    return data[:position] + more + data[position:]


def with_exif_blocks(*blocks):
    """Each block is a list of (tag, type, count, value) entries."""
    segments = b""
    for entries in blocks:
        block = b"Exif\0\0MM\0*" + struct.pack(">IH", 8, len(entries))
        block += b"".join(struct.pack(">HHI4s", *entry) for entry in entries) + bytes(4)
        segments += b"\xff\xe1" + struct.pack(">H", len(block) + 2) + block
    return insert(JPEG, 2, segments)


def heic(image):
    file = io.BytesIO()
    pillow_heif.from_pillow(image).save(file, quality=95)
    return file.getvalue()


TURNED, UPRIGHT = (274, 3, 1, b"\0\6\0\0"), (274, 3, 1, b"\0\1\0\0")
SOUND = {
    "plain.jpg": JPEG,
    "UPPER.JPEG": JPEG,
    "progressive.jpg": PROGRESSIVE,
    "grey.jpg": encode(PIL.convert("L")),
    "cmyk.jpg": encode(PIL.convert("CMYK")),
    "stored-as-rgb.jpg": encode(RGB, keep_rgb=True),
    "full-chroma.jpg": encode(RGB, subsampling=0),
    "restarts.jpg": encode(RGB, restart_marker_rows=1),
    "mpo.JPG": encode(RGB, "MPO", save_all=True, append_images=[PIL.rotate(90)]),
    "palette.png": encode(PIL.quantize(200), "PNG"),
    "alpha.png": encode(np.dstack([RGB, RGB[..., 0]]), "PNG"),
    "deep.png": cv2.imencode(".png", RGB.astype(np.uint16) * 257)[1].tobytes(),
    "lossy.webp": encode(RGB, "WEBP"),
    "bitmap.bmp": encode(RGB, "BMP"),
    "lzw.tif": encode(RGB, "TIFF", compression="tiff_lzw"),
    "really-png.jpg": encode(RGB, "PNG"),
    "really-jpeg.png": JPEG,
    "tiny.jpg": encode(np.full((10, 10, 3), 90, np.uint8)),
    "strip.jpg": encode(cv2.resize(RGB, (8000, 200))),
    "trailer.jpg": JPEG + b"camera notes \xff\xd8\xff",
    "stray-in-header.jpg": insert(JPEG, SCAN, b"stray"),
    "padded-scan.jpg": insert(JPEG, -2, bytes(300)),
    "stray-before-end.jpg": insert(JPEG, -2, b"abcdefgh"),
    "padded-between-scans.jpg": insert(PROGRESSIVE, PROGRESSIVE.rindex(b"\xff\xc4"), bytes(40)),
    "phone-scan-header.jpg": JPEG[: SCAN + 11] + bytes(3) + JPEG[SCAN + 14 :],
    "jfif-3.jpg": JPEG.replace(b"JFIF\0\1", b"JFIF\0\3"),
    "no-end-marker.jpg": JPEG[:-2],
    "no-end-marker-progressive.jpg": PROGRESSIVE[:-2],
    "modern.avif": encode(RGB, "AVIF", quality=95),
    "wavelets.jp2": encode(RGB, "JPEG2000"),
    "only-a-tiff.dng": encode(RGB, "TIFF"),
    "exif-as-long.jpg": with_exif_blocks([(274, 4, 1, b"\0\0\0\6")]),
    "exif-after-a-broken-tag.jpg": with_exif_blocks([(271, 2, 20, b"\0\0\x10\0"), TURNED]),
    "exif-twice.jpg": with_exif_blocks([UPRIGHT, TURNED]),
    "exif-in-the-second-block.jpg": with_exif_blocks([(271, 2, 4, b"cam\0")], [TURNED]),
    "xmp-only.jpg": encode(RGB, xmp=b'<x tiff:Orientation="6"/>'),
    "with space, äö 写真.rf.c0ffee.jpg": JPEG,
    os.fsdecode(b"latin-\xe9.jpg"): JPEG,
    **{f"exif{value}.jpg": oriented(value) for value in range(10)},
    **{f"exif-{kind}.{kind}": oriented(6, kind) for kind in ("png", "webp", "tiff")},
}


def png_claiming(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    real = encode(RGB, "PNG")
    return real[:12] + header + struct.pack(">I", zlib.crc32(header)) + real[33:]


def damaged(data):
    middle = len(data) // 2
    return data[:middle] + b"\x55" * 1500 + data[middle + 1500 :]


FAULTY = {
    "empty.jpg": (b"", "empty"),
    "page.jpg": (b"<html>404</html>", "not a JPEG"),
    "animation.gif": (encode(RGB, "GIF"), "not a JPEG"),
    "header.jpg": (JPEG[:100], "cut short"),
    "cut.jpg": (JPEG[:-3000], "cut short"),
    "cut-with-end.jpg": (JPEG[:-3000] + b"\xff\xd9", "cut short"),
    "cut-behind-a-quirk.jpg": (insert(JPEG, SCAN, b"stray")[:-3000] + b"\xff\xd9", "cut short"),
    "cut-cmyk.jpg": (SOUND["cmyk.jpg"][:-900] + b"\xff\xd9", "cut short"),
    "cut-progressive.jpg": (PROGRESSIVE[:-700] + b"\xff\xd9", "cut short"),
    "scans-missing.jpg": (PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xc4")], "cut short"),
    "cut-a.avif": (SOUND["modern.avif"][:-900], "cut short"),
    "cut-b.jp2": (SOUND["wavelets.jp2"][:-900], "cut short"),
    "cut-c.heic": (heic(PIL)[:-900], "cut short"),
    "raw.dng": (encode(RGB, "TIFF", tiffinfo={50706: b"\1\4\0\0"}), "raw DNG"),
    "damaged.jpg": (damaged(JPEG), "damaged"),
    "repeated-block.jpg": (insert(JPEG, 4000, JPEG[3000:4000]), "damaged"),
    **{
        f"cut-{name}": (SOUND[name][:-900], "cut short")
        for name in ("alpha.png", "lossy.webp", "bitmap.bmp", "lzw.tif")
    },
    **{f"damaged-{name}": (damaged(SOUND[name]), "damaged") for name in ("alpha.png", "lzw.tif")},
    "bomb.png": (png_claiming(30_000, 30_000), "MAX_MEGAPIXELS"),
    "speck.png": (encode(RGB[:5, :5], "PNG"), "each side"),
}


def test_each_file_is_augmented_as_a_trainer_reads_it_or_rejected_with_its_cause(project, device):
    for name, data in SOUND.items():
        project.add(name, "0 0.3 0.5 0.4 0.5", data)
    for name, (data, _) in FAULTY.items():
        project.add(name, image=data)
    for clutter in (".DS_Store", "._plain.jpg", "Thumbs.db"):
        project.put(f"images/{clutter}", b"clutter")
    project.configure(FLIP_ONLY)
    sources = project.files(project.source)
    text = project.run("--device", device, code=1)

    files = project.files()
    assert project.files(project.source) == sources and len(files) == 4 * len(SOUND) + 1 and "graph" not in text
    for name, data in SOUND.items():
        stem = name.rpartition(".")[0]
        assert files[f"images/{name}"] == data
        copy, expected = (
            files[f"images/{stem}_1.jpg"],
            as_trainer_reads(data + b"\xff\xd9" * ("no-end" in name))[:, ::-1],
        )
        assert copy.startswith(b"\xff\xd8") and b"Exif" not in copy[:100]
        assert as_trainer_reads(copy).shape == expected.shape, name
        assert cv2.PSNR(*(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in (as_trainer_reads(copy), expected))) > 45, (
            name
        )
        assert cv2.PSNR(as_trainer_reads(copy), expected) > 30, name
        assert files[f"labels/{stem}_1.txt"] == b"0 0.700000 0.500000 0.400000 0.500000\n"
    causes = dict(line.rpartition("/images/")[2].split(": ", 1) for line in files["rejected.txt"].decode().splitlines())
    assert causes.keys() == FAULTY.keys()
    for name, (_, cause) in FAULTY.items():
        assert cause in causes[name], name


def test_heic_is_read_and_every_original_gets_a_suffix_that_trainers_list(project):
    project.add("phone.HEIC", image=heic(PIL))
    project.add("web.jfif", image=JPEG)
    project.configure(FLIP_ONLY)
    project.run()
    assert project.images() == {"phone.HEIC", "phone_1.jpg", "web.jpg", "web_1.jpg"}
    assert cv2.PSNR(as_trainer_reads(project.files()["images/phone_1.jpg"]), RGB[:, ::-1]) > 30


MEMORY_CAP = {resource.RLIMIT_DATA: 1_500_000_000}


def test_50_megapixels_beside_small_photos_under_a_memory_cap(project):
    project.add("huge.jpg", image=encode(cv2.resize(RGB, (8660, 5774))))
    project.add("small.jpg")
    project.run("-n", 3, limits=MEMORY_CAP)
    assert len(project.images()) == 8 and Image.open(project.output / "images/huge_3.jpg").size == (8660, 5774)


@pytest.mark.parametrize(("path", "cause"), [("images/a.jpg", "MAX_FILE_MB"), ("labels/a.txt", "larger than 64 MB")])
def test_an_enormous_file_is_refused_unread(project, path, cause):
    project.add("a.jpg")
    os.truncate(project.source / path, 8_000_000_000)
    assert cause in project.run(code=1, limits=MEMORY_CAP)


def test_raising_a_limit_tries_a_rejected_source_again(project):
    project.add("a.jpg")
    project.configure("MAX_MEGAPIXELS = 0.001")
    project.run(code=1)
    project.configure("")
    assert "7 copies" in project.run()


def test_heic_under_a_suffix_that_trainers_cannot_read_is_rejected(project):
    project.add("phone.jpg", image=heic(PIL))
    assert "rename it to .heic" in project.run(code=1) and not project.images()


@pytest.mark.parametrize("filler", [b"\0", b" "])
@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"])
def test_a_wiped_tail_is_rejected_even_where_the_filler_is_enough_to_decode_the_rest(filler, ending):
    detailed = encode(np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8), quality=100)[:-2]
    for kept in (len(detailed) // 2, len(detailed) - 2000):
        with pytest.raises(Rejected, match="cut short or damaged"):
            open_image(detailed[:kept] + filler * 200_000 + ending, 100).decoded()
    padded = open_image(detailed + filler * 200_000 + ending, 100).pixels()
    assert np.array_equal(padded, open_image(detailed + b"\xff\xd9", 100).pixels())

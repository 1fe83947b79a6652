"""The same picture, near copies, and the search among many."""

import cv2
import numpy as np
import pytest
from helpers import encode, picture, texture, video
from PIL import Image, ImageOps

from yolo_augment.images import search
from yolo_augment.images.compare import same_picture
from yolo_augment.images.decode import open_image
from yolo_augment.images.thumbnail import form_of, thumbnails

PHOTO = picture((640, 360), 3)


def image_of(pixels, kind="JPEG", **options):
    return open_image(encode(pixels, kind, **options), 10)


def index_of(images):
    return search.Index(np.array([np.frombuffer(thumbnails(image)[-1], np.uint8) for image in images]))


def with_object(side, level):
    changed = PHOTO.copy()
    changed[100 : 100 + side, 200 : 200 + side] = level
    return changed


def letterboxed(pixels, level, **where):
    return ImageOps.pad(Image.fromarray(pixels), (416, 416), color=(level,) * 3, **where)


def in_palette(pixels, method=Image.Quantize.MEDIANCUT, colours=64):
    return image_of(Image.fromarray(pixels).quantize(colours, method), "PNG")


def are_twins(one, other):
    views = [np.array([np.frombuffer(view, np.uint8) for view in thumbnails(image)]) for image in (one, other)]
    indexes = [search.Index(own, np.full(len(own), form_of(image))) for own, image in zip(views, (one, other))]
    return bool(search.twin_candidates(*indexes)) and same_picture(one, other) and same_picture(other, one)


def stored_turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return image_of(np.rot90(PHOTO), exif=exif)


@pytest.mark.parametrize(
    "twin",
    [
        image_of(PHOTO, quality=40),
        image_of(PHOTO, "PNG"),
        image_of(PHOTO, "WEBP"),
        image_of(cv2.resize(PHOTO, (213, 120))),
        image_of(cv2.resize(PHOTO, (301, 169), interpolation=cv2.INTER_NEAREST)),
        image_of(Image.fromarray(PHOTO).resize((416, 416))),
        image_of(Image.fromarray(PHOTO).convert("L")),
        stored_turned(),
        image_of(letterboxed(PHOTO, 0)),
        image_of(letterboxed(PHOTO, 114, centering=(0, 0)), "PNG"),
    ],
)
def test_a_photo_saved_again_is_a_candidate_and_the_same_picture(twin):
    original = image_of(PHOTO, quality=95)
    assert search.twin_candidates(index_of([twin]), index_of([image_of(texture(0)), original])) == {0: [1]}
    assert same_picture(original, twin) and same_picture(twin, original)


@pytest.mark.parametrize("other", [with_object(4, 255), with_object(6, 20), PHOTO[..., ::-1], np.roll(PHOTO, 3, 1)])
def test_one_small_difference_makes_another_picture(other):
    assert not same_picture(image_of(PHOTO, quality=95), image_of(np.ascontiguousarray(other), quality=95))


def test_groups_are_chains_of_near_copies_whatever_the_block_size(monkeypatch):
    frames = video(30, 0, pan=3) + video(20, 1) + [texture(seed) for seed in range(40)]
    order = np.random.default_rng(0).permutation(len(frames))
    index = index_of(image_of(frames[number]) for number in order)
    expected = np.array([0] * 30 + [1] * 20 + list(range(2, 42)))[order]
    for rows, columns in ((512, 16_384), (7, 16), (16, 5)):
        monkeypatch.setattr(search, "_ROWS", rows)
        monkeypatch.setattr(search, "_COLUMNS", columns)
        groups = search.near_groups(index)
        assert ((groups[:, None] == groups) == (expected[:, None] == expected)).all()


@pytest.mark.parametrize("method", [Image.Quantize.MEDIANCUT, Image.Quantize.FASTOCTREE])
def test_a_photo_reduced_to_a_palette_is_the_same_picture_unless_an_object_differs(method):
    colourful = texture(5)
    reduced = in_palette(colourful, method)
    assert same_picture(image_of(colourful), reduced) and same_picture(reduced, image_of(colourful))
    colourful[50:56, 50:56] = 40 if colourful[53, 53].mean() > 120 else 200
    assert not same_picture(image_of(colourful), reduced)


def test_a_letterbox_is_seen_through_where_the_sky_is_as_black_as_its_bars():
    night = PHOTO.copy()
    night[:90] = 0
    assert are_twins(image_of(night), image_of(letterboxed(night, 0)))


def test_a_letterbox_is_seen_through_where_it_merges_with_a_border_and_the_sky():
    photo = cv2.resize(texture(2), (480, 300))
    photo[:60, 90:] = 255
    framed = np.pad(photo, [(20, 45), (17, 17), (0, 0)], constant_values=255)
    assert are_twins(image_of(framed), image_of(letterboxed(framed, 255)))


@pytest.mark.parametrize("colours", [16, 32])
@pytest.mark.parametrize("method", [Image.Quantize.MEDIANCUT, Image.Quantize.FASTOCTREE])
def test_a_small_palette_makes_a_twin_of_its_photo_and_of_a_larger_palette_but_not_of_the_next_frame(method, colours):
    frame, panned = video(2, pan=6)
    reduced = in_palette(frame, method, colours)
    assert are_twins(image_of(frame), reduced) and are_twins(in_palette(frame, colours=256), reduced)
    assert not same_picture(image_of(panned), reduced)


def test_drawings_with_few_colours_that_differ_by_a_colourful_object_are_two_pictures():
    drawing = np.array(Image.fromarray(PHOTO).quantize(20).convert("RGB"))
    other = drawing.copy()
    other[100:130, 200:230] = texture(1)[:30, :30]
    assert not same_picture(image_of(drawing, "PNG"), image_of(other, "PNG"))


def test_the_moire_of_a_nearest_neighbour_reduction_is_no_object():
    sharp = picture((1600, 900), 3)
    sharp[300:600, 500:900] = 128 + 100 * np.sin(np.arange(400) ** 1.12 * 0.9)[:, None]
    nearest, area = (cv2.resize(sharp, (640, 360), interpolation=way) for way in (cv2.INTER_NEAREST, cv2.INTER_AREA))
    assert are_twins(image_of(nearest, quality=95), image_of(area, quality=95))
    area[40:46, 40:46] = 0
    assert not same_picture(image_of(nearest, quality=95), image_of(area, quality=95))


def test_an_object_inside_a_letterbox_makes_another_picture():
    assert not same_picture(image_of(PHOTO), image_of(letterboxed(with_object(8, 255), 0)))


@pytest.mark.parametrize(
    "reduce", [lambda sharp: cv2.resize(sharp, (640, 640)), lambda sharp: Image.fromarray(sharp).resize((416, 416))]
)
def test_two_aliased_reductions_of_one_photo_are_the_same_picture_unless_an_object_differs(reduce):
    grain = np.random.default_rng(0).integers(-25, 25, (1080, 1920, 1))
    sharp = np.clip(picture((1920, 1080), 3) + grain, 0, 255).astype(np.uint8)
    large, small = reduce(sharp), cv2.resize(sharp, (416, 416))
    assert same_picture(image_of(large, quality=95), image_of(small, quality=95))
    small[200:208, 200:208] = 255
    assert not same_picture(image_of(large, quality=95), image_of(small, quality=95))


def test_a_twin_is_the_first_candidate_among_thousands_of_near_copies():
    rng = np.random.default_rng(0)
    frames = np.tile(np.frombuffer(thumbnails(image_of(PHOTO))[0], np.uint8), (5000, 1))
    frames[np.arange(5000)[:, None], rng.integers(0, frames.shape[1], (5000, 3))] ^= 16
    twins = rng.choice(5000, 200, replace=False)
    found = search.twin_candidates(search.Index(frames[twins]), search.Index(frames))
    assert [found[row][0] for row in range(200)] == twins.tolist()


def test_a_resized_twin_is_a_candidate_behind_closer_frames_of_any_size():
    frames = np.tile(np.frombuffer(thumbnails(image_of(PHOTO))[0], np.uint8), (401, 1))
    frames[400, :50] ^= 1
    sizes = np.array([1] * 380 + [2] * 21)
    assert 400 in search.twin_candidates(search.Index(frames[:1], sizes[:1]), search.Index(frames, sizes))[0]

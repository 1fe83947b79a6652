"""The same picture, near copies, and the search among many."""

import cv2
import numpy as np
import pytest
from helpers import encode, picture, texture, video
from PIL import Image

from yolo_augment.images import search
from yolo_augment.images.compare import same_picture, thumbnail
from yolo_augment.images.decode import open_image

PHOTO = picture((640, 360), 3)


def image_of(pixels, kind="JPEG", **options):
    return open_image(encode(pixels, kind, **options), 10)


def index_of(images):
    return search.Index(np.array([np.frombuffer(thumbnail(image), np.uint8) for image in images]))


def with_object(side, level):
    changed = PHOTO.copy()
    changed[100 : 100 + side, 200 : 200 + side] = level
    return changed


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
    ],
)
def test_a_photo_saved_again_is_a_candidate_and_the_same_picture(twin):
    original = image_of(PHOTO, quality=95)
    assert search.twin_candidates(index_of([twin]), index_of([image_of(texture(0)), original]), 4) == {0: [1]}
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


def test_two_aliased_reductions_of_one_photo_are_the_same_picture_unless_an_object_differs():
    grain = np.random.default_rng(0).integers(-25, 25, (1080, 1920, 1))
    sharp = np.clip(picture((1920, 1080), 3) + grain, 0, 255).astype(np.uint8)
    large, small = (cv2.resize(sharp, (side, side)) for side in (640, 416))
    assert same_picture(image_of(large, quality=95), image_of(small, quality=95))
    small[200:208, 200:208] = 255
    assert not same_picture(image_of(large, quality=95), image_of(small, quality=95))


def test_a_twin_is_the_first_candidate_among_thousands_of_near_copies():
    rng = np.random.default_rng(0)
    frames = np.tile(np.frombuffer(thumbnail(image_of(PHOTO)), np.uint8), (5000, 1))
    frames[np.arange(5000)[:, None], rng.integers(0, frames.shape[1], (5000, 3))] ^= 16
    twins = rng.choice(5000, 200, replace=False)
    found = search.twin_candidates(search.Index(frames[twins]), search.Index(frames), 4)
    assert [found[row][0] for row in range(200)] == twins.tolist()

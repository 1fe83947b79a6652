"""Compare pictures by their pixels: thumbnails to find candidates, and a close look to confirm that two are one."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg
from PIL import Image

from yolo_augment.common.geometry import Size
from yolo_augment.images.decode import SourceImage

THUMBNAIL_SIDE = 32
LEAST_DECODED_SIDE = 64
# Saving again at JPEG quality 30 moves a blurred pixel by up to 10 levels, and a faint 4 px object by 25 or more.
MOST_LUMA_DIFFERENCE = 14
MOST_CHROMA_DIFFERENCE = 24
FINE, COARSE = 1, 3  # sigmas of the blur before comparing
ALIASED_MEAN = 1.1  # levels; a plain resize leaves less
EDGE_ALLOWANCE = 0.3  # of the local contrast: resampling and compression err most at edges
# Most of these alias, each in its own way, so only the one that made the smaller picture reproduces it.
RESAMPLERS = (cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_NEAREST_EXACT, cv2.INTER_NEAREST)


def thumbnail(image: SourceImage) -> bytes:
    """Return the upright picture in grey, squeezed to a small square. Raises Rejected if it is damaged."""
    if image.rgb is None:
        grey, extent = _decode_small(image)
    else:
        grey = cv2.cvtColor(image.rgb, cv2.COLOR_RGB2GRAY)
        extent = grey.shape[1], grey.shape[0]
    small = Image.fromarray(grey).resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BILINEAR, (0, 0, *extent), 4)
    return image.set_upright(np.asarray(small)).tobytes()


def _decode_small(image: SourceImage) -> tuple[np.ndarray, tuple[float, float]]:
    """Decode a JPEG at up to an eighth of its size. Also return the picture's extent, which ends before padding."""
    try:
        least = LEAST_DECODED_SIDE
        grey = simplejpeg.decode_jpeg(image.encoded, "GRAY", min_height=least, min_width=least, strict=True)[..., 0]
    except ValueError:
        grey = cv2.cvtColor(image.pixels(), cv2.COLOR_RGB2GRAY)
    width, height = image.stored_size
    eighths = round(8 * max(grey.shape) / max(width, height))
    return grey, (min(width * eighths / 8, grey.shape[1]), min(height * eighths / 8, grey.shape[0]))


def same_picture(one: SourceImage, other: SourceImage) -> bool:
    """Return whether two images agree in every small region, at the smaller one's size. Raises Rejected on damage."""
    size = min(one.size[0], other.size[0]), min(one.size[1], other.size[1])
    planes = [cv2.split(cv2.cvtColor(image.set_upright(image.pixels()), cv2.COLOR_RGB2YCrCb)) for image in (one, other)]
    (luma, *chroma), (other_luma, *other_chroma) = planes
    if not _luma_agrees(luma, other_luma, size):
        return False
    if _is_grey(chroma) or _is_grey(other_chroma):
        return True
    differences = (_difference(*both, size, cv2.INTER_AREA, COARSE) for both in zip(chroma, other_chroma))
    return all(difference.largest <= MOST_CHROMA_DIFFERENCE for difference in differences)


def _luma_agrees(one: np.ndarray, other: np.ndarray, size: Size) -> bool:
    if one.shape == other.shape:
        return _difference(one, other, size, cv2.INTER_AREA, FINE).largest <= MOST_LUMA_DIFFERENCE
    least_mean = math.inf
    for resampler in RESAMPLERS:
        difference = _difference(one, other, size, resampler, FINE)
        if difference.largest <= MOST_LUMA_DIFFERENCE:
            return True
        least_mean = min(least_mean, difference.mean)
    # Two reductions of a third, larger picture alias all over, so their finest detail says nothing.
    is_aliased = least_mean > ALIASED_MEAN
    return is_aliased and _difference(one, other, size, cv2.INTER_AREA, COARSE).largest <= MOST_LUMA_DIFFERENCE


class _Difference(NamedTuple):
    largest: int  # beyond the allowance at edges
    mean: float


def _difference(one: np.ndarray, other: np.ndarray, size: Size, resampler: int, sigma: float) -> _Difference:
    blurred = [
        cv2.GaussianBlur(cv2.resize(plane, size, interpolation=resampler), (0, 0), sigma) for plane in (one, other)
    ]
    # The lesser of the two contrasts, or an object that only one has would excuse itself.
    contrast = cv2.min(*(cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) for plane in blurred))
    difference = cv2.absdiff(*blurred)
    excess = cv2.addWeighted(difference, 1, contrast, -EDGE_ALLOWANCE, 0)
    return _Difference(int(excess.max()), cv2.mean(difference)[0])


def _is_grey(chroma: list[np.ndarray]) -> bool:
    return all(plane.min() >= 126 and plane.max() <= 130 for plane in chroma)

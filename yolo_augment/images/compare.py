"""Tell whether two images are one picture that was resized, letterboxed or saved again."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from yolo_augment.common.geometry import Size
from yolo_augment.images import bars, palette
from yolo_augment.images.decode import SourceImage

# Saving again at JPEG quality 30 moves a blurred pixel by up to 10 levels, and a faint 4 px object by 25 or more.
MOST_LUMA_DIFFERENCE = 14
MOST_CHROMA_DIFFERENCE = 24
FINE, ALIASED, COARSE = 1, 2, 3  # sigmas of the blur before comparing
ALIASED_LEVELS, ALIASED_SHARE = 6, 0.005  # a plain resize leaves fewer pixels that differ by more
SAME_SHARPNESS = 1.08  # one camera's frames are within 1% of each other
EDGE_ALLOWANCE = 0.3  # of the local contrast: resampling and compression err most at edges
ROUGHNESS_ALLOWANCE, ROUGHNESS_SIDE = 3, 21  # aliasing leaves moiré where the finest detail differs over an area
# Most of these alias, each in its own way, so only the one that made the smaller picture reproduces it.
RESAMPLERS = (
    cv2.INTER_AREA,
    cv2.INTER_LINEAR,
    cv2.INTER_CUBIC,
    cv2.INTER_LANCZOS4,
    cv2.INTER_NEAREST_EXACT,
    cv2.INTER_NEAREST,
)


def same_picture(one: SourceImage, other: SourceImage) -> bool:
    """Return whether two images agree in every small region, at the smaller one's size. Raises Rejected on damage."""
    views = list(_views(*(image.set_upright(image.pixels()) for image in (one, other))))
    ours, theirs = min(views, key=_misfit) if len(views) > 1 else views[0]
    if _agree(ours, theirs):
        return True
    rounded = palette.with_one_palette(ours, theirs)
    return rounded is not None and _agree(*rounded)


def _misfit(pair: tuple[np.ndarray, np.ndarray]) -> float:
    size = _common_size(*pair)
    one, other = (cv2.resize(rgb[..., 1], size, interpolation=cv2.INTER_AREA) for rgb in pair)
    return float(cv2.mean(cv2.absdiff(one, other))[0])


def _common_size(one: np.ndarray, other: np.ndarray) -> Size:
    return min(one.shape[1], other.shape[1]), min(one.shape[0], other.shape[0])


def _views(one: np.ndarray, other: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the two whole, and then out of their letterboxes."""
    yield one, other
    grey, other_grey = (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in (one, other))
    for place in bars.places_for(grey, other.shape[1] / other.shape[0]):
        yield one[place], other
    for place in bars.places_for(other_grey, one.shape[1] / one.shape[0]):
        yield one, other[place]
    inner, other_inner = one[bars.inside_bars(grey)], other[bars.inside_bars(other_grey)]
    if (inner.shape, other_inner.shape) != (one.shape, other.shape):
        yield inner, other_inner


def _agree(one: np.ndarray, other: np.ndarray) -> bool:
    size = _common_size(one, other)
    planes = [cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)) for rgb in (one, other)]
    (luma, *chroma), (other_luma, *other_chroma) = planes
    if not _luma_agrees(luma, other_luma, size):
        return False
    if _is_grey(chroma) or _is_grey(other_chroma):
        return True
    differences = (_difference(*both, size, cv2.INTER_AREA, COARSE) for both in zip(chroma, other_chroma))
    return all(difference.excess.max() <= MOST_CHROMA_DIFFERENCE for difference in differences)


def _luma_agrees(one: np.ndarray, other: np.ndarray, size: Size) -> bool:
    same_size = one.shape == other.shape
    tried = []
    for resampler in RESAMPLERS[:1] if same_size else RESAMPLERS:
        tried.append(_difference(one, other, size, resampler, FINE))
        if tried[-1].excess.max() <= MOST_LUMA_DIFFERENCE:
            return True
    # Two reductions of a third, larger picture alias all over, so their finest detail says nothing.
    # A camera's noise is all over too, but leaves its frames equally sharp.
    if min(difference.share for difference in tried) < ALIASED_SHARE or (same_size and _equally_sharp(one, other)):
        return False
    one, other = (cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in (one, other))
    difference = one.astype(np.float32) - other
    roughness = cv2.blur(np.abs(difference - cv2.GaussianBlur(difference, (0, 0), FINE)), (ROUGHNESS_SIDE,) * 2)
    excess = _difference(one, other, size, cv2.INTER_AREA, ALIASED).excess
    return bool((excess - ROUGHNESS_ALLOWANCE * roughness).max() <= MOST_LUMA_DIFFERENCE)


def _equally_sharp(one: np.ndarray, other: np.ndarray) -> bool:
    lesser, greater = sorted(cv2.norm(cv2.Laplacian(plane, cv2.CV_16S), cv2.NORM_L1) for plane in (one, other))
    return greater <= SAME_SHARPNESS * lesser


class _Difference(NamedTuple):
    excess: np.ndarray  # beyond the allowance at edges
    share: float  # of the pixels, that differ by more than ALIASED_LEVELS


def _difference(one: np.ndarray, other: np.ndarray, size: Size, resampler: int, sigma: float) -> _Difference:
    blurred = [
        cv2.GaussianBlur(cv2.resize(plane, size, interpolation=resampler), (0, 0), sigma) for plane in (one, other)
    ]
    # The lesser of the two contrasts, or an object that only one has would excuse itself.
    contrast = cv2.min(*(cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) for plane in blurred))
    difference = cv2.absdiff(*blurred)
    excess = cv2.addWeighted(difference, 1, contrast, -EDGE_ALLOWANCE, 0)
    share = np.count_nonzero(difference > ALIASED_LEVELS) / difference.size
    return _Difference(excess, share)


def _is_grey(chroma: list[np.ndarray]) -> bool:
    return all(plane.min() >= 126 and plane.max() <= 130 for plane in chroma)

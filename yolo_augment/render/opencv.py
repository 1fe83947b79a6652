"""The OpenCV renderer.

It works on the Y, Cb and Cr planes at 4:2:0 that a JPEG stores anyway: half the bytes of RGB, and no colour conversion
for each copy.
"""

import functools
from collections.abc import Generator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg
from PIL import Image

from yolo_augment.common.geometry import Rect, Size
from yolo_augment.common.timing import stage
from yolo_augment.images.decode import SourceImage
from yolo_augment.plan import Colour, Plan
from yolo_augment.render.base import Rendered, RenderRequest
from yolo_augment.render.grain import grain
from yolo_augment.render.operators import filtered, lay_over, shaded, toned, warped
from yolo_augment.render.rgb import retouched, upright_rgb

Planes = tuple[np.ndarray, np.ndarray, np.ndarray]
KnownPlanes = dict[tuple[int, Size], Planes]  # by the id of an image that is still in use
_TO_HALF_SIZE = (1, 1, 0.5, 1, 1, 0.5, 2, 2, 1)  # factors for a matrix's values
LEFT_TO_FILTER = 1.4  # of the shrinking; the decoder's reduction averages boxes, which alone would alias more
NEUTRAL = 128  # Cb and Cr of grey


class OpenCvRenderer:
    """Renders one copy at a time, on the calling thread."""

    def __init__(self, jpeg_quality: int) -> None:
        self._jpeg_quality = jpeg_quality

    def render(self, requests: Sequence[RenderRequest]) -> Generator[list[Rendered], None, None]:
        for request in requests:
            known: KnownPlanes = {}
            for number, plan in request.plans.items():
                with stage("render"):
                    planes = apply_plan(_planes_for(request.image, plan, known), plan, known)
                # A low quality is the last primitive, so the file itself can be that JPEG.
                quality = min(self._jpeg_quality, plan.jpeg_quality or 100)
                yield [Rendered(request.name, number, PlanarPixels(planes, quality))]


def decoded(request: RenderRequest) -> list[RenderRequest]:
    """Decode the image, at no more detail than MAX_SIZE leaves to its copies."""
    width, height = max(plan.source_size for plan in request.plans.values())
    return [request._replace(image=request.image.reduced((width * LEFT_TO_FILTER, height * LEFT_TO_FILTER)))]


class PlanarPixels(NamedTuple):
    planes: Planes
    jpeg_quality: int

    def to_jpeg(self) -> bytes:
        luma, cb, cr = self.planes
        height, width = luma.shape
        with stage("encode"):
            luma = _padded_to_even(luma)[:height, :width]  # TurboJPEG reads one row and column past an odd-sized plane
            return simplejpeg.encode_jpeg_yuv_planes(luma, cb, cr, quality=self.jpeg_quality, fastdct=False)


def to_planes(image: SourceImage, size: Size) -> Planes:
    """Return the upright image at this size. Done once, for all its copies."""
    rgb = upright_rgb(image) if size == image.size else image.pixels()
    luma = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    half = cv2.resize(_padded_to_even(rgb), _halved(luma.shape[::-1]), interpolation=cv2.INTER_AREA)
    _, cr, cb = cv2.split(cv2.cvtColor(half, cv2.COLOR_RGB2YCrCb))
    if size != image.size:
        return _shrink(luma, image, size), _shrink(cb, image, size, step=2), _shrink(cr, image, size, step=2)
    return luma, cb, cr


def apply_plan(planes: Planes, plan: Plan, known: KnownPlanes | None = None) -> Planes:
    luma, cb, cr = planes
    if plan.tones:
        luma = toned(luma, plan)
    if (plan.luma_gain, plan.luma_offset) != (1, 0):
        luma = cv2.addWeighted(luma, plan.luma_gain, luma, 0, plan.luma_offset)
    if plan.chroma != 1:
        cos, sin = plan.chroma.real, plan.chroma.imag
        cb, cr = (cv2.addWeighted(cb, a, cr, b, NEUTRAL * (1 - a - b)) for a, b in ((cos, -sin), (sin, cos)))
    if plan.field is not None:
        gain, offset = plan.field
        (luma,) = shaded([luma], gain, offset)
        cb, cr = shaded([cb, cr], gain, NEUTRAL * (1 - gain))
    if plan.moves:
        halved = tuple(value * factor for value, factor in zip(plan.whole_matrix, _TO_HALF_SIZE))
        luma_fill, *chroma_fills = _ycc(plan.fill)
        luma = warped(luma, plan.whole_matrix, plan.size, luma_fill)
        cb, cr = (warped(plane, halved, _halved(plan.size), fill) for plane, fill in zip((cb, cr), chroma_fills))
    if plan.patches:
        luma, cb, cr = _patched((luma, cb, cr), plan, {} if known is None else known)
    if plan.kernel is not None:
        (luma,) = filtered([luma], plan.kernel)
        cb, cr = filtered([cb, cr], _halved_kernel(plan.kernel))
    if plan.adds_grain:
        luma = cv2.add(luma, grain(plan), dtype=cv2.CV_8U)
    return luma, cb, cr


def _patched(planes: Planes, plan: Plan, known: KnownPlanes) -> Planes:
    luma, cb, cr = (plane.copy() for plane in planes)
    for place, copy, opacity in plan.patches:
        patch = (
            apply_plan(_planes_for(copy.photo.image, copy.plan, known), copy.plan, known) if copy else _ycc(plan.fill)
        )
        lay_over(luma[place.slices], patch[0], opacity)
        half = Rect(place.left // 2, place.top // 2, *_halved(place.size))
        if opacity is not None:
            opacity = cv2.resize(_padded_to_even(opacity), half.size, interpolation=cv2.INTER_AREA)
        lay_over(cb[half.slices], patch[1], opacity)
        lay_over(cr[half.slices], patch[2], opacity)
    return luma, cb, cr


def _planes_for(image: SourceImage, plan: Plan, known: KnownPlanes) -> Planes:
    if plan.retouches:
        return to_planes(retouched(image, plan), plan.source_size)
    key = id(image), plan.source_size
    if key not in known:
        known[key] = to_planes(image, plan.source_size)
    return known[key]


@functools.cache
def _ycc(colour: Colour) -> tuple[int, int, int]:
    luma, cr, cb = cv2.cvtColor(np.array([[colour]], np.uint8), cv2.COLOR_RGB2YCrCb)[0, 0].tolist()
    return luma, cb, cr


def _padded_to_even(image: np.ndarray) -> np.ndarray:
    below, right = image.shape[0] % 2, image.shape[1] % 2
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REPLICATE) if below or right else image


def _halved(size: Size) -> Size:
    return (size[0] + 1) // 2, (size[1] + 1) // 2


def _shrink(plane: np.ndarray, image: SourceImage, size: Size, step: int = 1) -> np.ndarray:
    """Shrink a stored plane and set it upright. Pillow has the same triangle filter as DALI; OpenCV has only a box."""
    wanted = image.as_stored(size if step == 1 else _halved(size))
    box = (0, 0, image.extent[0] / step, image.extent[1] / step)
    return image.set_upright(np.array(Image.fromarray(plane).resize(wanted, Image.Resampling.BILINEAR, box)))


def _halved_kernel(kernel: np.ndarray) -> np.ndarray:
    """Return the same blur for a plane of half the resolution: each tap is shared between its nearest taps there."""
    radius = len(kernel) // 2
    half = (radius + 1) // 2
    weights = np.maximum(0, 1 - np.abs(np.arange(-half, half + 1)[:, None] - np.arange(-radius, radius + 1) / 2))
    return (weights @ kernel @ weights.T).astype(np.float32)

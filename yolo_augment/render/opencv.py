"""The OpenCV renderer.

It works on the Y, Cb and Cr planes at 4:2:0 that a JPEG stores anyway: half the bytes of RGB, and no colour conversion
for each copy. Copies that are not encoded stay in RGB.
"""

from collections.abc import Generator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg
from PIL import Image

from yolo_augment.common.geometry import Matrix, Size, from_pixel_centres
from yolo_augment.common.timing import stage
from yolo_augment.images.decode import SourceImage
from yolo_augment.plan import Plan
from yolo_augment.render.base import Rendered, RenderRequest

Planes = tuple[np.ndarray, np.ndarray, np.ndarray]
_FLIP_CODES: dict[tuple[float, float], int] = {(-1, 1): 1, (1, -1): 0, (-1, -1): -1}
NEUTRAL = 128  # Cb and Cr of grey


class OpenCvRenderer:
    """Renders one copy at a time, on the calling thread."""

    def __init__(self, jpeg_quality: int) -> None:
        self._jpeg_quality = jpeg_quality

    def render(self, requests: Sequence[RenderRequest]) -> Generator[list[Rendered], None, None]:
        for request in requests:
            source = None
            for number, plan in request.plans.items():
                with stage("render"):
                    source = source or to_planes(request.image, plan.source_size)
                    pixels = PlanarPixels(apply_plan(source, plan), self._jpeg_quality)
                yield [Rendered(request.name, number, pixels)]


class PlanarPixels(NamedTuple):
    planes: Planes
    jpeg_quality: int

    def to_jpeg(self) -> bytes:
        luma, cb, cr = self.planes
        height, width = luma.shape
        with stage("encode"):
            luma = _padded_to_even(luma)[:height, :width]  # TurboJPEG reads one row and column past an odd-sized plane
            return simplejpeg.encode_jpeg_yuv_planes(luma, cb, cr, quality=self.jpeg_quality, fastdct=False)


def upright_rgb(image: SourceImage) -> np.ndarray:
    return _warp(image.pixels(), image.upright_matrix, image.size, fill=0)


def to_planes(image: SourceImage, size: Size) -> Planes:
    """Return the upright image at this size. Done once, for all its copies."""
    rgb = upright_rgb(image)
    luma = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    half = cv2.resize(_padded_to_even(rgb), _halved(image.size), interpolation=cv2.INTER_AREA)
    _, cr, cb = cv2.split(cv2.cvtColor(half, cv2.COLOR_RGB2YCrCb))
    if size != image.size:
        return _shrink(luma, size), _shrink(cb, _halved(size)), _shrink(cr, _halved(size))
    return luma, cb, cr


def apply_plan(planes: Planes, plan: Plan) -> Planes:
    luma, cb, cr = planes
    if (plan.luma_gain, plan.luma_offset) != (1, 0):
        luma = cv2.addWeighted(luma, plan.luma_gain, luma, 0, plan.luma_offset)
    if plan.chroma != 1:
        cos, sin = plan.chroma.real, plan.chroma.imag
        cb, cr = (cv2.addWeighted(cb, a, cr, b, NEUTRAL * (1 - a - b)) for a, b in ((cos, -sin), (sin, cos)))
    if plan.field is not None:
        gain, offset = plan.field
        (luma,) = _shade([luma], gain, offset)
        cb, cr = _shade([cb, cr], gain, NEUTRAL * (1 - gain))
    if plan.moves:
        a, b, x, c, d, y = plan.matrix
        luma = _warp(luma, plan.matrix, plan.size, fill=0)
        cb, cr = (_warp(plane, (a, b, x / 2, c, d, y / 2), _halved(plan.size), NEUTRAL) for plane in (cb, cr))
    if plan.kernel is not None:
        (luma,) = _filter([luma], plan.kernel)
        cb, cr = _filter([cb, cr], _halved_kernel(plan.kernel))
    if plan.noise:
        luma = cv2.add(luma, plan.noise_plane(), dtype=cv2.CV_8U)
    return luma, cb, cr


def render_rgb(image: SourceImage, plan: Plan) -> np.ndarray:
    """Return one copy at full colour resolution. It is the image's own array if the plan does nothing."""
    rgb = upright_rgb(image) if plan.source_size == image.size else image.shrunk(plan.source_size)
    if plan.recolours:
        rgb = cv2.transform(rgb, plan.colour_matrix())
    if plan.field is not None:
        (rgb,) = _shade([rgb], *plan.field)
    if plan.moves:
        rgb = _warp(rgb, plan.matrix, plan.size, fill=0)
    if plan.kernel is not None:
        (rgb,) = _filter([rgb], plan.kernel)
    if plan.noise:
        rgb = cv2.add(rgb, cv2.merge([plan.noise_plane()] * 3), dtype=cv2.CV_8U)
    return rgb


def _padded_to_even(image: np.ndarray) -> np.ndarray:
    below, right = image.shape[0] % 2, image.shape[1] % 2
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REPLICATE) if below or right else image


def _halved(size: Size) -> Size:
    return (size[0] + 1) // 2, (size[1] + 1) // 2


def _shrink(plane: np.ndarray, size: Size) -> np.ndarray:
    """Pillow antialiases with the same triangle filter as DALI; OpenCV has only a box."""
    return np.array(Image.fromarray(plane).resize(size, Image.Resampling.BILINEAR))


def _shade(planes: list[np.ndarray], gain: np.ndarray, offset: np.ndarray) -> list[np.ndarray]:
    def stretched(field: np.ndarray) -> np.ndarray:
        field = cv2.resize(field, planes[0].shape[1::-1])
        return field if planes[0].ndim == 2 else cv2.cvtColor(field, cv2.COLOR_GRAY2RGB)

    gain, offset = stretched(cv2.convertScaleAbs(gain, alpha=255)), cv2.convertScaleAbs(offset)
    planes = [cv2.multiply(plane, gain, scale=1 / 255) for plane in planes]
    if cv2.hasNonZero(offset):
        offset = stretched(offset)
        planes = [cv2.add(plane, offset, dst=plane) for plane in planes]
    return planes


def _warp(image: np.ndarray, matrix: Matrix, size: Size, fill: int) -> np.ndarray:
    a, b, x, c, d, y = matrix
    # Flips, quarter turns and padding only reorder pixels, which is exact and many times faster.
    if (a, d, abs(b), abs(c)) == (0, 0, 1, 1):
        return _warp(cv2.transpose(image), (b, 0, x, 0, c, y), size, fill)
    if (abs(a), b, c, abs(d)) == (1, 0, 0, 1) and x % 1 == y % 1 == 0:
        height, width = image.shape[:2]
        left, top = int(min(x, x + a * width)), int(min(y, y + d * height))
        margins = top, size[1] - top - height, left, size[0] - left - width
        if min(margins) >= 0:
            image = image if a == d == 1 else cv2.flip(image, _FLIP_CODES[a, d])
            return cv2.copyMakeBorder(image, *margins, cv2.BORDER_CONSTANT, value=fill) if any(margins) else image
    # A warp reads across rows, which the processor cannot prefetch. One straight pass first saves it about a fifth.
    cv2.countNonZero(image.reshape(len(image), -1))
    centred = np.reshape(from_pixel_centres(matrix), (2, 3))
    return cv2.warpAffine(image, centred, size, flags=cv2.INTER_LINEAR, borderValue=fill)


def _filter(planes: list[np.ndarray], kernel: np.ndarray) -> list[np.ndarray]:
    across, down = kernel.sum(0), kernel.sum(1)
    if np.abs(np.outer(down, across) - kernel).max() < 1e-6:
        return [cv2.sepFilter2D(plane, -1, across, down) for plane in planes]
    return [cv2.filter2D(plane, -1, kernel) for plane in planes]


def _halved_kernel(kernel: np.ndarray) -> np.ndarray:
    """Return the same blur for a plane of half the resolution: each tap is shared between its nearest taps there."""
    radius = len(kernel) // 2
    half = (radius + 1) // 2
    weights = np.maximum(0, 1 - np.abs(np.arange(-half, half + 1)[:, None] - np.arange(-radius, radius + 1) / 2))
    return (weights @ kernel @ weights.T).astype(np.float32)

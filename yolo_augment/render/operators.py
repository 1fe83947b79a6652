"""The primitives in OpenCV, for a single plane and for RGB alike."""

import cv2
import numpy as np

from yolo_augment.common.geometry import Matrix, Size, from_pixel_centres
from yolo_augment.plan import Colour, Plan

CLAHE_CLIP_LIMIT, CLAHE_TILES = 4.0, 8  # DALI fixes these for a graph, so a plan draws only how much of it shows
_FLIP_CODES: dict[tuple[float, float], int] = {(-1, 1): 1, (1, -1): 0, (-1, -1): -1}


def toned(luma: np.ndarray, plan: Plan) -> np.ndarray:
    if plan.equalised:
        equalised = cv2.createCLAHE(CLAHE_CLIP_LIMIT, (CLAHE_TILES,) * 2).apply(luma)
        luma = cv2.addWeighted(luma, 1 - plan.equalised, equalised, plan.equalised, 0)
    if plan.gamma != 1:
        luma = cv2.LUT(luma, np.rint(255 * np.linspace(0, 1, 256) ** plan.gamma).astype(np.uint8))
    return luma


def shaded(planes: list[np.ndarray], gain: np.ndarray, offset: np.ndarray) -> list[np.ndarray]:
    def stretched(field: np.ndarray) -> np.ndarray:
        field = cv2.resize(field, planes[0].shape[1::-1])
        return field if planes[0].ndim == 2 else cv2.cvtColor(field, cv2.COLOR_GRAY2RGB)

    gain, offset = stretched(cv2.convertScaleAbs(gain, alpha=255)), cv2.convertScaleAbs(offset)
    planes = [cv2.multiply(plane, gain, scale=1 / 255) for plane in planes]
    if cv2.hasNonZero(offset):
        offset = stretched(offset)
        planes = [cv2.add(plane, offset, dst=plane) for plane in planes]
    return planes


def warped(image: np.ndarray, matrix: Matrix, size: Size, fill: int | Colour) -> np.ndarray:
    """`matrix` has six values by rows, or nine with perspective."""
    a, b, x, c, d, y, *horizon = matrix
    if horizon:
        return cv2.warpPerspective(image, from_pixel_centres(np.reshape(matrix, (3, 3))), size, borderValue=fill)
    # Flips, quarter turns and padding only reorder pixels, which is exact and many times faster.
    if (a, d, abs(b), abs(c)) == (0, 0, 1, 1):
        return warped(cv2.transpose(image), (b, 0, x, 0, c, y), size, fill)
    if (abs(a), b, c, abs(d)) == (1, 0, 0, 1) and x % 1 == y % 1 == 0:
        height, width = image.shape[:2]
        left, top = int(min(x, x + a * width)), int(min(y, y + d * height))
        margins = top, size[1] - top - height, left, size[0] - left - width
        if min(margins) >= 0:
            image = image if a == d == 1 else cv2.flip(image, _FLIP_CODES[a, d])
            return cv2.copyMakeBorder(image, *margins, cv2.BORDER_CONSTANT, value=fill) if any(margins) else image
    # A warp reads across rows, which the processor cannot prefetch. One straight pass first saves it about a fifth.
    if size[0] * size[1] * 4 > image.shape[0] * image.shape[1]:
        cv2.countNonZero(image.reshape(len(image), -1))
    centred = from_pixel_centres(np.reshape(matrix, (2, 3)))
    return cv2.warpAffine(image, centred, size, flags=cv2.INTER_LINEAR, borderValue=fill)


def lay_over(place: np.ndarray, pixels: np.ndarray | int | Colour, opacity: np.ndarray | None) -> None:
    """Change a part of an image in place."""
    if opacity is None:
        place[:] = pixels
    else:
        weights = opacity * np.float32(1 / 255)
        place[:] = cv2.blendLinear(np.asarray(pixels), place, weights, 1 - weights)


def filtered(planes: list[np.ndarray], kernel: np.ndarray) -> list[np.ndarray]:
    across, down = kernel.sum(0), kernel.sum(1)
    if np.abs(np.outer(down, across) - kernel).max() < 1e-6:
        return [cv2.sepFilter2D(plane, -1, across, down) for plane in planes]
    return [cv2.filter2D(plane, -1, kernel) for plane in planes]

"""What a plan adds to each pixel's brightness: noise, rain and snow. Both renderers take it from here."""

import cv2
import numpy as np

from yolo_augment.common.geometry import Size, fit
from yolo_augment.plan import Noise, Plan, Strokes

NOISE_TILE = (251, 257)  # primes, so that the repeat never lines up with JPEG blocks or a network's strides
CANVAS_SIDE = 960  # strokes are out of focus, so a larger copy stretches them


def grain(plan: Plan) -> np.ndarray:
    """Return whole levels, in the narrowest type that holds them."""
    if not plan.strokes:
        return _noise(plan.noise or Noise(0, 0), plan.size)
    strokes = _drawn(plan.strokes, plan.size)
    return cv2.add(strokes, _noise(plan.noise, plan.size), dtype=cv2.CV_16S) if plan.noise else strokes


def _noise(noise: Noise, size: Size) -> np.ndarray:
    values = np.random.default_rng(noise.seed).standard_normal(NOISE_TILE, np.float32) * noise.sigma
    width, height = size
    tile = np.rint(values).clip(-127, 127).astype(np.int8)[:height, :width]
    return cv2.copyMakeBorder(tile, 0, height - tile.shape[0], 0, width - tile.shape[1], cv2.BORDER_WRAP)


def _drawn(layers: tuple[Strokes, ...], size: Size) -> np.ndarray:
    small = fit(size, CANVAS_SIDE)
    canvas = np.zeros(small[::-1], np.uint8)
    for ends, width, level in layers:
        pixels = width * max(small)
        lines = (ends * small).astype(np.int32)
        # A stroke thinner than a pixel is fainter instead.
        cv2.polylines(canvas, lines, False, level * min(pixels, 1), max(1, round(pixels)))
    return cv2.resize(cv2.GaussianBlur(canvas, (3, 3), 0), size)

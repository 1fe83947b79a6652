"""White markers on black, whose pixels show where their labels must be."""

import cv2
import numpy as np
from helpers import encode, rows

FINE = 4  # markers are drawn, and found, at this many times the resolution


def draw(size, outlines):
    canvas = np.zeros((size[1] * FINE, size[0] * FINE), np.uint8)
    for outline in outlines:
        cv2.fillPoly(canvas, [np.rint((outline * canvas.shape[::-1] - 0.5) * 16).astype(np.int32)], 255, shift=4)
    return canvas


def marker_photo(size, outlines):
    return encode(cv2.resize(draw(size, outlines), size, interpolation=cv2.INTER_AREA), quality=98)


def squircle(x, y, width, height):
    rays = np.exp(1j * np.linspace(0, 2 * np.pi, 400)).view(float).reshape(-1, 2)
    return rays / np.linalg.norm(rays, 4, axis=1, keepdims=True) * [width / 2, height / 2] + [x, y]


def outputs(project, pattern="*_*.jpg"):
    """Each written image's bright pixels, its size, and its rows."""
    found = sorted(project.output.glob(f"images/{pattern}"))
    assert found
    for path in found:
        image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        bright = cv2.resize(image, None, fx=FINE, fy=FINE) > 127
        yield bright, np.array(image.shape[::-1]), rows(project.output / f"labels/{path.stem}.txt")


def box_error(bright, size, box):
    """How many pixels a box's sides are from the marker's, and whether it is at the frame's edge."""
    left, top, width, height = np.array(cv2.boundingRect(bright.astype(np.uint8))) / FINE
    centre, half = np.array(box[:2]) * size, np.array(box[2:]) * size / 2
    error = np.abs([*(centre - half - (left, top)), *(centre + half - (left + width, top + height))]).max()
    return error, min(*(centre - half), *(size - centre - half)) < 2

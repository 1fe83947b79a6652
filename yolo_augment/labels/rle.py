"""COCO's run-length code: the lengths of the runs of 0 and of 1, down each column in turn."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np


def decode(rle: Mapping[str, Any]) -> np.ndarray:
    """Return the mask as 0 and 1."""
    lengths, (height, width) = runs(rle), rle["size"]
    values = (np.arange(len(lengths)) % 2).astype(np.uint8)
    return np.ascontiguousarray(values.repeat(lengths).reshape(width, height).T)


def encode(mask: np.ndarray) -> dict[str, Any]:
    pixels = cv2.transpose(mask).ravel()
    starts = np.flatnonzero(pixels[1:] != pixels[:-1]) + 1
    lengths = np.diff(starts, prepend=0, append=len(pixels)).tolist()
    return {"size": list(mask.shape), "counts": [0, *lengths] if pixels[0] else lengths}


def area(rle: Mapping[str, Any]) -> int:
    return int(runs(rle)[1::2].sum())


def runs(rle: Mapping[str, Any]) -> np.ndarray:
    """Raises ValueError unless they fill the stated size."""
    counts, (height, width) = rle["counts"], rle["size"]
    lengths = np.array(_unpacked(counts) if isinstance(counts, str) else counts, np.int64)
    if lengths.ndim != 1 or (lengths < 0).any() or lengths.sum() != height * width:
        raise ValueError("the runs do not fill the mask")
    return lengths


def outlines(mask: np.ndarray) -> list[np.ndarray]:
    """Return the rings along the pixels' edges, normalised. A hole's runs the other way round."""
    left, top, width, height = cv2.boundingRect(mask)
    if not width:
        return []
    # OpenCV traces the pixels' centres. At twice the size, those round to the edges.
    doubled = mask[top : top + height, left : left + width].repeat(2, 0).repeat(2, 1)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = [cv2.approxPolyDP((contour + 1) // 2, 0.01, True)[:, 0] for contour in contours]
    return [(ring + np.array([left, top])) / mask.shape[::-1] for ring in rings if len(ring) > 2]


def _unpacked(text: str) -> list[int]:
    """Each character holds five bits and whether more follow. From the fourth on, a run is relative to two before."""
    lengths: list[int] = []
    value = shift = 0
    for char in text:
        code = ord(char) - 48
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            value -= (1 << shift) if code & 16 else 0
            lengths.append(value + (lengths[-2] if len(lengths) > 2 else 0))
            value = shift = 0
    return lengths

"""Masks: a value for each pixel. They move with the labels' matrix, and no other effect touches them."""

import io
import zlib
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image

from yolo_augment.common.errors import Rejected
from yolo_augment.common.geometry import Size, from_pixel_centres

_OPENCV_TYPES = (np.uint8, np.uint16, np.int16, np.float32, np.float64)
_BIT_DEPTH, _COLOUR_TYPE = 24, 25  # where a PNG has them


class MaskKind(StrEnum):
    CLASSES = "classes"
    SOFT = "soft"
    IGNORE = "ignore"


@dataclass(frozen=True)
class MaskOptions:
    masks: str
    mask_fill: int

    @property
    def is_soft(self) -> bool:
        return self.masks == MaskKind.SOFT


class Mask(NamedTuple):
    data: bytes  # its file
    values: np.ndarray
    palette: list[int] | None = None
    transparency: Any = None

    def moved(self, matrix: np.ndarray, size: Size, options: MaskOptions) -> np.ndarray:
        moved = move_mask(self.values, matrix, size, options.mask_fill, options.is_soft and self.palette is None)
        if has_idle_alpha(self.values):
            moved[..., -1] = 255
        return moved

    def blank(self, size: Size, options: MaskOptions) -> np.ndarray:
        """Return values that are all fill."""
        return self.moved(np.array([[1.0, 0, 2], [0, 1, 2]]), size, options)

    def is_blank(self, options: MaskOptions) -> bool:
        values = self.values[..., :-1] if has_idle_alpha(self.values) else self.values
        return bool(np.isin(values, (0, options.mask_fill)).all())

    @property
    def form(self) -> object:
        """Masks with the same one can be put together."""
        return self.values.dtype, self.values.shape[2:]

    def to_png(self, values: np.ndarray, is_soft: bool) -> bytes:
        """Return other values in this mask's form."""
        is_plain_grey = values.dtype == np.uint8 and values.ndim == 2 and not self.palette and self.transparency is None
        if is_plain_grey and not is_soft:
            return _as_grey(_png(values, palette=[0]))
        return _png(values, self.palette, self.transparency)


def has_idle_alpha(values: np.ndarray) -> bool:
    """Return whether a PNG's values have an alpha channel that is opaque all over, as paint programs save it."""
    return values.ndim == 3 and values.shape[2] in (2, 4) and bool(values[..., -1].min() == 255)


def _png(values: np.ndarray, palette: list[int] | None, transparency: Any = None) -> bytes:
    image, file = Image.fromarray(values), io.BytesIO()
    if palette:
        image.putpalette(palette + [0] * (768 - len(palette)))  # the fill may lie beyond a short one
    extra = {} if transparency is None else {"transparency": transparency}
    image.save(file, "PNG", compress_level=1, compress_type=zlib.Z_RLE, **extra)
    return file.getvalue()


def _as_grey(png: bytes) -> bytes:
    """Turn a palette PNG's indices into grey levels.

    Pillow tries every filter on each grey row, which takes ten times as long and gains nothing on flat regions.
    """
    header = png[12:_COLOUR_TYPE] + b"\0" + png[_COLOUR_TYPE + 1 : 29]
    return png[:12] + header + zlib.crc32(header).to_bytes(4, "big") + png[png.index(b"IDAT", 33) - 4 :]


def read_mask(data: bytes, size: Size, fill: int) -> Mask:
    """Decode the mask of an image of this size. Raises Rejected with the cause."""
    try:
        image = Image.open(io.BytesIO(data), formats=["PNG"])
        values = np.asarray(image) if image.size == size else None
    except MemoryError:
        raise
    except Exception:  # Pillow raises many kinds
        raise Rejected("the mask is not a PNG, or is cut short or damaged") from None
    if values is None:
        turned = ", once upright" if image.size == size[::-1] else ""
        raise Rejected(f"the mask is {image.width}x{image.height}, but its image is {size[0]}x{size[1]}{turned}")
    if data[_BIT_DEPTH] == 16 and data[_COLOUR_TYPE] != 0:
        raise Rejected("a 16-bit mask must be grey, with no alpha")
    if fill > (1 if values.dtype == bool else np.iinfo(values.dtype).max):
        raise Rejected(f"a mask of {data[_BIT_DEPTH]}-bit values cannot hold MASK_FILL {fill}")
    return Mask(data, values, image.getpalette() if image.mode == "P" else None, image.info.get("transparency"))


def move_mask(mask: np.ndarray, matrix: np.ndarray, size: Size, fill: int = 0, is_soft: bool = False) -> np.ndarray:
    """Move a mask by a matrix for normalised coordinates, into a frame of this size."""
    if mask.dtype == bool:
        return move_mask(mask.astype(np.uint8), matrix, size, fill).astype(bool)
    if mask.ndim == 3 and mask.shape[2] not in (3, 4):
        channels = [move_mask(mask[..., index], matrix, size, fill, is_soft) for index in range(mask.shape[2])]
        return np.stack(channels, 2) if channels else np.empty((*size[::-1], 0), mask.dtype)
    if mask.dtype not in _OPENCV_TYPES:  # float64 holds whole numbers up to 2 ** 53
        moved = move_mask(mask.astype(float), matrix, size, fill, is_soft)
        return (moved if mask.dtype.kind == "f" else np.rint(moved)).astype(mask.dtype)
    height, width = mask.shape[:2]
    in_pixels = matrix * np.array([*size, 1])[: len(matrix), None]
    scale = np.linalg.norm(in_pixels[:2, :2] / (width, height), axis=0).max()
    if is_soft and scale < 0.7:  # interpolation alone would skip pixels
        width, height = max(1, round(width * scale)), max(1, round(height * scale))
        mask = cv2.resize(mask, (width, height), interpolation=cv2.INTER_AREA)
    centred = from_pixel_centres(in_pixels / (width, height, 1))
    flags = cv2.INTER_LINEAR if is_soft else cv2.INTER_NEAREST
    warp = cv2.warpAffine if len(matrix) == 2 else cv2.warpPerspective
    return warp(mask, centred, size, flags=flags, borderValue=(fill,) * 4)

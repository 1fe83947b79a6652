"""A small grey version of a picture, by which its look-alikes are found."""

import cv2
import numpy as np
import simplejpeg
from PIL import Image

from yolo_augment.images import bars, palette
from yolo_augment.images.decode import SourceImage

THUMBNAIL_SIDE = 32
LEAST_DECODED_SIDE = 64


def thumbnails(image: SourceImage) -> list[bytes]:
    """Return the upright picture as a small grey square, and what lies inside its letterbox if it seems to have one.

    Raises Rejected if it is damaged.
    """
    grey, extent = _decode_small(image) if image.rgb is None else _decode_whole(image)
    views = [(grey, extent)]
    if bars.may_have_bars(grey):
        whole = grey if image.rgb is not None else _decode_whole(image)[0]
        views += [(inner, (inner.shape[1], inner.shape[0])) for inner in _inner_views(whole)]
    return [image.set_upright(_squeeze(*view)).tobytes() for view in views]


def form_of(image: SourceImage) -> int:
    """Return a number that images share if they have one size and all their colours, or as few colours."""
    width, height = image.size
    colours = None if image.rgb is None else palette.count_colours(image.rgb)
    return colours or width % 2**16 + (height % 2**16 << 16)


def _inner_views(grey: np.ndarray) -> list[np.ndarray]:
    """Bars may merge with a border or a sky of their own colour, so one view leaves out all of that colour."""
    inner = grey[bars.inside_bars(grey)]
    if inner.shape == grey.shape:
        return []
    content = grey[bars.content(grey)]
    return [inner, content] if content.shape != inner.shape and 2 * content.size > inner.size else [inner]


def _squeeze(grey: np.ndarray, extent: tuple[float, float]) -> np.ndarray:
    return np.asarray(
        Image.fromarray(grey).resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BILINEAR, (0, 0, *extent), 4)
    )


def _decode_whole(image: SourceImage) -> tuple[np.ndarray, tuple[float, float]]:
    return cv2.cvtColor(image.pixels(), cv2.COLOR_RGB2GRAY), image.stored_size


def _decode_small(image: SourceImage) -> tuple[np.ndarray, tuple[float, float]]:
    """Decode a JPEG at up to an eighth of its size. Also return the picture's extent, which ends before padding."""
    try:
        least = LEAST_DECODED_SIDE
        grey = simplejpeg.decode_jpeg(image.encoded, "GRAY", min_height=least, min_width=least, strict=True)[..., 0]
    except ValueError:
        return _decode_whole(image)
    width, height = image.stored_size
    eighths = round(8 * max(grey.shape) / max(width, height))
    return grey, (min(width * eighths / 8, grey.shape[1]), min(height * eighths / 8, grey.shape[0]))

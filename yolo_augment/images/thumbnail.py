"""A small grey version of a picture, by which its look-alikes are found."""

import cv2
import numpy as np
import simplejpeg
from PIL import Image

from yolo_augment.images import bars
from yolo_augment.images.decode import SourceImage

THUMBNAIL_SIDE = 32
MOST_THUMBNAILS = 3  # the whole, the inside of a letterbox, and the inside of the photo's own border
LEAST_DECODED_SIDE = 64


def thumbnails(image: SourceImage) -> list[bytes]:
    """Return the upright picture as a small grey square, and what lies inside its letterbox if it seems to have one.

    Raises Rejected if it is damaged.
    """
    grey, extent = _decode_small(image) if image.rgb is None else _decode_whole(image)
    views = [(grey, extent)]
    if bars.may_have_bars(grey):
        whole = grey if image.rgb is not None else _decode_whole(image)[0]
        for _ in range(MOST_THUMBNAILS - 1):
            inner = whole[bars.inside_bars(whole)]
            if inner.shape == whole.shape:
                break
            views.append((inner, (inner.shape[1], inner.shape[0])))
            whole = inner
    return [image.set_upright(_squeeze(*view)).tobytes() for view in views]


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

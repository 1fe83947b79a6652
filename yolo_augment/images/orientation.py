"""A JPEG's EXIF orientation, exactly as cv2.imread applies it. Readers disagree on odd blocks, so OpenCV is asked."""

import functools

import cv2
import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

# For each orientation, the 2x2 matrix that sets the stored picture upright.
UPRIGHT = {
    2: (-1, 0, 0, 1),
    3: (-1, 0, 0, -1),
    4: (1, 0, 0, -1),
    5: (0, 1, 1, 0),
    6: (0, -1, 1, 0),
    7: (0, -1, -1, 0),
    8: (0, 1, -1, 0),
}
# By whether the probe is turned on its side, and by the corner that its top left block ends in.
_ORIENTATIONS = {False: {0: 1, 1: 2, 3: 3, 2: 4}, True: {0: 5, 1: 6, 3: 7, 2: 8}}


def orientation_of(header: JpegImageFile) -> int:
    """Put the file's metadata on a tiny picture with one bright corner, and see where OpenCV moves that."""
    blocks = [data for marker, data in header.applist if marker == "APP1"]
    if not blocks:
        return 1
    probe = _probe()
    segments = b"".join(b"\xff\xe1" + (len(data) + 2).to_bytes(2, "big") + data for data in blocks)
    shown = cv2.imdecode(np.frombuffer(probe[:2] + segments + probe[2:], np.uint8), cv2.IMREAD_GRAYSCALE)
    if shown is None:
        return 1
    height, width = shown.shape
    corners = shown[:: height - 1, :: width - 1]
    return _ORIENTATIONS[height > width][int(corners.argmax())]


@functools.cache
def _probe() -> bytes:
    picture = np.zeros((16, 24), np.uint8)
    picture[:8, :8] = 255
    return bytes(cv2.imencode(".jpg", picture)[1])

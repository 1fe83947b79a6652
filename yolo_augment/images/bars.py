"""Find the picture inside a letterbox."""

import cv2
import numpy as np

MOST_BAR_DEVIATION = 3.0  # mean levels along a line; JPEG leaves some ringing in a bar's last lines
EDGE_STEP = 8  # levels
EDGE_SHARE = 0.3  # of a line. An object on a plain ground begins at a point, and a letterboxed picture all at once
LEAST_CONTRAST = 4.0
CONTENT_STEP = 40  # levels from the bars


def may_have_bars(grey: np.ndarray) -> bool:
    """A quick look, which also holds for a much smaller version of the picture."""
    return bool(_plain_sides(grey))


def _plain_sides(grey: np.ndarray) -> list[np.ndarray]:
    return [line for line in (grey[0], grey[-1], grey[:, 0], grey[:, -1]) if np.ptp(line) <= EDGE_STEP]


def content(grey: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns that stand out from the bars: the same ones, however many bars were added."""
    level = float(np.median(np.concatenate(_plain_sides(grey))))
    left, top, width, height = cv2.boundingRect(cv2.compare(cv2.absdiff(grey, level), CONTENT_STEP, cv2.CMP_GT))
    return slice(top, top + height), slice(left, left + width)


def inside_bars(grey: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns that are left without the plain bars along the sides."""
    height, width = grey.shape
    inside = _between_bars(grey), _between_bars(grey.T)
    is_picture = min(grey[inside].shape) >= 8 and grey[inside][::4, ::4].std() >= LEAST_CONTRAST
    return inside if is_picture else (slice(0, height), slice(0, width))


def places_for(grey: np.ndarray, aspect: float) -> list[tuple[slice, slice]]:
    """Return where a picture of this width to height can lie, centred or in the corner, with plain bars beside it."""
    if grey.shape[1] > aspect * grey.shape[0]:
        return [(rows, columns) for columns, rows in places_for(grey.T, 1 / aspect)]
    height = max(1, round(grey.shape[1] / aspect))
    spare = len(grey) - height
    tops = dict.fromkeys((spare // 2, (spare + 1) // 2, 0)) if spare else ()
    fitting = [top for top in tops if _is_plain(grey[:top]) and _is_plain(grey[top + height :][::-1])]
    return [(slice(top, top + height), slice(None)) for top in fitting]


def _is_plain(bar: np.ndarray) -> bool:
    """The bar's last lines, next to the picture, are left out: they ring."""
    bar = bar[:-4]
    return not bar.size or float(bar[:, ::4].std()) <= MOST_BAR_DEVIATION


def _between_bars(lines: np.ndarray) -> slice:
    """A dark sky shows no edge against a black bar, but the bar is as deep as the one opposite."""
    first, last = _bar_depth(lines), _bar_depth(lines[::-1])
    depth = min(first, last) or max(first, last)
    if abs(first - last) > 1 and _is_plain(np.vstack([lines[: depth - 1], lines[::-1][: depth - 1]])):
        first = last = depth
    return slice(first, len(lines) - last)


def _bar_depth(lines: np.ndarray) -> int:
    if np.ptp(lines[0]) > EDGE_STEP:
        return 0
    sample = lines[:, :: max(1, lines.shape[1] // 256)].astype(np.int16)
    deviations = np.abs(sample - int(np.median(sample[0])))
    means = deviations.mean(1)
    depth = int((means > MOST_BAR_DEVIATION).argmax())
    # The edge is the steepest step hereabouts, as ringing can set in a few lines before it.
    steps = np.diff(means[max(depth - 1, 0) : depth + 8])
    if depth < 2 or steps.max() < EDGE_STEP / 2:
        return 0
    depth += int((steps >= steps.max() / 2).argmax())
    return depth if (deviations[depth] > EDGE_STEP).mean() >= EDGE_SHARE else 0

"""Find the picture inside a letterbox."""

import numpy as np

MOST_BAR_DEVIATION = 3.0  # mean levels along a line; JPEG leaves some ringing in a bar's last lines
EDGE_STEP = 8  # levels
EDGE_SHARE = 0.3  # of a line. An object on a plain ground begins at a point, and a letterboxed picture all at once
LEAST_CONTRAST = 4.0


def may_have_bars(grey: np.ndarray) -> bool:
    """A quick look, which also holds for a much smaller version of the picture."""
    return any(np.ptp(line) <= EDGE_STEP for line in (grey[0], grey[-1], grey[:, 0], grey[:, -1]))


def inside_bars(grey: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns that are left without the plain bars along the sides."""
    top, bottom, left, right = (_bar_depth(lines) for lines in (grey, grey[::-1], grey.T, grey.T[::-1]))
    height, width = grey.shape
    inside = slice(top, height - bottom), slice(left, width - right)
    is_picture = min(grey[inside].shape) >= 8 and grey[inside][::4, ::4].std() >= LEAST_CONTRAST
    return inside if is_picture else (slice(0, height), slice(0, width))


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

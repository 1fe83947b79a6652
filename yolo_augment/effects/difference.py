"""Tell whether two plans give copies that differ."""

import numpy as np

from yolo_augment.plan import Plan


def differs(one: Plan, other: Plan) -> bool:
    """Return whether some corner lies a pixel apart, or some brightness two levels."""
    if one.size != other.size or one.noise != other.noise or one.horizon != other.horizon:
        return True
    if one.strokes or other.strokes or one.patches or other.patches or one.retouches or other.retouches:
        return True  # these are never drawn twice, or cannot be compared
    width, height = one.source_size
    for mine, theirs, lever in zip(one.matrix, other.matrix, (width, height, 1, width, height, 1)):
        if abs(mine - theirs) * lever >= 1:
            return True
    return bool(np.max(np.abs(_mid_grey(one) - _mid_grey(other))) >= 2)


def _mid_grey(plan: Plan) -> np.ndarray | float:
    level = 255 * (128 / 255) ** plan.gamma if plan.tones else 128
    level = level * plan.luma_gain + plan.luma_offset
    if plan.field is None:
        return level
    gain, offset = plan.field
    return level * gain + offset


def differs_subtly(one: Plan, other: Plan) -> bool:
    """Return whether contrast, colour or blur differ enough to survive JPEG on an ordinary photo."""
    if abs(one.luma_gain - other.luma_gain) >= 0.02 or abs(one.chroma - other.chroma) >= 0.02:
        return True
    if abs(one.equalised - other.equalised) >= 0.02 or one.jpeg_quality != other.jpeg_quality:
        return True
    kernels = [np.ones((1, 1)) if plan.kernel is None else plan.kernel for plan in (one, other)]
    small, large = sorted(kernels, key=len)
    return bool(np.abs(np.pad(small, (len(large) - len(small)) // 2) - large).sum() >= 0.05)

"""Try a user's function on a probe, as one that moves pixels would leave their labels behind."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from yolo_augment.common.errors import CannotRun
from yolo_augment.plan import Retouch

PROBE_SIDE, PROBE_CELLS = 128, 24
MOST_SHIFT = 2  # pixels; a blur need not be centred
LEAST_MATCH = 0.8  # correlation


def refuse_moving(name: str, trials: Iterable[Sequence[Retouch]]) -> None:
    cells = np.random.default_rng(0).integers(30, 220, (PROBE_CELLS, PROBE_CELLS, 3), np.uint8)
    probe = cv2.resize(cells, (PROBE_SIDE,) * 2, interpolation=cv2.INTER_CUBIC)
    for functions in trials:
        result = probe
        for function in functions:
            result = function(result)
        if _has_moved(probe, result):
            raise CannotRun(
                f"the effect {name} moves pixels in plan.retouch, where labels cannot follow; "
                "use plan.transform or a built-in effect for geometry"
            )


def _has_moved(probe: np.ndarray, result: np.ndarray) -> bool:
    """Return whether most of the picture's distinct pieces are found again somewhere else."""
    before, after = (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in (probe, result))
    side, moved, stayed = PROBE_SIDE // 4, 0, 0
    for top in range(0, PROBE_SIDE, side):
        for left in range(0, PROBE_SIDE, side):
            piece = after[top : top + side, left : left + side]
            if piece.std() < 2:
                continue
            score, place, turned = max(_best_match(before, piece, way) for way in range(8))
            if score >= LEAST_MATCH:
                is_there = not turned and max(abs(place[0] - left), abs(place[1] - top)) <= MOST_SHIFT
                moved, stayed = moved + (not is_there), stayed + is_there
    return moved > stayed


def _best_match(image: np.ndarray, piece: np.ndarray, way: int) -> tuple[float, tuple[int, int], int]:
    """`way` counts the quarter turns, and from 4 on mirrors too."""
    turned = np.ascontiguousarray(np.rot90(piece.T if way >= 4 else piece, way))
    _, score, _, place = cv2.minMaxLoc(cv2.matchTemplate(image, turned, cv2.TM_CCOEFF_NORMED))
    return score, place, way

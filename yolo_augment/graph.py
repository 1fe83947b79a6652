"""Feed plans to the DALI graph that augment.py defines, and collect its images."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from yolo_augment.images import Photo
from yolo_augment.plan import Plan

Definition = Callable[..., Any]  # augment.augmentation_graph
MAX_BATCH = 64

_TO_YCC = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
_TO_RGB = np.linalg.inv(_TO_YCC)
# A plan's colour transform in RGB is a weighted sum of these: luma gain, chroma's real and imaginary part, luma offset.
_COLOUR_BASIS = np.zeros((4, 3, 4), np.float32)
_QUARTER_TURN = [[0, 0, 0], [0, 0, -1], [0, 1, 0]]
_COLOUR_BASIS[:3, :, :3] = _TO_RGB @ np.array([np.diag([1, 0, 0]), np.diag([0, 1, 1]), _QUARTER_TURN]) @ _TO_YCC
_COLOUR_BASIS[3, :, 3] = 1
_UNUSED_BRANCH = Plan((0, 0), (1, 1))  # every branch needs a sample, so an idle one renders a single pixel
_NO_FIELD, _NO_KERNEL, _NO_NOISE = (
    np.zeros((2, 1, 1, 1), np.float32),
    np.ones((1, 1), np.float32),
    np.zeros((1, 1, 1), np.int8),
)
_building = threading.Lock()


class Row(NamedTuple):
    """One sample: a photo, and plans for some or all of the branches."""

    photo: Photo
    plans: Sequence[Plan]


class Graph:
    """One pipeline. It is built on first use, and again after a failure, which leaves it unusable."""

    def __init__(self, define: Definition, branches: int, gpu: bool, download: bool, threads: int) -> None:
        self.branches = branches
        self._define = lambda: define(
            branches,
            gpu,
            download,
            batch_size=MAX_BATCH,
            num_threads=threads,
            device_id=0 if gpu else None,
            prefetch_queue_depth=1,
        )
        self._pipeline: Any = None

    def render(self, rows: Sequence[Row]) -> list[Any]:
        """An RGB tensor for each plan, row after row."""
        pipeline, self._pipeline = self._pipeline, None
        if pipeline is None:
            with _building:
                pipeline = self._define()
                pipeline.build()
        outputs = pipeline.run(**feed(rows, self.branches))
        self._pipeline = pipeline
        return [outputs[branch][index] for index, row in enumerate(rows) for branch in range(len(row.plans))]

    def release(self) -> None:
        self._pipeline = None


def feed(rows: Sequence[Row], branches: int) -> dict[str, Any]:
    """The batch for each external source, by name. DALI takes sizes as height, width."""
    photos = [(row.photo.upright, row.plans[0].source_size) for row in rows]
    plans = [plan for row in rows for plan in (*row.plans, *[_UNUSED_BRANCH] * (branches - len(row.plans)))]
    needs = [(p.recolours, p.field is not None, p.moves, p.kernel is not None, bool(p.noise)) for p in plans]
    colours = np.array([(p.luma_gain, p.chroma.real, p.chroma.imag, p.luma_offset) for p in plans], np.float32)
    batch: dict[str, Any] = {
        "encoded": [np.frombuffer(row.photo.encoded, np.uint8) for row in rows],
        "prepare": np.array([(upright.moves, upright.size != size) for upright, size in photos]),
        "upright_matrix": np.array([upright.matrix for upright, _ in photos], np.float32).reshape(-1, 2, 3),
        "upright_size": np.array([upright.size[::-1] for upright, _ in photos], np.float32),
        "photo_size": np.array([size[::-1] for _, size in photos], np.float32),
        "needs": np.array(needs).reshape(-1, branches, 5),
        "colour": (colours[:, :, None, None] * _COLOUR_BASIS).sum(1).reshape(-1, branches, 3, 4),
        "matrix": np.array([p.matrix for p in plans], np.float32).reshape(-1, branches, 2, 3),
        "size": np.array([p.size[::-1] for p in plans], np.float32).reshape(-1, branches, 2),
    }
    for branch in range(branches):
        column = plans[branch::branches]
        batch[f"field{branch}"] = [_NO_FIELD if p.field is None else p.field[..., None] for p in column]
        batch[f"kernel{branch}"] = [_NO_KERNEL if p.kernel is None else p.kernel for p in column]
        batch[f"noise{branch}"] = [p.noise_plane()[..., None] if p.noise else _NO_NOISE for p in column]
    return batch


def photo_bytes(photo: Photo) -> int:
    """Memory for the decoded photo, the decoder's coefficients, and the upright version."""
    return photo.size[0] * photo.size[1] * (9 + 3 * photo.upright.moves)


def copy_bytes(plan: Plan) -> int:
    """Memory for one branch if no buffer were reused: 3 bytes a pixel for each step, more where it is float."""
    steps = 1 + plan.recolours + plan.moves + (plan.kernel is not None)
    return plan.size[0] * plan.size[1] * (3 * steps + 35 * (plan.field is not None) + 10 * bool(plan.noise))

"""Time each label kind and layout on the same photos.

python -m benchmarks.features
"""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.harness import TOOL, Command, generate, header, machine, race, row
from yolo_augment.settings.load import usable_cores

REPEATS = 3


def ring(box: np.ndarray, vertices: int, turn: float = 0.0) -> np.ndarray:
    """Points on the ellipse in a box."""
    angles = turn + np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    return box[:2] + np.stack([np.cos(angles), np.sin(angles)], 1) * box[2:] / 2


def relabelled(source: Path, folder: Path, values: Callable[[np.ndarray], np.ndarray]) -> Path:
    shutil.copytree(source, folder, copy_function=shutil.copyfile)
    for path in folder.glob("labels/*.txt"):
        rows = np.loadtxt(path, ndmin=2)
        path.write_text("".join(f"{r[0]:.0f} {' '.join(f'{v:.6f}' for v in values(r[1:]).ravel())}\n" for r in rows))
    return folder


def kinds_and_layouts(scratch: Path) -> None:
    count = 400 * usable_cores()
    boxes, output = generate(scratch / "boxes", count, (640, 480)), scratch / "out"
    polygons = relabelled(boxes, scratch / "polygons", lambda box: ring(box, 24))
    oriented = relabelled(boxes, scratch / "obb", lambda box: ring(box, 4, 0.6))
    pose = relabelled(boxes, scratch / "pose", lambda box: np.r_[box, np.c_[ring(box, 17), [2] * 17].ravel()])
    (pose / "data.yaml").write_text(f"train: images\nkpt_shape: [17, 3]\nflip_idx: {list(range(17))[::-1]}\n")
    for kind in ("images", "labels"):
        shutil.copytree(boxes / kind, scratch / "beside", dirs_exist_ok=True)
    (boxes / "folder.yaml").write_text("train: images\n")
    (boxes / "listed.yaml").write_text("train: train.txt\n")
    (boxes / "train.txt").write_text("".join(f"./images/{name}\n" for name in os.listdir(boxes / "images")))
    flags: dict[str, Command] = {
        "boxes, images/ with labels/": ["--source", boxes],
        "polygons of 24 vertices": ["--source", polygons, "--label-kind", "polygon"],
        "oriented boxes": ["--source", oriented, "--label-kind", "obb"],
        "17 keypoints": ["--source", pose],
        "side by side": ["--source", scratch / "beside"],
        "--images and --labels": ["--images", boxes / "images", "--labels", boxes / "labels"],
        "data.yaml with a folder": ["--source", boxes / "folder.yaml"],
        "data.yaml with a list": ["--source", boxes / "listed.yaml"],
        "--split 99/1": ["--source", boxes, "--split", "99/1", "--split-group", ".*"],
    }
    commands = {name: [*TOOL, *more, "--output", output, "--once", "--device", "cpu"] for name, more in flags.items()}
    timings = race(commands, output, REPEATS)
    header(f"{count} sources of 640x480, 15 objects each", "s", "against boxes")
    plain = next(iter(timings.values())).seconds
    for name, timing in timings.items():
        row(name, f"{timing.seconds:.2f}", f"{timing.seconds / plain - 1:+.0%}")


if __name__ == "__main__":
    print(f"{machine()}; median of {REPEATS}")
    with tempfile.TemporaryDirectory() as folder:
        kinds_and_layouts(Path(folder))

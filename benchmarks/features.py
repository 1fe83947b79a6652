"""Time each label kind and layout on the same photos, and each optional effect beside its Albumentations twin.

python -m benchmarks.features
"""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.harness import ROOT, TOOL, Command, generate, header, machine, race, row
from yolo_augment import samples
from yolo_augment.common.geometry import fit
from yolo_augment.effects.draw import draw_plans
from yolo_augment.images.decode import SourceImage
from yolo_augment.render import opencv
from yolo_augment.settings.load import load_settings, usable_cores
from yolo_augment.workers.processes import tune_process

REPEATS = 3
SIZE = (1920, 1080)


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


def milliseconds(work: Callable[[int], object], calls: int = 100) -> float:
    start = time.perf_counter()
    for index in range(calls):
        work(index)
    return (time.perf_counter() - start) / calls * 1000


def effects() -> None:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations as peer

    twins = {
        "vertical_flip": peer.VerticalFlip(p=1),
        "quarter_turn": peer.RandomRotate90(p=1),
        "shear": peer.Affine(shear=(-10, 10), p=1),
        "gaussian_blur": peer.GaussianBlur(sigma_limit=(0.5, 1.5), p=1),
        "grey": peer.ToGray(p=1),
        "noise": peer.GaussNoise(std_range=(2 / 255, 8 / 255), per_channel=False, p=1),
        "MAX_SIZE": peer.LongestMaxSize(640, area_for_downscale="image"),
    }
    tune_process()
    photo = SourceImage(SIZE, rgb := samples.scene(SIZE, 0)[0])
    planes, recipe = opencv.to_planes(photo, SIZE), load_settings([ROOT / "config.py"], 7, {}).recipe

    def compare(name: str) -> None:
        steps = [step._replace(p=1) for step in recipe if step.name == name]

        def ours(index: int) -> object:
            if name == "MAX_SIZE":
                return opencv.to_planes(photo, fit(SIZE, 640))
            return opencv.apply_plan(planes, draw_plans(steps, index, "", SIZE, None, 1)[0])

        # Albumentations returns views for flips and turns, which an encoder would have to copy.
        theirs = milliseconds(lambda _: np.ascontiguousarray(twins[name](image=rgb)["image"]))
        row(name, f"{(mine := milliseconds(ours)):.2f}", f"{theirs:.2f}", f"{theirs / mine:.1f}")

    header("one 1080p frame, one thread", "ms", "Albumentations ms", "ratio")
    for name in twins:
        compare(name)


if __name__ == "__main__":
    print(f"{machine()}; median of {REPEATS}")
    with tempfile.TemporaryDirectory() as folder:
        kinds_and_layouts(Path(folder))
    effects()

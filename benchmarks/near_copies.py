"""Time the search for near copies and twins, as the difference between whole runs that make no copies.

python -m benchmarks.near_copies [COUNT ...]
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import TOOL, Command, header, machine, measure, row
from yolo_augment import samples
from yolo_augment.common.geometry import Size

SMALL = (96, 64)
FULL_HD = (1920, 1080)
FULL_HD_SOURCES = 500
HELD_OUT_EVERY = 5
Camera = Callable[[np.random.Generator], np.ndarray]


def unrelated(size: Size) -> Camera:
    def shoot(rng: np.random.Generator) -> np.ndarray:
        return cv2.resize(rng.integers(0, 256, (16, 24, 3), np.uint8), size, interpolation=cv2.INTER_CUBIC)

    return shoot


def fixed_camera(size: Size) -> Camera:
    """The worst case: every frame is a near copy of every other, and differs by one small object."""
    background, side = samples.scene(size, 0)[0], max(6, size[0] // 80)

    def shoot(rng: np.random.Generator) -> np.ndarray:
        frame = background.copy()
        x, y = rng.integers(0, np.subtract(size, side))
        frame[y : y + side, x : x + side] = rng.integers(0, 256, (side, side, 3)) | 128
        return frame

    return shoot


def write_photo(source: Path, number: int, camera: Camera) -> None:
    stem = source / ("val" if number % HELD_OUT_EVERY == 0 else "train") / f"{number:07}"
    stem.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(f"{stem}.jpg", camera(np.random.default_rng(number)))
    Path(f"{stem}.txt").write_text("0 0.5 0.5 0.2 0.2\n")


def time_searches(title: str, camera: Camera, count: int, scratch: Path) -> None:
    source, output = scratch / "in", scratch / "out"
    for number in range(count):
        write_photo(source, number, camera)
    command: Command = [*TOOL, "--source", source, "--output", output, "--once", "-n", "0", "--device", "cpu"]

    stated = measure(command)
    shutil.rmtree(output)
    for split, neutral in (("train", "a"), ("val", "b")):
        (source / split).rename(source / neutral)
    plain = measure(command)
    shutil.rmtree(output)
    divided = measure([*command, "--split", "80/20"])
    idle = measure([*command, "--split", "80/20"])
    write_photo(scratch / "new", count + 1, camera)
    next((scratch / "new").iterdir()).rename(source / "c")
    one_more = measure([*command, "--split", "80/20"])

    extra = [stated.seconds - plain.seconds, divided.seconds - plain.seconds, one_more.seconds - idle.seconds]
    peak = max(stated.megabytes, divided.megabytes) - plain.megabytes
    row(title, f"{count:,}", f"{plain.seconds:.1f}", *(f"{seconds:+.1f}" for seconds in extra), f"{peak:+.0f}")


if __name__ == "__main__":
    print(machine())
    header("photos", "sources", "no split, s", "own split, s", "--split, s", "--split, one new photo, s", "peak MB")
    sizes = [(FULL_HD, FULL_HD_SOURCES)] + [(SMALL, int(count)) for count in sys.argv[1:] or ("38000", "380000")]
    for size, count in sizes:
        for name, make_camera in (("unrelated", unrelated), ("a fixed camera", fixed_camera)):
            with tempfile.TemporaryDirectory() as folder:
                time_searches(f"{name}, {size[0]}x{size[1]}", make_camera(size), count, Path(folder))

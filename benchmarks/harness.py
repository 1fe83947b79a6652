"""Generate datasets, and time whole processes on them."""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from yolo_augment import samples
from yolo_augment.common.geometry import Size
from yolo_augment.settings.load import usable_cores

ROOT = Path(__file__).resolve().parent.parent
TOOL = [sys.executable, str(ROOT / "augment.py")]
SCENES = 16
Command = Sequence[str | Path]


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    finished: bool = True


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(": ")[1] for line in lines if line.startswith("model name")), "unknown CPU")
    return f"{model}, {usable_cores()} cores"


def generate(folder: Path, count: int, size: Size, objects: int = 15, suffix: str = ".jpg") -> Path:
    """A few scenes under many names. Each name gets other copies, so the work does not repeat."""
    samples.write_dataset(folder, min(count, SCENES), size, objects, suffix)
    for number in range(SCENES, count):
        for pattern in ("images/street-{:03}" + suffix, "labels/street-{:03}.txt"):
            shutil.copy(folder / pattern.format(number % SCENES), folder / pattern.format(number))
    return folder


def measure(command: Command, limit: float | None = None) -> Timing:
    """Wall time, and the peak of the proportional set size summed over the process and its children."""
    peak, ended = 0.0, threading.Event()
    environment = {**os.environ, "NO_ALBUMENTATIONS_UPDATE": "1"}
    os.sync()  # or this run would pay for writing back the last one
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)

    def watch() -> None:
        nonlocal peak
        while not ended.wait(0.25):
            peak = max(peak, megabytes(process.pid))
            if limit and time.perf_counter() - start > limit:
                process.kill()

    threading.Thread(target=watch, daemon=True).start()
    code = process.wait()
    seconds = time.perf_counter() - start
    ended.set()
    timed_out = bool(limit and seconds > limit)
    if code and not timed_out:
        raise SystemExit(f"exit code {code} from {' '.join(map(str, command))}")
    return Timing(seconds, peak, not timed_out)


def megabytes(pid: int) -> float:
    with contextlib.suppress(OSError, IndexError):  # it has just ended
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("\nPss:")[1].split()[0]) / 1000
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
        return own + sum(megabytes(int(child)) for child in children.split())
    return 0


def race(commands: Mapping[str, Command], output: Path, repeats: int, images: int | None = None) -> dict[str, Timing]:
    """The median of each command. They take turns, each into an empty folder, and must write this many images."""
    timings: dict[str, list[Timing]] = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            timings[name].append(measure(command))
            written = sum(len(files) for _, _, files in os.walk(output / "images"))
            if images is not None and written != images:
                raise SystemExit(f"{name} wrote {written} images, not {images}")
            shutil.rmtree(output, ignore_errors=True)
    return {
        name: Timing(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs))
        for name, runs in timings.items()
    }


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))

"""How memory, `check` and an idle poll grow with the number of sources.

python -m benchmarks.scale [COUNT ...]      (the counts are for the idle poll)
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.harness import TOOL, Command, generate, header, machine, measure, megabytes, row


def run_and_check(count: int, scratch: Path) -> None:
    source = generate(scratch / "in", count, (320, 240))
    run = measure([*TOOL, "--source", source, "--output", scratch / "out", "--once", "--device", "cpu"])
    check = measure([*TOOL, "check", "--source", source])
    page = measure([*TOOL, "check", "--source", source, "--out", scratch / "page.html"])
    row(f"{count:,}", f"{run.seconds:.1f}", f"{run.megabytes:.0f}", f"{check.seconds:.1f}", f"{page.seconds:.1f}")


def idle_poll(count: int, scratch: Path) -> None:
    source, output = generate(scratch / "in", count, (32, 24), objects=2), scratch / "out"
    (scratch / "quick.py").write_text("POLL_SECONDS = 0.001\nNUM_AUGMENTATIONS = 1\nDEVICE = 'cpu'\n")
    command: Command = [*TOOL, "--source", source, "--output", output, "--config", scratch / "quick.py"]
    new = watch(command, passes=1, first_file=output / "images")
    restart = watch(command, passes=5)
    first, *polls = (later - earlier for earlier, later in itertools.pairwise([0, *restart.ends]))
    start = time.perf_counter()
    for kind in ("images", "labels"):
        for entry in os.scandir(source / kind):
            entry.stat()
    listing = time.perf_counter() - start
    row(
        f"{count:,}",
        f"{new.first_file:.1f}",
        f"{new.megabytes:.0f}",
        f"{first:.1f}",
        f"{restart.megabytes:.0f}",
        f"{statistics.median(polls):.2f}",
        f"{listing:.2f}",
    )


@dataclass
class Watched:
    """Times are from the start."""

    ends: list[float] = field(default_factory=list)
    first_file: float = 0.0
    megabytes: float = 0.0


def watch(command: Command, passes: int, first_file: Path | None = None) -> Watched:
    watched, start = Watched(), time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    def sample() -> None:
        while process.poll() is None:
            watched.megabytes = max(watched.megabytes, megabytes(process.pid))
            if first_file and not watched.first_file and first_file.exists():
                watched.first_file = time.perf_counter() - start
            time.sleep(0.25)

    threading.Thread(target=sample, daemon=True).start()
    for line in process.stdout or ():
        if line.startswith("Done"):
            watched.ends.append(time.perf_counter() - start)
        if len(watched.ends) == passes:
            break
    process.terminate()
    process.communicate()
    return watched


if __name__ == "__main__":
    print(machine())
    header("sources of 320x240", "run s", "run peak MB", "check s", "check --out s")
    for count in (2_000, 20_000):
        with tempfile.TemporaryDirectory() as folder:
            run_and_check(count, Path(folder))
    header(
        "sources, N=1",
        "new: first file s",
        "peak MB",
        "restart: first poll s",
        "peak MB",
        "idle poll s",
        "listing with stat s",
    )
    for count in map(int, sys.argv[1:] or ("38000", "380000")):
        with tempfile.TemporaryDirectory() as folder:
            idle_poll(count, Path(folder))

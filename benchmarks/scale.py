"""How memory, `check` and an idle poll grow with the number of sources.

python -m benchmarks.scale [COUNT ...]      (the counts are for the idle poll)
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import TOOL, generate, header, machine, measure, megabytes, row


def run_and_check(count: int, scratch: Path) -> None:
    source = generate(scratch / "in", count, (320, 240))
    run = measure([*TOOL, "--source", source, "--output", scratch / "out", "--once", "--device", "cpu"])
    check = measure([*TOOL, "check", "--source", source])
    page = measure([*TOOL, "check", "--source", source, "--out", scratch / "page.html"])
    row(f"{count:,}", f"{run.seconds:.1f}", f"{run.megabytes:.0f}", f"{check.seconds:.1f}", f"{page.seconds:.1f}")


def idle_poll(count: int, scratch: Path) -> None:
    source = generate(scratch / "in", count, (32, 24), objects=2)
    (scratch / "quick.py").write_text("POLL_SECONDS = 0.001\nNUM_AUGMENTATIONS = 1\nDEVICE = 'cpu'\n")
    command: list[str | Path] = [
        *TOOL,
        "--source",
        source,
        "--output",
        scratch / "out",
        "--config",
        scratch / "quick.py",
    ]
    measure([*command, "--once"])
    ends = [time.perf_counter()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            ends += [time.perf_counter()] if line.startswith("Done") else []
            if len(ends) == 6:
                memory = megabytes(process.pid)
                process.kill()
                break
    first, *polls = (later - earlier for earlier, later in itertools.pairwise(ends))
    start = time.perf_counter()
    for kind in ("images", "labels"):
        for entry in os.scandir(source / kind):
            entry.stat()
    listing = time.perf_counter() - start
    row(f"{count:,}", f"{statistics.median(polls):.2f}", f"{listing:.2f}", f"{first:.1f}", f"{memory:.0f}")


if __name__ == "__main__":
    print(machine())
    header("sources of 320x240", "run s", "run peak MB", "check s", "check --out s")
    for count in (2_000, 20_000):
        with tempfile.TemporaryDirectory() as folder:
            run_and_check(count, Path(folder))
    header("sources, N=1", "idle poll s", "listing with stat s", "start to end of first poll s", "MB")
    for count in map(int, sys.argv[1:] or ("38000", "380000")):
        with tempfile.TemporaryDirectory() as folder:
            idle_poll(count, Path(folder))

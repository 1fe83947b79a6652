"""Show that mixing devices costs little at worst, and that the main loop can keep a large machine busy.

python -m benchmarks.devices [--sources N]
"""

import argparse
import contextlib
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from nvidia.dali import backend

from benchmarks.harness import ROOT, TOOL, Command, generate, header, machine, race, row
from yolo_augment.commands import console
from yolo_augment.common.cancel import CancelToken
from yolo_augment.job.runner import Runner
from yolo_augment.output.journal import Journal
from yolo_augment.output.state import FileState, OutputState
from yolo_augment.settings.load import load_settings, usable_cores
from yolo_augment.workers.base import BatchResult, Role
from yolo_augment.workers.dispatch import Dispatcher
from yolo_augment.workers.pool import ProcessPool
from yolo_augment.workers.processes import tune_process
from yolo_augment.workers.task import Context, Result, Task

COPIES = 7
STAND_INS = 34


class StandIn:
    """A worker that only sleeps, and takes the small batches that 1080p sources make."""

    name = "stand-in"
    slots = 1
    batch_sources = 4
    batch_bytes = 2_000_000

    def __init__(self) -> None:
        self.role = Role.CPU
        self.stage_threads: Mapping[str, int] = {}

    def run(self, tasks: list[Task], context: Context) -> BatchResult:
        time.sleep(0.001 * len(tasks))
        return BatchResult([self._result(task) for task in tasks])

    def _result(self, task: Task) -> Result:
        numbers = list(range(task.copies + 1))
        outputs = [OutputState(FileState(500_000, 2**63), FileState(600, 2**63), current=True) for _ in numbers]
        return Result(
            task.source.name, digest="0/0", outputs=outputs, classes={0: (15, 120)}, written=numbers, pixels=1
        )

    def interrupt(self, why: str) -> None:
        pass

    def end_pass(self, failed: bool) -> None:
        pass

    def close(self) -> None:
        pass


def main_loop(sources: int, scratch: Path) -> None:
    source = generate(scratch / "tiny", sources, (32, 24), objects=2)
    settings = load_settings([ROOT / "config.py"], COPIES, {"source": source, "output": scratch / "journal"})
    cancel = CancelToken()
    pool = ProcessPool(1, cancel)
    dispatcher = Dispatcher([StandIn() for _ in range(STAND_INS)], pool, cancel)
    tune_process()
    with contextlib.closing(pool), contextlib.closing(Journal(settings.output)) as journal:
        summary = Runner(settings, journal, dispatcher, cancel, console.progress).run()
        seconds = summary.seconds
    header(f"{STAND_INS} workers that only sleep", "s", "sources/s")
    row(f"a whole pass over {summary.sources:,} sources", f"{seconds:.1f}", f"{summary.sources / seconds:,.0f}")


def mixes(sources: int, repeats: int, scratch: Path) -> None:
    source, output = generate(scratch / "in", sources, (1920, 1080)), scratch / "out"
    devices = ["cpu", "auto", "gpu" if backend.GetCUDADeviceCount() else "dali-cpu,cpu"]
    tool: Command = [*TOOL, "--source", source, "--output", output, "--once"]
    commands = {name: [*tool, "--device", name] for name in devices}
    timings = race(commands, output, repeats, sources * (COPIES + 1))
    header(f"--device, on {sources:,} sources of 1080p", "s", "copies/s", "time against cpu")
    for name, timing in timings.items():
        cost = timing.seconds / timings["cpu"].seconds - 1
        row(name, f"{timing.seconds:.1f}", f"{sources * COPIES / timing.seconds:,.0f}", f"{cost:+.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=int, default=500 * usable_cores(), help="for the mixes of devices")
    parser.add_argument("--loop-sources", type=int, default=38_000, help="for the main loop")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    print(f"{machine()}; median of {args.repeats}")
    with tempfile.TemporaryDirectory() as folder:
        mixes(args.sources, args.repeats, Path(folder))
        main_loop(args.loop_sources, Path(folder))


if __name__ == "__main__":
    main()

"""Run the gpu tests and the GPU benchmark, each under a time limit, and write gpu-report.txt. Needs no network."""

import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from nvidia.dali import backend

from benchmarks.harness import ROOT, TOOL, Command, generate, machine
from yolo_augment.settings.load import usable_cores

REPORT = ROOT / "gpu-report.txt"
GPU_MEMORY = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--id=0"]


def run(command: Command, limit: float) -> tuple[bool, str]:
    """Whether it passed, and what it printed."""
    with subprocess.Popen(
        command, cwd=ROOT, text=True, start_new_session=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        try:
            output = process.communicate(timeout=limit)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            output = f"{process.communicate()[0]}\nStopped after {limit} s."
    return process.returncode == 0, output


def profile_and_memory(scratch: Path, sources: int, limit: float) -> tuple[bool, str]:
    """One polling run on the card and the cores: its profile, and the card's memory at its peak and asleep."""
    source, log = generate(scratch / "in", sources, (1920, 1080)), scratch / "log"
    used = [int(subprocess.check_output(GPU_MEMORY))]
    command: Command = [*TOOL, "--source", source, "--output", scratch / "out", "--device", "gpu,cpu", "--profile"]
    deadline = time.monotonic() + limit
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        while "Bottleneck" not in log.read_text() and process.poll() is None and time.monotonic() < deadline:
            used.append(int(subprocess.check_output(GPU_MEMORY)))
            time.sleep(0.1)
        asleep = int(subprocess.check_output(GPU_MEMORY))
        process.kill()
    memory = f"GPU memory above the start: {max(used) - used[0]} MiB at the peak, {asleep - used[0]} MiB asleep"
    return "Bottleneck" in log.read_text(), log.read_text() + memory


def sections() -> Iterator[tuple[str, bool, str]]:
    """The limits add up to under 10 minutes."""
    sources = min(4000, 125 * usable_cores())
    yield "Card", *run(["nvidia-smi", "--query-gpu=name,driver_version,memory.total", "--format=csv"], 10)
    # Most tests start CUDA afresh, which takes seconds, so they run side by side.
    pytest = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "--tb=short", f"-n={min(8, usable_cores())}"]
    yield "Tests", *run([*pytest, "--ignore=tests/pytorch", "--ignore=tests/cluster"], 200)
    if importlib.util.find_spec("torch"):
        yield "PyTorch", *run([*pytest, "-n=0", "tests/pytorch"], 60)
    else:
        yield "PyTorch", True, "DaliBatches was not checked, as torch is not installed."
    with tempfile.TemporaryDirectory() as scratch:
        yield "Profile and memory", *profile_and_memory(Path(scratch), sources, 50)
        compare = ["benchmarks.compare", "1080p", f"--sources={sources}", "--repeats=1", "--owner-limit=0"]
        yield "Benchmark", *run([sys.executable, "-m", *compare, f"--scratch={scratch}"], 260)


def main() -> int:
    if not (backend.GetCUDADeviceCount() and shutil.which("nvidia-smi")):
        print("No NVIDIA GPU was found, so there is nothing to check.", file=sys.stderr)
        return 2
    all_passed = True
    with REPORT.open("w") as report:
        print(machine(), file=report)
        for title, passed, output in sections():
            all_passed &= passed
            for file in (sys.stdout, report):
                print(f"\n## {title}{'' if passed else ' (FAILED)'}\n\n{output}", file=file, flush=True)
    print(f"Wrote {REPORT}")
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main())

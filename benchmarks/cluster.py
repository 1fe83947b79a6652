"""What Ray costs on the same cores, and how many sources a second its driver can keep up with.

unshare --net python -m benchmarks.cluster [--sources N]
"""

import argparse
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from benchmarks import loopback
from benchmarks.harness import TOOL, Command, generate, header, machine, race, row
from yolo_augment.settings.load import usable_cores

COPIES = 7


def overhead(sources: int, repeats: int, scratch: Path) -> None:
    source, output = generate(scratch / "in", sources, (1920, 1080)), scratch / "out"
    tool: Command = [*TOOL, "--source", source, "--output", output, "--once", "--device", "cpu"]
    timings = race({"alone": tool, "--ray local": [*tool, "--ray", "local"]}, output, repeats, sources * (COPIES + 1))
    header(f"{sources:,} sources of 1080p", "s", "peak MB", "time against alone")
    for name, (seconds, megabytes, _) in timings.items():
        row(name, f"{seconds:.1f}", f"{megabytes:.0f}", f"{seconds / timings['alone'].seconds - 1:+.1%}")


def driver(sources: int, scratch: Path) -> None:
    """The processor time of the driver's process alone, from the first line to the summary."""
    source = generate(scratch / "tiny", sources, (32, 24), objects=2)
    command: Command = [*TOOL, "--source", source, "--output", scratch / "out", "--device", "cpu", "--ray", "local"]
    marks = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            if line.startswith(("Rendering", "Done")):
                marks.append(cpu_seconds(process.pid))
            if line.startswith("Done"):
                process.send_signal(signal.SIGINT)
    seconds = marks[1] - marks[0]
    header("the driver", "CPU s", "sources a CPU second")
    row(f"{sources:,} sources", f"{seconds:.1f}", f"{sources / seconds:,.0f}")


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=int, default=2000 * usable_cores(), help="for the long run")
    parser.add_argument("--driver-sources", type=int, default=38_000)
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    if loopback.is_isolated():
        loopback.bring_up()
    print(f"{machine()}; median of {args.repeats}")
    with tempfile.TemporaryDirectory() as folder:
        overhead(args.sources, args.repeats, Path(folder))
        driver(args.driver_sources, Path(folder))


if __name__ == "__main__":
    main()

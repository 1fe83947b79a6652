"""Real Ray nodes on this machine."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from helpers import wait_until

ADDRESS = "127.0.0.1:6390"
ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "disabled",
    "RAY_health_check_initial_delay_ms": "1000",
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_timeout_ms": "2000",
    "PYTHONUNBUFFERED": "1",
}


def descendants(pid):
    found = []
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, children.read_text().split()):
                found += [child, *descendants(child)]
    return found


def title(pid):
    """Empty once it has ended."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")
    return ""


def send(number, pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


class Node:
    """`mounts` are arguments to mount, which change the files that this node alone sees."""

    def __init__(self, name, log, options, mounts=()):
        ray = [str(Path(sys.executable).with_name("ray")), "start", "--block", f"--node-name={name}", "--num-cpus=1"]
        command = [*ray, "--node-ip-address=127.0.0.1", "--object-store-memory=100000000", *options]
        if mounts:
            steps = [["mount", *map(str, mount)] for mount in mounts] + [["exec", *command]]
            command = ["unshare", "--mount", "sh", "-ec", "; ".join(map(shlex.join, steps))]
        environment = os.environ | ENVIRONMENT
        if "--head" not in options:  # or `ray start` refuses to join; there is still only loopback
            environment["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "1"
        with log.open("w") as file:
            self._process = subprocess.Popen(command, env=environment, stdout=file, stderr=file, cwd="/")
        wait_until(lambda: "Ray runtime started" in log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, log.read_text()

    def processes(self):
        return [self._process.pid, *descendants(self._process.pid)]

    def actors(self):
        return [pid for pid in self.processes() if title(pid).startswith("ray::Actor")]

    def kill(self):
        if self._process.poll() is None:
            send(signal.SIGKILL, self.processes())
            self._process.wait()


def made_alone(project):
    """The files that this machine's cores make without Ray."""
    project.run("--output", "alone")
    return project.files(project.folder / "alone")


def slow_down(project, settings=""):
    """Make the run last until the returned file is deleted. The effect changes no pixel."""
    brake = project.folder / "brake"
    brake.touch()
    project.configure(f"""
import os, time

def dawdle(plan, rng):
    if os.environ.get("RAY_RAYLET_PID") and os.path.exists({str(brake)!r}):
        time.sleep(0.03)

RECIPE["dawdle"] = {{"p": 1}}
{settings}
""")
    return brake

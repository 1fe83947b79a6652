"""One pass of the main job, called from Python.

The job forks workers, handles signals and tunes its process, so it gets a process of its own.
"""

import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from yolo_augment.common.errors import CannotRun
from yolo_augment.effects.own import pickled_by_value

_START = "import sys; sys.path[:] = sys.argv[2:]; from yolo_augment.api.job_process import main; main(sys.argv[1])"


@dataclass(frozen=True)
class RunSummary:
    sources: int  # that something was made from
    copies: int
    masks: int
    skipped: int  # sources that were up to date
    rejected: int  # the output's rejected.txt has each with its cause
    clipped: int  # labels
    dropped: int
    left_out: Mapping[str, int]  # what the output's labels cannot hold
    seconds: float
    notes: Sequence[str]  # what the command would have printed


def run(
    source: str | PathLike[str] | None = None,
    output: str | PathLike[str] | None = None,
    *,
    config: str | PathLike[str] | None = None,
    prune: bool = False,
    rebuild: bool = False,
    **settings: Any,
) -> RunSummary:
    """Do what `yolo-augment --once` does. `settings` are those of config.py, in small letters.

    Raises TypeError or ValueError for a wrong setting, and CannotRun where the command would exit with 2.

        summary = run(source="data.yaml", output="out", num_augmentations=3)
    """
    with tempfile.TemporaryDirectory(prefix="yolo-augment-") as folder:
        request, answer, log = (Path(folder, name) for name in ("request", "answer", "log"))
        request.write_bytes(
            pickled_by_value(({**settings, "source": source, "output": output}, config, prune, rebuild))
        )
        with log.open("wb") as file:
            command = [sys.executable, "-c", _START, folder, *map(str, sys.path)]
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        try:
            process.wait()
        except BaseException:  # such as Ctrl-C: let it finish the files that it is writing
            process.send_signal(signal.SIGTERM)
            process.wait()
            raise
        if not answer.exists():
            last_lines = " ".join(log.read_text(errors="replace").splitlines()[-3:])
            raise CannotRun(f"the job's process ended with exit code {process.returncode}: {last_lines}")
        result: RunSummary | BaseException = pickle.loads(answer.read_bytes())
    if isinstance(result, BaseException):
        raise result
    return result

"""What runs in the process that `run` starts."""

import dataclasses
import logging
import logging.handlers
import pickle
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from yolo_augment import augment
from yolo_augment.api.keywords import ALL_KEYWORDS, PathLike, settings_from
from yolo_augment.api.main_job import RunSummary
from yolo_augment.common.cancel import Cancelled
from yolo_augment.common.errors import CannotRun
from yolo_augment.common.progress import unwatched
from yolo_augment.workers.processes import end_with_parent, tune_process


def main(folder: str) -> None:
    end_with_parent(signal.SIGTERM)
    tune_process()
    result: RunSummary | Exception
    try:
        result = _one_pass(*pickle.loads(Path(folder, "request").read_bytes()))
    except (CannotRun, TypeError, ValueError) as error:
        result = error
    except Cancelled:
        result = CannotRun("the job was stopped by a signal; what is done is kept")
    Path(folder, "answer").write_bytes(pickle.dumps(result))


def _one_pass(keywords: Mapping[str, Any], config: PathLike | None, prune: bool, rebuild: bool) -> RunSummary:
    settings = settings_from(keywords, config, ALL_KEYWORDS, augment.NUM_AUGMENTATIONS)
    logger, log = logging.getLogger("yolo_augment"), logging.handlers.BufferingHandler(sys.maxsize)
    logger.addHandler(log)
    logger.setLevel(logging.INFO)
    with augment.started(settings, unwatched, prune, rebuild) as (runner, cancel, choice):
        summary = runner.run()
        cancel.check()
    values: dict[str, Any] = vars(summary) | {
        "left_out": dict(summary.left_out),
        "notes": [choice, *(record.getMessage() for record in log.buffer)],
    }
    return RunSummary(**{field.name: values[field.name] for field in dataclasses.fields(RunSummary)})

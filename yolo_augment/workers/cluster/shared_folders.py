"""Prove that a node sees the driver's own source and output, and not a copy or an empty mount point."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from yolo_augment.common.errors import CannotRun
from yolo_augment.common.sampling import spread
from yolo_augment.output.files import PRIVATE
from yolo_augment.workers.task import Task

FILES_OF_A_KIND = 8


class Landmarks(NamedTuple):
    """What the driver sees."""

    output: str
    source_files: list[dict[str, tuple[int, ...]]]  # some images, labels and masks, which may be on different disks


def find_landmarks(tasks: Sequence[Task]) -> Landmarks:
    sources = [task.source for task in tasks]
    kinds = [[getattr(source, kind) for source in sources] for kind in ("image", "label", "mask")]
    chosen = (spread(list(filter(None, paths)), FILES_OF_A_KIND) for paths in kinds)
    source_files = [{path: identity for path in paths if (identity := _identity(path))} for paths in chosen]
    return Landmarks(tasks[0].paths.output, list(filter(None, source_files)))


def check_landmarks(landmarks: Landmarks, lease: str) -> None:
    """On a node. Raises CannotRun with what it does not see."""
    for files in landmarks.source_files:
        # One is enough, as the others may have been edited since.
        if not any(_identity(path) == identity for path, identity in files.items()):
            path = next(iter(files))
            cause = "is another file there" if _identity(path) else "is not there"
            raise CannotRun(f"it does not share the source: {path} {cause}")
    if not os.path.isdir(f"{lease}/{PRIVATE}"):  # a lease has a new random name
        raise CannotRun(f"it does not share the output folder {landmarks.output}")
    if not os.access(f"{lease}/{PRIVATE}", os.W_OK):
        raise CannotRun(f"it may not write to {landmarks.output}")


def _identity(path: str) -> tuple[int, ...]:
    """Inode and device numbers can differ between machines. No copy has its original's ctime."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns

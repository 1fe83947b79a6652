"""Estimate the disk space that a pass needs."""

import contextlib
import math
import shutil
import statistics
from collections.abc import Sequence

from PIL import Image

from yolo_augment.common import text
from yolo_augment.common.geometry import fit
from yolo_augment.common.sampling import spread
from yolo_augment.datasets.source import Source
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.images.decode import FORMATS
from yolo_augment.parts import frames_for
from yolo_augment.workers.task import Context, Task

SAMPLE = 24
BYTES_A_PIXEL = 0.27  # of a copy at quality 95: video frames take less, small detailed photos more
BLOCK = 4096  # a label file takes a whole one


def estimate(tasks: Sequence[Task], later: Sequence[Source], copies: int, context: Context, output: str) -> list[str]:
    """Return notes on the space for the files that are not there yet. `later` are new, and have no task yet."""
    preparing, sampled = context.preparing, []
    for source in spread([*(task.source for task in tasks), *later], SAMPLE):
        with contextlib.suppress(Exception), Image.open(source.image, formats=FORMATS) as header:
            if header.width * header.height <= context.limits.max_megapixels * 1e6:
                frames = frames_for(header.size, preparing)
                sizes = frames[0].size, fit(frames[0].size, context.copying.max_size)
                sampled.append([len(frames) * (math.prod(size) * BYTES_A_PIXEL + BLOCK) for size in sizes])
    original_bytes, copy_bytes = map(statistics.fmean, zip(*sampled or [[BLOCK, BLOCK]]))
    needed = 0.0
    for task in tasks:
        if not task.adopt:
            present = len([output for output in task.outputs if output.image.exists]) // task.paths.originals
            if not present:
                needed += original_bytes if preparing.prepares else task.source.size + BLOCK
            needed += max(0, task.copies + 1 - max(present, 1)) * copy_bytes
    for source in later:
        needed += original_bytes if preparing.prepares else source.size + BLOCK
        needed += 0 if source.split in HELD_OUT else copies * copy_bytes
    free = shutil.disk_usage(output).free
    sources = text.count(len(tasks) + len(later), "source")
    note = f"{sources} to do: about {text.size(needed)} more, with {text.size(free)} free."
    short = "The disk looks too small. Free some space, lower N, or set MAX_SIZE; a full disk only pauses the work."
    return [note, short] if needed > free else [note]

"""`check`: read a whole dataset as a run would, change nothing, and say what is wrong with it."""

import contextlib
import os
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from yolo_augment import console, stop
from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun
from yolo_augment.dataset import Dataset, read_dataset
from yolo_augment.layout import find_layout
from yolo_augment.outputs import Target
from yolo_augment.scan import Source
from yolo_augment.settings import Settings
from yolo_augment.tasks import Context, Outcome, Task, failure, image_part, load
from yolo_augment.workers.base import BatchResult
from yolo_augment.workers.cpu import CpuWorker
from yolo_augment.workers.dispatch import Dispatcher

LINES_SHOWN = 10


@dataclass(kw_only=True)
class Sound(Outcome):
    """What is kept of a source that a run would accept. Its digest is the image's alone."""

    size: tuple[int, int]
    kind: str
    class_ids: np.ndarray
    boxes: np.ndarray


@dataclass
class Findings:
    dataset: Dataset
    sound: list[Sound]
    rejected: list[str]

    def source(self, name: str) -> Source:
        return self.dataset.listing.sources[name]

    @cached_property
    def unlabelled(self) -> list[str]:
        return [name for name, source in self.dataset.listing.sources.items() if not source.label_folder]

    @cached_property
    def class_counts(self) -> Counter[int]:
        return Counter(number for image in self.sound for number in image.class_ids.tolist())

    @cached_property
    def identical(self) -> list[list[Source]]:
        """Groups of byte-identical images."""
        groups: dict[str, list[Source]] = {}
        for image in self.sound:
            groups.setdefault(image.digest, []).append(self.source(image.name))
        return [group for group in groups.values() if len(group) > 1]

    @cached_property
    def leaks(self) -> list[list[Source]]:
        return [group for group in self.identical if len({source.side for source in group}) > 1]

    def summary(self) -> list[str]:
        count, listing = console.count, self.dataset.listing
        return [
            f"{count(len(listing.sources), 'image')}, {count(self.class_counts.total(), 'label')} "
            f"in {count(len(self.class_counts), 'class', 'classes')}",
            f"{len(self.rejected):,} rejected, {len(self.unlabelled):,} unlabelled, "
            f"{count(len(listing.orphans), 'orphan label')}",
            f"{count(len(self.identical), 'group')} of identical images, {len(self.leaks):,} across splits",
            f"A run would clip {count(sum(image.clipped for image in self.sound), 'label')} "
            f"and drop {sum(image.dropped for image in self.sound):,} as empty or repeated",
        ]


def check(settings: Settings, out: Path | None) -> int:
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise CannotRun(f"--out must end in .html, not {out.name}")
    findings = examine(replace(settings, output=os.devnull))  # so that the scan does not pass over an output
    for note in findings.dataset.notes:
        console.say(note)
    for cause in findings.rejected[:LINES_SHOWN]:
        console.warn(f"Rejected {cause}")
    for group in findings.leaks[:LINES_SHOWN]:
        console.warn(f"Identical across splits: {console.some([source.name for source in group])}")
    for line in findings.summary():
        console.say(line)
    if out:
        from yolo_augment.report import write_report  # Matplotlib takes longer to import than a small check takes

        write_report(findings, out)
        console.say(f"Wrote {out}")
    return 1 if findings.rejected else 0


def examine(settings: Settings) -> Findings:
    dataset = read_dataset(find_layout(settings), settings)
    if not dataset.listing.sources:
        raise CannotRun(f"there are no images in {dataset.layout.root}")
    tasks = [Task(source, Target("", "", "", ""), copies=0) for source in dataset.sources]
    results: list[Outcome] = []
    with (
        stop.on_signal() as cancel,
        contextlib.closing(Dispatcher([CpuWorker(settings.workers, cancel, read_batch)], cancel)) as dispatcher,
        console.progress(len(tasks)) as bar,
    ):
        for some in dispatcher.run(tasks, dataset.context):
            results += some
            bar.update(len(some))
        cancel.check()
    rejected = [result.cause for result in results if result.cause] + dataset.listing.unreadable
    sound = sorted((result for result in results if isinstance(result, Sound)), key=lambda image: image.name)
    return Findings(dataset, sound, sorted(rejected))


def read_batch(cancel: CancelToken, tasks: list[Task], context: Context) -> BatchResult:
    results: list[Outcome] = []
    for source in (task.source for task in tasks):
        cancel.check()
        try:
            loaded = load(source, context)
            loaded.photo.checked()
        except Exception as error:
            results.append(failure(source, error))
            continue
        labels, clipped, dropped = loaded.parsed
        digest, boxes = image_part(loaded.digest), labels.boxes.astype(np.float32)
        results.append(
            Sound(
                source.name,
                digest=digest,
                size=loaded.photo.size,
                kind=labels.kind,
                class_ids=labels.classes,
                boxes=boxes,
                clipped=clipped,
                dropped=dropped,
            )
        )
    return BatchResult(results)

"""`check`: read a whole dataset as a run would, change nothing, and say what is wrong with it."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from yolo_augment.commands import console
from yolo_augment.commands.findings import CheckedSource, Findings
from yolo_augment.commands.signals import cancel_on_signal
from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun
from yolo_augment.datasets.dataset import Dataset, read_dataset
from yolo_augment.datasets.discover import find_layout
from yolo_augment.datasets.options import DatasetOptions
from yolo_augment.datasets.source import Source, image_part, read_sample
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.images import search
from yolo_augment.job.context import make_context
from yolo_augment.job.pictures import ImageFile, Pictures
from yolo_augment.labels.model import LabelKind
from yolo_augment.output.files import OutputPaths
from yolo_augment.settings.model import Settings
from yolo_augment.workers.base import BatchResult
from yolo_augment.workers.cpu import CpuWorker
from yolo_augment.workers.dispatch import Dispatcher
from yolo_augment.workers.pool import ProcessPool
from yolo_augment.workers.task import Context, Result, Task, failure

LINES_SHOWN = 10
NO_OUTPUT = OutputPaths("", "", "", "")


def check(settings: Settings, out: Path | None) -> int:
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise CannotRun(f"--out must end in .html, not {out.name}")
    with cancel_on_signal() as cancel:
        findings = examine(replace(settings, output=os.devnull), cancel)  # so that the scan does not skip an output
    for note in findings.dataset.notes:
        console.say(note)
    for cause in findings.rejected[:LINES_SHOWN]:
        console.warn(f"Rejected {cause}")
    for what, pairs in (("The same picture", findings.twins), ("Near copies", findings.near_copies)):
        for name in sorted(pairs)[:LINES_SHOWN]:
            console.warn(f"{what} across splits: {name} and {pairs[name]}")
    for line in findings.summary():
        console.say(line)
    if out:
        from yolo_augment.commands.report import write_report  # Matplotlib is slow to import

        write_report(findings, out)
        console.say(f"Wrote {out}")
    return 1 if findings.rejected else 0


def examine(settings: Settings, cancel: CancelToken) -> Findings:
    options = settings.options(DatasetOptions)
    dataset = read_dataset(find_layout(options, cancel), options, cancel)
    if not dataset.listing.sources:
        raise CannotRun(f"there are no images in {dataset.layout.root}")
    context, notes = make_context(settings, dataset)
    dataset.notes = dataset.first_pass_notes + notes
    tasks = [Task(source, NO_OUTPUT, copies=0) for source in dataset.sources]
    results: list[Result] = []
    pool = ProcessPool(settings.workers, cancel)
    dispatcher = Dispatcher([CpuWorker(pool, check_batch)], pool, cancel)
    with contextlib.closing(pool), console.progress(len(tasks), "") as advance:
        for arrived in dispatcher.run(iter([tasks]), context):
            results += arrived
            advance(len(arrived))
        twins, near_copies = _across_splits(dataset, Pictures(None, pool, context.limits))
    cancel.check()
    results.sort(key=lambda result: result.name)
    accepted = [result for result in results if isinstance(result, CheckedSource)]
    rejected = [result.error for result in results if result.error] + dataset.listing.unreadable
    return Findings(dataset, context.limits, accepted, sorted(rejected), twins, near_copies)


def _across_splits(dataset: Dataset, pictures: Pictures) -> tuple[dict[str, str], dict[str, str]]:
    """Return the training photos that have a held-out twin, and those that have only a near copy."""
    if not dataset.has_held_out:
        return {}, {}
    train = pictures.album(ImageFile.of_source(source) for source in dataset.sources if source.split not in HELD_OUT)
    held_out = pictures.album(ImageFile.of_source(source) for source in dataset.sources if source.split in HELD_OUT)
    twins = pictures.twins_across(train, held_out)
    rest = train.without(twins)
    nearest = search.nearest(rest.index, held_out.index).tolist()
    return twins, {file.name: held_out.files[row].name for file, row in zip(rest.files, nearest) if row >= 0}


def check_batch(cancel: CancelToken, tasks: list[Task], context: Context) -> BatchResult:
    cancel.check()
    return BatchResult([_check_source(task.source, context) for task in tasks])


def _check_source(source: Source, context: Context) -> Result:
    try:
        sample = read_sample(source, context.limits, context.rules)
        sample.image.checked()
    except Exception as error:
        return failure(source, error)
    labels, clipped, dropped, left_out, _ = sample.parsed
    return CheckedSource(
        source.name,
        digest=image_part(sample.digest),
        clipped=clipped,
        dropped=dropped,
        left_out=left_out or {},
        size=sample.image.size,
        kind=LabelKind.POLYGON if context.rules.kind is LabelKind.POLYGON else labels.kind,
        class_ids=labels.classes,
        boxes=labels.boxes.astype(np.float32),
    )

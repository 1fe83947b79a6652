"""Checks before anything is written: the source exists, and the output is apart from it and is this dataset's."""

import os

from yolo_augment.common.cancel import CancelToken
from yolo_augment.datasets.dataset import Dataset, read_dataset
from yolo_augment.datasets.layout import Layout, find_layout
from yolo_augment.datasets.options import DatasetOptions
from yolo_augment.datasets.overlap import refuse_overlap
from yolo_augment.datasets.source import ReadLimits
from yolo_augment.output import identity
from yolo_augment.output.journal import Journal, journal_path
from yolo_augment.settings.model import Settings


def open_journal(settings: Settings, cancel: CancelToken) -> Journal:
    """Take the output folder, which creates it if need be. Raises CannotRun if it must not be used."""
    layout = locate_source(settings, cancel)
    if os.path.isdir(settings.output) and os.listdir(settings.output) and not journal_path(settings.output).exists():
        dataset = read_dataset(layout, settings.options(DatasetOptions), cancel)
        identity.refuse_other_images(settings.output, dataset, settings.options(ReadLimits))
    return Journal(settings.output)


def locate_source(settings: Settings, cancel: CancelToken) -> Layout:
    layout = find_layout(settings.options(DatasetOptions), cancel)
    refuse_overlap(layout, settings.output)
    return layout


def confirm_dataset(dataset: Dataset, journal: Journal, limits: ReadLimits) -> bool:
    """Make sure that the journal is open and is this dataset's. Returns whether it had to be opened again."""
    reopened = journal.needs_reopening
    if reopened:
        if not journal.path.exists():
            identity.refuse_other_images(journal.output, dataset, limits)
        journal.reopen()
    path = os.path.realpath(dataset.layout.root)
    recorded = journal.recall("source")
    if recorded != path:
        if not journal.recall("from format 1") or recorded:
            identity.refuse_other_journal(
                journal.output, recorded or "at an unknown path", journal.records.values(), dataset, limits
            )
        journal.remember("source", path)
    return reopened

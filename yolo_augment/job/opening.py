"""Checks before anything is written: the source exists, and the output is apart from it and is this dataset's."""

import os
from collections.abc import Sequence
from pathlib import Path

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun, Fatal
from yolo_augment.datasets.dataset import Dataset, read_dataset
from yolo_augment.datasets.discover import find_layout
from yolo_augment.datasets.layout import Layout
from yolo_augment.datasets.options import DatasetOptions
from yolo_augment.datasets.overlap import refuse_overlap
from yolo_augment.datasets.source import ReadLimits
from yolo_augment.datasets.tree import OUTPUT_KINDS
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.formats.yolo_yaml import USUAL_NAMES
from yolo_augment.job.class_changes import names_in_output
from yolo_augment.labels.model import LabelFormat
from yolo_augment.output import identity
from yolo_augment.output.journal import Journal, journal_path
from yolo_augment.settings.model import Settings


def open_journal(settings: Settings, layout: Layout, cancel: CancelToken) -> Journal:
    """Take the output folder, which creates it if need be. Raises CannotRun if it must not be used."""
    if os.path.isdir(settings.output) and os.listdir(settings.output) and not journal_path(settings.output).exists():
        dataset = read_dataset(layout, settings.options(DatasetOptions), cancel)
        identity.refuse_other_images(settings.output, dataset, settings.options(ReadLimits))
    return Journal(settings.output, is_on_network=bool(settings.ray))


def known_classes(journal: Journal, is_mapped: bool) -> Sequence[str]:
    """Return the source's classes, as earlier runs have numbered them."""
    known = journal.recall("source classes") or journal.recall("classes")
    return known or (() if is_mapped else names_in_output(journal.output))


def confirm_format(journal: Journal, wanted: LabelFormat) -> None:
    has = journal.recall("format") or identity.format_on_disk(journal.output) or wanted
    if has != wanted:
        raise Fatal(f"{journal.output} has {has} labels; give --format {has}, or a new --output for {wanted}")
    journal.remember("format", wanted)


def locate_source(settings: Settings, cancel: CancelToken) -> Layout:
    layout = find_layout(settings.options(DatasetOptions), cancel)
    refuse_overlap(layout, settings.output)
    return layout


def confirm_dataset(dataset: Dataset, journal: Journal, settings: Settings) -> bool:
    """Make sure that the journal is open and is this dataset's. Returns whether it had to be opened again."""
    limits, reopened = settings.options(ReadLimits), journal.needs_reopening
    if reopened:
        if not journal.path.exists():
            identity.refuse_other_images(journal.output, dataset, limits)
        journal.reopen()
    # Several yamls in one folder can be several datasets.
    is_named_yaml = not settings.images and os.path.isfile(settings.source)
    is_usual = os.path.basename(settings.source) in USUAL_NAMES
    path = os.path.realpath(settings.source if is_named_yaml and not is_usual else dataset.layout.root)
    recorded = journal.recall("source")
    if recorded != path:
        if not journal.recall("from format 1") or recorded:
            identity.refuse_other_journal(
                journal.output, recorded or "at an unknown path", journal.records, dataset, limits
            )
        journal.remember("source", path)
    return reopened


def refuse_lost_splits(dataset: Dataset, journal: Journal, rebuild: bool) -> None:
    """A yaml or a list that has gone, perhaps only for a moment, must not turn val into train."""
    layout, sources = dataset.layout, dataset.listing.sources
    files = {os.path.basename(file) for statement in layout.stated_by for file in statement.files}
    before = set(journal.recall("stated by", []))
    if (gone := before - files) and not rebuild:
        held_out = journal.records.names_with(lambda traits: traits.split in HELD_OUT)
        loose = [name for name in held_out if name in sources and sources[name].split not in HELD_OUT]
        if loose and not files - before:  # a new file may well state other splits
            raise CannotRun(
                f"{' with '.join(sorted(gone))} no longer states the splits, so held-out photos such as {min(loose)} "
                "would be trained on. If that is meant, give --rebuild"
            )
        if not all(name in sources for name in held_out):  # they may yet come back
            files |= gone
    journal.remember("stated by", sorted(files))


def refuse_unmounted_output(journal: Journal, rebuild: bool) -> None:
    """What is made into a bare mount point would later be hidden by older files, which do not fit the rest."""
    for path in (f"{journal.output}/{kind}" for kind in OUTPUT_KINDS):
        if os.path.islink(path) and not os.path.exists(path):
            raise CannotRun(f"{path} is a link to {os.readlink(path)}, which does not exist. Is its disk mounted?")
        is_bare = os.path.islink(path) and os.path.isdir(path) and not any(Path(path).iterdir())
        if is_bare and not rebuild and journal.has_outputs:
            raise CannotRun(f"{path} is a link to an empty folder. Is its disk mounted? If so, give --rebuild")

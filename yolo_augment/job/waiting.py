"""A missing label is not an empty one: decide which images with no label file are backgrounds, and which wait."""

import contextlib
import sys
from collections.abc import Mapping
from pathlib import Path

from yolo_augment.common.errors import Rejected
from yolo_augment.datasets.dataset import Dataset
from yolo_augment.datasets.source import Source
from yolo_augment.formats.convert import classes_in
from yolo_augment.job.absent import folders_without_labels
from yolo_augment.job.retire import Retirer
from yolo_augment.labels.model import LabelFormat
from yolo_augment.output.files import companions_of
from yolo_augment.output.journal import Journal
from yolo_augment.output.manifest import CLASS_LIST, DATA_YAML
from yolo_augment.output.names import output_folder
from yolo_augment.output.record import Record, Status


def find_waiting(dataset: Dataset, journal: Journal, predecessors: Mapping[str, Record], all_are: bool) -> set[str]:
    """Return the names that wait for a label. `all_are` says that any new unlabelled image is a background."""
    if not dataset.unlabelled:
        return set()
    records, output = journal.records.traits, journal.output
    lost = folders_without_labels(dataset, records)
    is_new_journal = not journal.recall("scanned")
    # Photos and labels are copied in separately, so only at the first pass does a missing label mean no objects.
    signs = (DATA_YAML, "labels") if journal.label_format is LabelFormat.YOLO else (CLASS_LIST, "annotations")
    is_first_pass = is_new_journal and not all(Path(output, name).exists() for name in signs)
    waiting = set()
    for source in dataset.unlabelled:
        record = records.get(source.name) or predecessors.get(source.name)
        if dataset.has_only_masks and not (record and record.labelled) and source.image_folder not in lost:
            is_background = all_are or bool(source.mask)
        elif record:
            is_background = not record.labelled
        elif not (all_are or is_new_journal):
            is_background = False
        elif (was_background := _was_background(source, dataset, journal)) is not None:  # the journal was lost
            is_background = was_background and dataset.has_backgrounds
        else:
            is_background = source.image_folder not in lost and (all_are or (is_first_pass and dataset.has_backgrounds))
        if not is_background:
            waiting.add(source.name)
    return waiting


def await_first_labels(dataset: Dataset, journal: Journal, retirer: Retirer, all_are: bool) -> None:
    """When a dataset of masks gets label files, the photos that have none yet would pass for backgrounds."""
    if len(dataset.unlabelled) == len(dataset.listing.sources):
        if dataset.has_only_masks:
            journal.remember("only masks", True)
    elif journal.recall("only masks"):
        made = {s.name: s for s in dataset.unlabelled if s.mask and s.name in journal.records and not all_are}
        retirer.replaced(made, "now wait for a label")
        journal.save(journal.records[name]._replace(labelled=True, status=Status.PENDING) for name in made)
        journal.remember("only masks", False)


def _was_background(source: Source, dataset: Dataset, journal: Journal) -> bool | None:
    """Go by the label that the output has for it, if there is one."""
    output, label_format = journal.output, journal.label_format
    for split in (source.split, "", "train", "val", "test"):
        image = output_folder(source.name, split) + source.file
        label = Path(companions_of(output, image, label_format)[0])
        if label.is_file() and Path(output, "images", image).is_file():
            with contextlib.suppress(Rejected):
                return not classes_in(label.read_bytes(), label_format, dataset.rules, sys.maxsize)
            return False
    return None

"""A missing label is not an empty one: decide which images with no label file are backgrounds, and which wait."""

import os
from collections.abc import Mapping
from pathlib import Path

from yolo_augment.datasets.dataset import Dataset
from yolo_augment.datasets.source import Source
from yolo_augment.job.absent import folders_without_labels
from yolo_augment.output.journal import Journal
from yolo_augment.output.manifest import DATA_YAML
from yolo_augment.output.names import output_folder, own_stem
from yolo_augment.output.record import Record


def find_waiting(dataset: Dataset, journal: Journal, predecessors: Mapping[str, Record], all_are: bool) -> set[str]:
    """Return the names that wait for a label. `all_are` says that any new unlabelled image is a background."""
    if not dataset.unlabelled:
        return set()
    records, output = journal.records, journal.output
    lost = folders_without_labels(dataset.listing.sources.values(), records)
    is_new_journal = not journal.recall("scanned")
    # Photos and labels are copied in separately, so only at the first pass does a missing label mean no objects.
    is_first_pass = is_new_journal and not all(Path(output, name).exists() for name in (DATA_YAML, "labels"))
    waiting = set()
    for source in dataset.unlabelled:
        record = records.get(source.name) or predecessors.get(source.name)
        if record:
            is_background = not record.labelled
        elif not (all_are or is_new_journal):
            is_background = False
        elif (label_size := _output_label_size(source, output)) is not None:  # the journal was lost
            is_background = label_size == 0 and dataset.has_backgrounds
        else:
            is_background = source.image_folder not in lost and (all_are or (is_first_pass and dataset.has_backgrounds))
        if not is_background:
            waiting.add(source.name)
    return waiting


def _output_label_size(source: Source, output: str) -> int | None:
    for split in (source.split, "", "train", "val", "test"):
        stem = output_folder(source.name, split) + own_stem(source.name)
        suffix = os.path.splitext(source.name)[1]
        if os.path.isfile(f"{output}/labels/{stem}.txt") and os.path.isfile(f"{output}/images/{stem}{suffix}"):
            return os.path.getsize(f"{output}/labels/{stem}.txt")
    return None

"""Write the files at the top of the output. They follow the rules of every other output."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

from yolo_augment.datasets.dataset import Dataset
from yolo_augment.formats import yolo_yaml
from yolo_augment.formats.splits import SPLITS, Split
from yolo_augment.job.class_changes import names_in_output
from yolo_augment.job.keeper import Keeper
from yolo_augment.labels.model import LabelFormat
from yolo_augment.output import manifest
from yolo_augment.output.files import write_whole
from yolo_augment.output.manifest import CLASS_LIST, DATA_YAML, REJECTED_FILE
from yolo_augment.output.record import Traits
from yolo_augment.output.state import FileState, is_zero_filled


def write_rejected(keeper: Keeper, errors: Collection[str]) -> None:
    _update(keeper, REJECTED_FILE, manifest.rejected_list(errors))


def write_descriptions(keeper: Keeper, dataset: Dataset) -> list[str]:
    """Write what tells a trainer the classes and the splits. Returns notes for the user."""
    journal = keeper.journal
    describes_all = dataset.is_converted or journal.recall(f"file {DATA_YAML}")  # once written, it must stay right

    def is_listed(traits: Traits) -> bool:
        return bool(traits.output_count and (traits.split or describes_all))

    listed = list(filter(is_listed, journal.records.distinct_traits))
    if not listed:
        return []
    if journal.label_format is LabelFormat.YOLO:
        return _write_data_yaml(keeper, dataset, is_listed)
    _update(keeper, CLASS_LIST, manifest.class_list(listed, dataset.classes))
    if journal.label_format is LabelFormat.VOC:
        for folder in filter(os.path.islink, (f"{journal.output}/ImageSets", f"{journal.output}/ImageSets/Main")):
            keeper.guard.clear(folder)
        for split in SPLITS:
            own = manifest.in_split(journal.records, is_listed, split)
            _update(keeper, f"ImageSets/Main/{split}.txt", manifest.image_set(own, journal.output))
    return []


def _write_data_yaml(keeper: Keeper, dataset: Dataset, is_listed: Callable[[Traits], bool]) -> list[str]:
    journal, records, classes = keeper.journal, keeper.journal.records, dataset.classes
    path = Path(journal.output, DATA_YAML)
    files = manifest.training_files(records, is_listed, classes, journal.output)
    data_yaml = files.pop(DATA_YAML)
    for name, content in files.items():
        _update(keeper, name, content)
    names = list(classes.names)
    has_new_names = names and names != journal.recall("yaml classes", names)
    is_outdated = has_new_names and names != list(names_in_output(journal.output))
    if _content(path) and not yolo_yaml.is_ours(path) and not is_outdated:
        journal.remember("yaml classes", names)
        return [f"{path} is not this tool's, and is left as it is."]
    if not journal.recall(f"file {DATA_YAML}"):  # format 1 kept no record of it, and passed on no other keys
        plain = classes._replace(other_keys={})
        earlier = manifest.training_files(records, is_listed, plain, journal.output)[DATA_YAML]
        if _content(path) == earlier != data_yaml:
            journal.remember(f"file {DATA_YAML}", [FileState.of(earlier)])
    _update(keeper, DATA_YAML, data_yaml)
    journal.remember("yaml classes", names)
    if any(traits.split is Split.VAL and traits.output_count for traits in records.distinct_traits):
        return []
    given = ", given only the train folder as --source and a new --output" if dataset.has_held_out else ""
    return [f"{path} has no val split, which training needs; --split makes one{given}."]


def _update(keeper: Keeper, name: str, content: bytes) -> None:
    """Write a file, or remove it if there is no content. An edit stays until the content has to change."""
    journal = keeper.journal
    path, key, new = Path(journal.output, name), f"file {name}", FileState.of(content)
    written = [FileState(*values) for values in journal.recall(key, [])]
    existing = _content(path)
    if not content and not os.path.lexists(path):
        return
    is_edited = existing and not any(state.describes(existing) for state in written)
    if content and (existing == content or (is_edited and written == [new])):
        journal.remember(key, [new])
        return
    journal.remember(key, [*written, new])  # both, until the new one is in place
    if content and existing and not is_edited:
        write_whole(path, content)
    else:
        keeper.guard.clear(str(path), [*written, FileState.of(b"")])
        if content:
            write_whole(path, content)
    journal.remember(key, [new])


def _content(path: Path) -> bytes:
    """Return nothing for a file that is missing, or that a power cut has zero-filled."""
    data = path.read_bytes() if path.is_file() else b""
    return b"" if is_zero_filled(data) else data

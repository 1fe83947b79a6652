"""One output, one dataset: refuse a folder that holds another dataset's images, or its journal."""

import os
from collections.abc import Iterator
from pathlib import Path

from yolo_augment.common.errors import Fatal
from yolo_augment.common.sampling import spread
from yolo_augment.common.text import count
from yolo_augment.datasets.dataset import Dataset
from yolo_augment.datasets.source import ReadLimits
from yolo_augment.datasets.tree import IMAGE_SUFFIXES
from yolo_augment.labels.model import LabelFormat
from yolo_augment.output.files import label_folder
from yolo_augment.output.finder import SourceFinder
from yolo_augment.output.guard import SET_ASIDE
from yolo_augment.output.records import Records

SAMPLE = 200
ADVICE = "Nothing was written. Give --output an empty or new folder"


def refuse_other_images(output: str, dataset: Dataset, limits: ReadLimits) -> None:
    """For a folder with no journal: it is another's when it holds images and none matches a source."""
    images = list(_images_in(output))
    if not images:
        return
    sources = SourceFinder(dataset.listing.sources.values(), limits)
    for path in spread([path for path in images if sources.named_like(path)], SAMPLE):
        if sources.has_picture(path) or sources.has_labels(path, _label_beside(path, output)):
            return
    if not any(map(sources.has_picture, spread(images, SAMPLE))):
        example = os.path.relpath(images[0], output)
        raise Fatal(
            f"{output} holds {count(len(images), 'image')} of another dataset, such as {example}: "
            f"none matches a photo in {dataset.layout.root}. {ADVICE}"
        )


def refuse_other_journal(
    output: str, recorded_source: str, records: Records, dataset: Dataset, limits: ReadLimits
) -> None:
    """For a source at a new path: it is another dataset when most of the recorded pictures are absent from it."""
    made = [records[name] for name in spread(records.names_with(lambda it: it.was_read and it.output_count), SAMPLE)]
    if not made:
        return refuse_other_images(output, dataset, limits)
    sources = SourceFinder(dataset.listing.sources.values(), limits)
    absent = [record for record in made if not sources.has_record(record, output)]
    if 2 * len(absent) > len(made):
        raise Fatal(
            f"{output} was made from another dataset, {recorded_source}: most of its photos, such as {absent[0].name}, "
            f"are not in {dataset.layout.root}. {ADVICE}, or give --source the dataset that it was made from"
        )


def format_on_disk(output: str) -> LabelFormat | None:
    """Return the format of the label files that an output has, if it has any."""
    for label_format in LabelFormat:
        if any(Path(output, label_folder(label_format)).rglob(f"*{label_format.suffix}")):
            return label_format
    return None


def _images_in(output: str) -> Iterator[str]:
    tops = [output, f"{output}/images"] if os.path.islink(f"{output}/images") else [output]
    for top in tops:
        for folder, subfolders, files in os.walk(top):
            subfolders[:] = [name for name in sorted(subfolders) if not name.startswith((".", SET_ASIDE))]
            if folder == output and {"images", "masks"}.issubset(subfolders):
                subfolders.remove("masks")
            for file in sorted(files):
                if not file.startswith(".") and os.path.splitext(file)[1].lower() in IMAGE_SUFFIXES:
                    yield f"{folder}/{file}"


def _label_beside(image_path: str, output: str) -> str:
    stem, _ = os.path.splitext(image_path)
    return stem.replace(f"{output}/images/", f"{output}/labels/", 1) + ".txt"

"""List one split of a dataset for training on the fly: what a run would use, and nothing that is held out."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun
from yolo_augment.common.text import count, some
from yolo_augment.datasets import catalogue
from yolo_augment.datasets.dataset import Dataset, read_dataset
from yolo_augment.datasets.discover import find_layout
from yolo_augment.datasets.options import DatasetOptions
from yolo_augment.datasets.source import Known, ReadLimits, Source, read_sample
from yolo_augment.formats.description import Classes
from yolo_augment.formats.splits import HELD_OUT, SPLITS, Split
from yolo_augment.job.pictures import ImageFile, Pictures
from yolo_augment.labels.model import LabelKind, LabelRules
from yolo_augment.settings.model import Settings
from yolo_augment.workers.task import failure

_FLAGS_ARE_KEYWORDS = "Flags are keywords here, as in label_kind='obb' or kpt_shape=(17, 3)"


class Listed(NamedTuple):
    sources: list[tuple[Source, Known]]
    classes: Classes  # with a name for each that is used
    rules: LabelRules
    kind: LabelKind
    has_masks: bool
    rejected: list[str]  # each a path and a cause
    notes: list[str]


class _Threads(NamedTuple):
    """A caller's process must not be forked, and decoders release the GIL."""

    size: int

    def map[Item, Value](self, function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value | Exception]:
        def value_or_error(item: Item) -> Value | Exception:
            try:
                return function(item)
            except Exception as error:
                return error.with_traceback(None)  # which would keep the image in memory

        with ThreadPoolExecutor(self.size) as threads:
            return list(threads.map(value_or_error, items))


def list_split(settings: Settings, split: str) -> Listed:
    """Read each of its sources once, so that a faulty one is found now and not hours into training."""
    options, limits, threads = (
        settings.options(DatasetOptions),
        settings.options(ReadLimits),
        _Threads(settings.workers),
    )
    if settings.split or settings.tile or settings.resize:
        raise ValueError(
            "SPLIT, TILE and RESIZE need an output folder: make one with run(num_augmentations=0), "
            "and give that as the source"
        )
    cancel = CancelToken()
    try:
        dataset = read_dataset(find_layout(options, cancel), options, cancel)
    finally:
        catalogue.forget_files()
    sources, notes = _sources_of(dataset, split), dataset.first_pass_notes
    if split == Split.TRAIN and dataset.has_held_out:
        pictures = Pictures(None, threads, limits)
        held_out = pictures.album(ImageFile.of_source(source) for source in dataset.sources if source.split in HELD_OUT)
        twins = pictures.twins_across(pictures.album(map(ImageFile.of_source, sources)), held_out)
        if len(twins) == len(sources):
            notes.append(
                "Every training photo is also a held-out one, so the held-out splits say nothing about a model."
            )
        elif twins:
            notes.append(
                f"Left out, as the same picture is held out: {count(len(twins), 'photo')} ({some(sorted(twins))})"
            )
            sources = [source for source in sources if source.name not in twins]

    checked = dict(zip(sources, threads.map(functools.partial(_check, limits, dataset.rules), sources)))
    rejected = [failure(source, result).error for source, result in checked.items() if isinstance(result, Exception)]
    accepted = {source: result for source, result in checked.items() if not isinstance(result, Exception)}
    if not accepted:
        raise CannotRun(f"every image of the {split} split is rejected, such as {rejected[0]}. {_FLAGS_ARE_KEYWORDS}")
    has_polygons = any(known.parsed.labels.kind is LabelKind.POLYGON for known in accepted.values())
    kind = dataset.rules.kind or (LabelKind.POLYGON if has_polygons else LabelKind.BOX)
    class_count = max(
        len(dataset.classes.names), *(known.parsed.labels.classes.max(initial=-1) + 1 for known in accepted.values())
    )
    classes = dataset.classes._replace(names=list(map(dataset.classes.name, range(class_count))))
    return Listed(
        list(accepted.items()),
        classes,
        dataset.rules,
        kind,
        dataset.has_masks,
        rejected + dataset.listing.unreadable,
        notes,
    )


def _sources_of(dataset: Dataset, split: str) -> list[Source]:
    if split not in SPLITS:
        raise ValueError(f"split must be 'train', 'val' or 'test', not {split!r}")
    sources = [source for source in dataset.sources if source.split.role == split]
    if not sources:
        raise CannotRun(f"{dataset.layout.root} has no {split} split to use:\n" + "\n".join(dataset.first_pass_notes))
    return sources


def _check(limits: ReadLimits, rules: LabelRules, source: Source) -> Known:
    sample = read_sample(source, limits, rules)
    sample.image.checked()
    return Known(sample.digest, sample.parsed)

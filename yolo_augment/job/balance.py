"""--balance: repeat-factor sampling, which gives more copies to photos that hold rare classes."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from yolo_augment.formats.description import Classes
from yolo_augment.output.files import MAX_COPIES
from yolo_augment.output.record import Record


def repeat_factors(new: Mapping[str, Collection[float]], known: Iterable[Collection[float]]) -> dict[str, float]:
    """Return each new photo's factor, from its classes and those of all the training photos.

    A class's factor is the square root of how much rarer it is than the average class; a photo takes its largest.
    """
    photos_with = Counter(number for classes in (*known, *new.values()) for number in classes)
    average = photos_with.total() / max(len(photos_with), 1)
    factors = {number: math.sqrt(average / photos) for number, photos in photos_with.items()}
    repeats = {}
    for name, classes in new.items():
        repeats[name] = max([1, *(factors[number] for number in classes)])
    return repeats


def copies_for(copies: int, repeat: float) -> int:
    return min(MAX_COPIES, round((copies + 1) * repeat) - 1)


class ClassCount(NamedTuple):
    name: str
    before: int  # labels in the sources
    after: int  # and in all their outputs


def class_counts(records: Iterable[Record], classes: Classes) -> list[ClassCount]:
    """Return each class's labels, the most common first."""
    before: Counter[int] = Counter()
    after: Counter[int] = Counter()
    for record in records:
        for number, (in_source, in_outputs) in record.classes.items():
            before[number] += in_source
            after[number] += in_outputs
    by_count = sorted(before.items(), key=lambda item: (-item[1], item[0]))
    return [ClassCount(classes.name(number), count, after[number]) for number, count in by_count]

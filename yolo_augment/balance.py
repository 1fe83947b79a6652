"""--balance: repeat-factor sampling, which gives more copies to photos that hold rare classes."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from yolo_augment.data_yaml import Classes
from yolo_augment.journal import Record
from yolo_augment.settings import MAX_COPIES


def repeat_factors(new: Mapping[str, Collection[float]], known: Iterable[Collection[float]]) -> dict[str, float]:
    """For each new photo, from the classes that it holds and those of all the training photos.

    A class's factor is the square root of how much rarer it is than the average class; a photo takes its largest.
    """
    photos_with = Counter(number for classes in (*known, *new.values()) for number in classes)
    average = photos_with.total() / max(len(photos_with), 1)
    factors = {number: math.sqrt(average / photos) for number, photos in photos_with.items()}
    return {name: max([1, *(factors[number] for number in classes)]) for name, classes in new.items()}


def copies_for(copies: int, repeat: float) -> int:
    return min(MAX_COPIES, round((copies + 1) * repeat) - 1)


def table(records: Iterable[Record], classes: Classes) -> list[str]:
    """Each class's labels in these sources, and in their outputs."""
    before: Counter[int] = Counter()
    after: Counter[int] = Counter()
    for record in records:
        for number, (in_source, in_outputs) in record.read_classes().items():
            before[number] += in_source
            after[number] += in_outputs
    width = max([5, *(len(classes.name(number)) for number in before)])
    rows = [
        f"{classes.name(number):<{width}}{count:>11,}{count / before.total():>7.1%}"
        f"{after[number]:>11,}{after[number] / after.total():>7.1%}"
        for number, count in before.most_common()
    ]
    return [f"{'class':<{width}}{'before':>11}{'':7}{'after':>11}", *rows]

"""Join the entries of many images into one COCO file, a piece at a time."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from yolo_augment.formats.coco_file import NAME_KEY
from yolo_augment.formats.description import Classes


class Part(NamedTuple):
    file_name: str
    entry: bytes
    id: int


class _RawEntry(msgspec.Struct):
    image: dict[str, Any]
    annotations: list[dict[str, msgspec.Raw]]  # their numbers are passed on unread


def categories_for(
    classes: Classes, count: int, stated: Mapping[str, Mapping[str, Any]], headings: Sequence[Mapping[str, Any]]
) -> dict[str, dict[str, Any]]:
    """Return each class's category by name: the source's own, or else one whose id counts from 1."""
    categories = {f"\0{place}": dict(heading) for place, heading in enumerate(headings)}  # no class has such a name
    names = list(map(classes.name, range(max(count, len(classes.names)))))
    for name in names:
        categories[name] = dict(stated.get(name) or {"id": None, "name": name, **_keypoint_keys(classes)})
    taken: set[int] = set()
    for category in categories.values():
        number = str(category["id"]).removesuffix(".0")
        category["id"] = int(number) if number.isdecimal() and int(number) not in taken else None
        taken.add(category["id"] or 0)
    free = itertools.count(max(taken, default=0) + 1)
    for category in categories.values():
        category["id"] = next(free) if category["id"] is None else category["id"]
    return categories


def _keypoint_keys(classes: Classes) -> dict[str, Any]:
    if not classes.kpt_shape:
        return {}
    keys: dict[str, Any] = {"keypoints": [str(number + 1) for number in range(classes.kpt_shape[0])], "skeleton": []}
    return keys | ({"flip_idx": list(classes.flip_idx)} if classes.flip_idx else {})


def join(
    parts: Iterable[Part], categories: Mapping[str, dict[str, Any]], other_keys: Mapping[str, Any], faulty: list[str]
) -> Iterator[bytes]:
    """Yield the file. An entry that someone has spoilt is left out, and its image's name is added to `faulty`."""
    encode, decode = msgspec.json.encode, msgspec.json.Decoder(_RawEntry).decode
    categories, images = dict(categories), []
    numbers = itertools.count(1)  # pycocotools takes an id of 0 for no match
    yield encode({"info": {}, "licenses": [], **other_keys})[:-1] + b',"annotations":['
    separator = b"\n"
    for file_name, data, image_id in parts:
        try:
            entry = decode(data)
            names = [msgspec.json.decode(annotation.pop(NAME_KEY), type=str) for annotation in entry.annotations]
            images.append(encode(entry.image | {"id": image_id, "file_name": file_name}))
        except (msgspec.DecodeError, KeyError, UnicodeError):
            faulty.append(file_name)
            continue
        for annotation, name in zip(entry.annotations, names):
            if name not in categories:
                categories[name] = {
                    "id": 1 + max((each["id"] for each in categories.values()), default=0),
                    "name": name,
                }
            ids = {"id": next(numbers), "image_id": image_id, "category_id": categories[name]["id"]}
            yield separator + encode({**annotation, **ids})
            separator = b",\n"
    yield b'\n],"images":[\n' + b",\n".join(images)
    yield b'\n],"categories":' + encode(sorted(categories.values(), key=lambda each: each["id"])) + b"}\n"

"""Divide a COCO file into an entry for each image, without building all its annotations in memory at once."""

import codecs
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from yolo_augment.common.errors import CannotRun
from yolo_augment.formats.description import Classes
from yolo_augment.formats.objects import class_name
from yolo_augment.labels.model import is_flip_idx

SECTIONS = ("images", "annotations", "categories")
NAME_KEY = "category_name"  # in an entry, in place of category_id
_USUAL_KEY = re.compile(rb'"(images|annotations|categories|licenses|info)"\s*:')
_SIDE = re.compile(r"left|right|(?<![a-z])[lr](?![a-z])")
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}
_canonical = msgspec.json.Encoder(order="sorted").encode


class ListedImage(NamedTuple):
    file_name: str
    id: Any
    entry: bytes  # JSON with "image" and "annotations". It has no ids, so only a real edit changes it


class CocoFile(NamedTuple):
    images: list[ListedImage]
    categories: dict[str, dict[str, Any]]  # by class name, in the order of their ids
    headings: list[dict[str, Any]]  # categories that only stand above the others
    other_keys: dict[str, Any]  # info, licenses and the like
    keypoint_count: int
    orphans: int  # annotations of no listed image


def may_be_coco(path: str) -> bool:
    with open(path, "rb") as file:
        return bool(_USUAL_KEY.search(file.read(65_536)))


def read(path: str) -> CocoFile | None:
    """Return None for JSON that is about something else. Raises CannotRun for a damaged file."""
    data = memoryview(Path(path).read_bytes())
    if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        raise CannotRun(f"{path} is UTF-16; save it as UTF-8")
    try:
        try:
            sections = msgspec.json.decode(
                data[3:] if data[:3] == codecs.BOM_UTF8 else data, type=dict[str, msgspec.Raw]
            )
        except msgspec.ValidationError:
            return None
        return _divide(sections, path) if sections.keys() >= set(SECTIONS) else None
    except KeyError as error:
        raise CannotRun(f"{path} is not valid COCO: an image, annotation or category has no {error}") from None
    except msgspec.ValidationError as error:
        raise CannotRun(f"{path} is not valid COCO: {error}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        place = re.search(r"byte (\d+)", str(error))
        near = f", at {bytes(data[max(0, int(place[1]) - 30) : int(place[1]) + 10])!r}" if place else ""
        raise CannotRun(f"{path} is not valid JSON in UTF-8, or is still being written: {error}{near}") from None


def _divide(sections: Mapping[str, msgspec.Raw], path: str) -> CocoFile:
    images = msgspec.json.decode(sections["images"], type=list[dict[str, Any]])
    stated = msgspec.json.decode(sections["categories"], type=list[dict[str, Any]])
    names = _class_names(stated, path)
    annotations = {_key(image["id"]): bytearray() for image in images}
    if len(annotations) < len(images):
        raise CannotRun(f"{path} gives two images the same id, so their annotations cannot be told apart")
    decode = msgspec.json.Decoder(dict[str, Any]).decode
    used, orphans, keypoint_values = set(), 0, 0
    for raw in msgspec.json.decode(sections["annotations"], type=list[msgspec.Raw]):
        annotation = decode(raw)
        annotation.pop("id", None)
        own = annotations.get(_key(annotation.pop("image_id")))
        if own is None:
            orphans += 1
            continue
        if name := names.get(_key(annotation.get("category_id"))):
            del annotation["category_id"]
            annotation[NAME_KEY] = name
            used.add(name)
        if isinstance(keypoints := annotation.get("keypoints"), list):
            keypoint_values = max(keypoint_values, len(keypoints))
        own += b"," + _canonical(annotation)

    listed = []
    for image in images:
        file_name, number = str(image.pop("file_name", None) or image["coco_url"]), image.pop("id")
        entry = b'{"image":%b,"annotations":[%b]}' % (_canonical(image), bytes(annotations.pop(_key(number))[1:]))
        listed.append(ListedImage(file_name, number, entry))
    categories = {names[_key(each["id"])]: each for each in sorted(stated, key=_id_order)}
    headings = [
        categories.pop(name) for name in list(categories) if name not in used and _is_heading(categories[name], stated)
    ]
    other_keys = {key: msgspec.json.decode(value) for key, value in sections.items() if key not in SECTIONS}
    keypoint_count = max([keypoint_values // 3, *(len(each.get("keypoints") or ()) for each in categories.values())])
    return CocoFile(listed, categories, headings, other_keys, keypoint_count, orphans)


def _key(number: Any) -> str:
    """Tools write an id as 7, 7.0 or "7", also within one file."""
    return str(number).removesuffix(".0")


def _id_order(category: Mapping[str, Any]) -> tuple[int, str]:
    return len(_key(category["id"])), _key(category["id"])


def _is_heading(category: Mapping[str, Any], categories: Sequence[Mapping[str, Any]]) -> bool:
    """Roboflow puts the project's name first, as the supercategory of the real classes."""
    if category.get("supercategory") != "none":
        return False
    return any(other is not category and other.get("supercategory") == category["name"] for other in categories)


def _class_names(categories: Sequence[Mapping[str, Any]], path: str) -> dict[str, str]:
    """Return a name for each id. Where categories share one, all but the first have their id added."""
    names: dict[str, str] = {}
    taken = set()
    for category in sorted(categories, key=lambda each: (_is_heading(each, categories), _id_order(each))):
        key, name = _key(category["id"]), class_name("" if category["name"] is None else category["name"])
        if key in names:
            raise CannotRun(f"{path} gives two categories the id {key}")
        names[key] = f"{name} ({key})".strip() if name in taken or not name else name
        taken.add(name)
    return names


def keypoint_classes(categories: Sequence[Mapping[str, Any]], count: int) -> Classes:
    """Return what the categories say about keypoints. Their names give the mirror partners, if all classes agree."""
    posed = [each for each in categories if each.get("keypoints")]
    flips = [each.get("flip_idx") or _mirror_partners(each["keypoints"]) for each in posed]
    agreed = flips and all(flip == flips[0] for flip in flips) and is_flip_idx(flips[0]) and len(flips[0]) == count
    return Classes(kpt_shape=[count, 3] if count else None, flip_idx=flips[0] if agreed else None)


def _mirror_partners(keypoints: Sequence[Any]) -> list[int]:
    """Return nothing unless the names say left and right, and each such one has its partner."""
    names = [str(name).lower() for name in keypoints]
    partners = []
    for name in names:
        partner = _SIDE.sub(lambda side: _OTHER_SIDE[side[0]], name)
        run_together = (
            _OTHER_SIDE.get(name[:1], "?") + name[1:],
            name[:-1] + _OTHER_SIDE.get(name[-1:], "?"),
        )  # LAnkle
        partners.append(partner if partner != name else next((other for other in run_together if other in names), name))
    return [names.index(name) for name in partners] if names != partners and set(names) == set(partners) else []

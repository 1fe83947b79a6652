"""Read and write Pascal VOC's XML. Its corners count pixels from 1, and both belong to the box."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from yolo_augment.common.errors import Rejected
from yolo_augment.common.geometry import Size
from yolo_augment.formats.objects import Annotation, Object, class_name, number
from yolo_augment.labels.model import Labels

CORNERS = ("xmin", "ymin", "xmax", "ymax")
MAX_NESTING = 32
_FLAGS = ("truncated", "difficult", "occluded")
_USUAL_ATTRIBUTES = {"pose": "Unspecified", "truncated": 0, "difficult": 0}  # readers expect them
_WRITTEN_ANEW = ("folder", "filename", "path", "size", "segmented", "object")
_TAG = re.compile(r"[A-Za-z_][A-Za-z0-9_.\-]*")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def starts_like_voc(path: str) -> bool:
    with open(path, "rb") as file:
        return bool(re.search(rb"<annotation[\s>/]", file.read(4096).replace(b"\0", b"")))


def read(data: bytes) -> Annotation:
    """Raises Rejected with the object and the cause."""
    if b"<!ENTITY" in data.replace(b"\0", b""):
        raise Rejected("it declares XML entities, which are not read; write their text out")
    try:
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise Rejected(f"not valid XML in UTF-8: {error}") from None
    if root.tag != "annotation":
        raise Rejected(f"not Pascal VOC, as it starts with <{root.tag}> and not <annotation>")
    width, height = (number((root.findtext(f"size/{key}") or "").strip() or 0, key) for key in ("width", "height"))
    objects = []
    for place, element in enumerate(root.iterfind("object"), 1):
        try:
            objects.append(_object(element))
        except Rejected as error:
            raise Rejected(f"object {place}: {error}") from None
    return Annotation((width, height), objects, _children(root, _WRITTEN_ANEW))


def _object(element: Element) -> Object:
    name = class_name(element.findtext("name") or "")
    if not name or element.find("bndbox") is None:
        raise Rejected("it has no <bndbox>" if name else "it has no <name>")
    left, top, right, bottom = (number(element.findtext(f"bndbox/{key}"), key) for key in CORNERS)
    if max(right, bottom) <= 1:  # normalised, which is refused later, or empty
        left, top = left + 1, top + 1
    left, top = (value - 1 if value < 0 else max(value - 1, 0) for value in (left, top))  # some tools start at 0
    attributes = _children(element, ("name", "bndbox"))
    attributes |= {key: int(attributes[key]) for key in _FLAGS if attributes.get(key) in ("0", "1")}
    if named := element.findall("attributes/attribute"):  # CVAT's form
        attributes["attributes"] = {each.findtext("name", ""): each.findtext("value", "") for each in named}
    is_crowd = attributes.pop("iscrowd", "0") not in ("0", "")
    return Object(name, (left, top, right, bottom), attributes, is_crowd=is_crowd)


def _children(element: Element, without: Sequence[str] = (), depth: int = 0) -> dict[str, Any]:
    if depth > MAX_NESTING:
        raise Rejected(f"it is nested more than {MAX_NESTING} levels deep")
    found: dict[str, list[Any]] = {}
    for child in element:
        if child.tag not in without:
            value = _children(child, depth=depth + 1) if len(child) else (child.text or "").strip()
            found.setdefault(child.tag, []).append(value)
    return {tag: values[0] if len(values) == 1 else values for tag, values in found.items()}


def write(labels: Labels, names: Sequence[str], size: Size, about: Mapping[str, Any], file_name: str) -> bytes:
    """`names` has each row's class."""
    root = Element("annotation")
    others = {key: value for key, value in about.items() if key not in _WRITTEN_ANEW}
    _add(root, {"filename": file_name, **others, "size": {"width": size[0], "height": size[1], "depth": 3}})
    corners = np.rint(labels.boxes * (size * 2)).astype(int)
    firsts = (corners[:, :2] + 1).clip(1, size)
    corners = np.hstack([firsts, corners[:, 2:].clip(firsts, size)])
    for row, box in enumerate(corners.tolist()):
        attributes = _USUAL_ATTRIBUTES | dict(labels.details[row].attributes if labels.details else {})
        attributes |= {key: int(attributes[key]) for key in _FLAGS if isinstance(attributes.get(key), bool)}  # type: ignore[call-overload]
        values = {"name": "", **attributes} | {"name": names[row], "bndbox": dict(zip(CORNERS, box))}
        _add(SubElement(root, "object"), values)
    ElementTree.indent(root, "\t")
    return _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", ElementTree.tostring(root, "unicode")).encode() + b"\n"


def _add(parent: Element, values: Mapping[str, Any]) -> None:
    """A key that cannot be a tag goes among CVAT's named attributes."""
    named = values.get("attributes")
    named = dict(named) if isinstance(named, dict) else {}
    for key, value in values.items():
        if not _TAG.fullmatch(key):
            named[key] = value
        elif key != "attributes" or not isinstance(value, dict):
            for item in value if isinstance(value, list) else [value]:
                child = SubElement(parent, key)
                if isinstance(item, dict):
                    _add(child, item)
                else:
                    child.text = "" if item is None else str(item)
    if named:
        _add(SubElement(parent, "attributes"), {"attribute": [{"name": key, "value": named[key]} for key in named]})

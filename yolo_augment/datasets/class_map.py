"""CLASS_MAP: rename, merge and drop classes."""

import difflib
from collections.abc import Mapping, Sequence

from yolo_augment.common.errors import Fatal
from yolo_augment.common.text import some
from yolo_augment.formats.description import Classes, placeholder_name
from yolo_augment.labels.model import ClassMap

Stated = Mapping[str | int, str | int | None]
Target = int | str | None  # one of the source's classes, a new name, or none


def map_classes(stated: Stated, classes: Classes) -> tuple[Classes, ClassMap | None]:
    """Return the output's classes, and how the numbers change if they do. Raises Fatal for an unknown class.

    Classes that stay keep their order, and a new name takes the place of the first class that gets it.
    """
    numbers = [value for line in stated.items() for value in line if isinstance(value, int)]
    names = list(classes.names) or list(map(placeholder_name, range(max(numbers, default=-1) + 1)))
    targets = _targets(stated, names)
    places: dict[int | str, int] = {target: target for target in targets if isinstance(target, int)}
    places |= {target: targets.index(target) for target in targets if isinstance(target, str)}
    order = sorted(places, key=lambda target: (places[target], isinstance(target, str)))
    if classes.names and not order:
        raise Fatal("CLASS_MAP drops every class")
    table, shift = [-1 if target is None else order.index(target) for target in targets], len(order) - len(names)
    new_names = [target if isinstance(target, str) else names[target] for target in order]
    if classes.is_unnamed:
        new_names = [name if name in order else placeholder_name(number) for number, name in enumerate(new_names)]
    other_keys = dict(classes.other_keys)
    if isinstance(by_class := other_keys.get("kpt_names"), dict):
        other_keys["kpt_names"] = {new: by_class[old] for old, new in enumerate(table) if new >= 0 and old in by_class}
    while table and table[-1] == len(table) - 1 + shift >= 0:  # so that a class that is added later changes nothing
        table.pop()
    class_map = ClassMap(tuple(table), shift) if table else None
    return classes._replace(names=new_names, other_keys=other_keys), class_map


def with_category_names(stated: Stated, ids: Mapping[str, object]) -> Stated:
    """Replace each id by the name of the category that has it. `ids` are by name."""

    def name_of(number: int) -> str:
        names = [name for name, own in ids.items() if str(own).removesuffix(".0") == str(number)]
        if len(names) != 1:
            raise Fatal(f"CLASS_MAP has the id {number}, which {len(names) or 'none'} of the COCO categories have")
        return names[0]

    named: dict[str | int, str | int | None] = {}
    for key, value in stated.items():
        name, target = (
            name_of(key) if isinstance(key, int) else key,
            name_of(value) if isinstance(value, int) else value,
        )
        if named.setdefault(name, target) != target:
            raise _two_lines(name)
    return named


def _two_lines(name: str) -> Fatal:
    return Fatal(f"CLASS_MAP has two lines for {name}, by its name and by its id")


def _targets(stated: Stated, names: Sequence[str]) -> list[Target]:
    changed: dict[int, Target] = {}
    for key, value in stated.items():
        target = value if value is None or (isinstance(value, str) and value not in names) else _find(value, names)[0]
        for number in _find(key, names):
            if changed.setdefault(number, target) != target:
                raise _two_lines(names[number])
    return [changed.get(number, number) for number in range(len(names))]


def _find(key: str | int, names: Sequence[str]) -> list[int]:
    if found := [number for number, name in enumerate(names) if key in (number, name)]:
        return found
    if isinstance(key, int):
        raise Fatal(f"CLASS_MAP has the id {key}, but the dataset's ids run from 0 to {len(names) - 1}")
    close = difflib.get_close_matches(key, names, 1)
    hint = f"did you mean {close[0]!r}?" if close else f"it has {some(names, 20)}" if names else "it has only ids"
    raise Fatal(f"CLASS_MAP names {key!r}, which is no class of the dataset; {hint}")

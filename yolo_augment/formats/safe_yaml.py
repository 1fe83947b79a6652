"""Load a yaml within limits, so that a few lines of aliases or brackets cannot take all the memory."""

import contextlib
from pathlib import Path
from typing import Any

import yaml

from yolo_augment.common.errors import CannotRun
from yolo_augment.formats.description import read_text, refuse_undecodable

MAX_BYTES = 16_000_000
MAX_NESTING = 32
MAX_ALIASED = 1_000_000  # characters that aliases may add


def load(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a yaml's top-level map twice: with every value as text, so that `no` and `010` stay names, and typed."""
    if path.stat().st_size > MAX_BYTES:
        raise CannotRun(f"{path} is larger than {MAX_BYTES // 10**6} MB")
    text = read_text(path)
    if "\0" in text:
        refuse_undecodable(text, path)
    try:
        _check_limits(text, path)
        document = yaml.compose(text, yaml.CSafeLoader)
        if not isinstance(document, yaml.MappingNode):
            return {}, {}
        yaml.constructor.SafeConstructor().flatten_mapping(document)
        as_text = yaml.constructor.BaseConstructor().construct_document(document)
    except yaml.YAMLError as error:
        raise CannotRun(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    typed = dict(as_text)
    for key, node in document.value:
        with contextlib.suppress(yaml.YAMLError, ValueError):  # one with a tag that is not safe stays text
            typed[key.value] = yaml.constructor.SafeConstructor().construct_document(node)
    return as_text, typed


def _check_limits(text: str, path: Path) -> None:
    anchored: dict[str | None, tuple[int, int]] = {}  # the size and depth that an alias to each anchor stands for
    open_nodes: list[_Node] = [_Node(None)]
    aliased = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append(_Node(event.anchor))
            size, depth = 1, 0
        elif isinstance(event, yaml.CollectionEndEvent):
            node = open_nodes.pop()
            size, depth = anchored[node.anchor] = node.size, node.depth + 1
        elif isinstance(event, yaml.ScalarEvent):
            size, depth = anchored[event.anchor] = 1 + len(event.value), 0
        elif isinstance(event, yaml.AliasEvent):
            size, depth = anchored.get(event.anchor, (1, 0))  # an unknown or recursive one is refused later
            aliased += size
        else:
            continue
        parent = open_nodes[-1]
        parent.size, parent.depth = parent.size + size, max(parent.depth, depth)
        if len(open_nodes) + depth > MAX_NESTING + 1:
            raise CannotRun(f"{path} is nested more than {MAX_NESTING} levels deep")
        if aliased > MAX_ALIASED:
            raise CannotRun(f"{path} has aliases that expand to more than {MAX_ALIASED:,} characters")


class _Node:
    def __init__(self, anchor: str | None) -> None:
        self.anchor = anchor
        self.size = 0
        self.depth = 0

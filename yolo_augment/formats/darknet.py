"""Read Darknet's obj.data, and lists of class names."""

import re
from pathlib import Path

from yolo_augment.formats.description import SPLIT_KEYS, Classes, Description, read_text, refuse_undecodable

MAX_BYTES = 1_000_000  # larger files with this suffix are some other program's data
_SETTING = re.compile(r"^[ \t]*(\w+)[ \t]*=[ \t]*(.*?)[ \t]*$", re.MULTILINE)


def read(path: Path) -> Description | None:
    """Return None for a file that names no train or valid list."""
    text = read_text(path) if path.stat().st_size <= MAX_BYTES else ""
    values = {key.lower(): value for key, value in _SETTING.findall(text) if value}
    splits = {split: [values[key]] for key, split in SPLIT_KEYS.items() if key in values}
    if not splits:
        return None
    refuse_undecodable("".join(values.values()), path)
    return Description(splits, names_file=values.get("names", ""))


def read_names(path: Path) -> Classes:
    text = read_text(path)
    refuse_undecodable(text, path)
    return Classes([line.strip() for line in text.splitlines() if line.strip()])


def read_label_map(path: str) -> Classes:
    """CVAT's labelmap.txt has name:colour:parts:actions on each line, and starts with the background."""
    names = [line.partition(":")[0] for line in read_names(Path(path)).names if not line.startswith("#")]
    return Classes([name for name in names if name != "background"])

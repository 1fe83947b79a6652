"""Read the numbers in a YOLO label file, as people and tools really save it."""

import contextlib
import re

from yolo_augment.common.errors import Rejected

Row = tuple[float, ...]  # the class, then the coordinates
MAX_POINTS = 50_000
_FIRST_ROW = re.compile(rb"\W*\d[\d.,eE+-]*([ \t]+[\d.,eE+-]+){4}")
_NOT_NUMERIC = re.compile(r"[^0-9.eE+\-\s]")


class LabelError(Rejected):
    """A label file that cannot be read with certainty."""


def read_rows(data: bytes, max_rows: int) -> dict[int, Row]:
    """Return the rows by line number. Raises LabelError with the line and the cause."""
    if b"\0" in data:
        raise LabelError("line 1: looks like UTF-16 or binary data; save it as UTF-8 text")
    text = data.decode("utf-8-sig", "replace")
    has_other_text = _NOT_NUMERIC.search(text.replace(",", "."))
    rows: dict[int, Row] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if len(line) > 4 * MAX_POINTS and len(line.split(maxsplit=2 * MAX_POINTS + 1)) > 2 * MAX_POINTS + 1:
            raise LabelError(f"line {number}: more than {MAX_POINTS:,} points in one polygon")
        with_points = line.replace(",", ".")
        try:
            if has_other_text and _NOT_NUMERIC.search(with_points):  # float() would take nan, inf and 1_0
                raise ValueError
            row = tuple(map(float, with_points.split()))
        except ValueError:
            raise LabelError(f"line {number}: {_describe_text(line)}: {line[:60]!r}") from None
        if row:
            rows[number] = row
            if len(rows) > max_rows:
                raise LabelError(f"line {number}: more than {max_rows:,} rows (MAX_LABEL_ROWS)")
    return rows


def starts_like_labels(path: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return bool(_FIRST_ROW.match(file.read(200)))
    return False


def _describe_text(line: str) -> str:
    if re.search(r"\b(nan|inf|infinity)\b", line, re.IGNORECASE):
        return "holds NaN or infinity"
    if re.match(r"\s*[^\W\d]", line):
        return "starts with a word, like a class name or a header, where a class number belongs"
    if re.search(r";|,\s|,\S*,", line):
        return "values are separated by commas or semicolons, not spaces"
    return "holds something that is not a number"

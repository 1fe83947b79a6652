"""Small pieces of wording for messages."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """Escape control characters and undecodable bytes, so that a file name cannot act on a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def count(number: int, one: str, many: str = "") -> str:
    """Return "1 copy" or "1,200 copies"."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def some(names: Sequence[str], most: int = 5) -> str:
    """Return the first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def size(number_of_bytes: float) -> str:
    return f"{number_of_bytes / 1e9:,.1f} GB" if number_of_bytes >= 1e9 else f"{number_of_bytes / 1e6:,.1f} MB"

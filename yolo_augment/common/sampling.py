"""Pick a few items that stand for many."""

from collections.abc import Sequence


def spread[Item](items: Sequence[Item], most: int) -> list[Item]:
    """Return up to this many items, at even steps."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]

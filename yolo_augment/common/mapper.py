"""What lower layers need of a pool."""

from collections.abc import Callable, Sequence
from typing import Protocol


class Mapper(Protocol):
    """Processes or threads."""

    def map[Item, Value](self, function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value | Exception]: ...

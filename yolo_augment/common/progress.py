"""How a long step tells whoever watches how far it has come."""

import contextlib
from collections.abc import Callable, Iterator

Advance = Callable[[int], object]
Progress = Callable[[int, str], contextlib.AbstractContextManager[Advance]]  # takes the total, and a title


@contextlib.contextmanager
def unwatched(total: int, title: str) -> Iterator[Advance]:
    yield lambda done: None

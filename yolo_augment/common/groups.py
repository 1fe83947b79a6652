"""Union-find: numbers that are joined into groups. A group goes by its lowest number."""

import numpy as np


class Groups:
    def __init__(self, count: int) -> None:
        self._parents = np.arange(count)

    def of(self, items: np.ndarray) -> np.ndarray:
        roots = self._parents[items]
        while not np.array_equal(above := self._parents[roots], roots):
            self._parents[roots] = self._parents[above]  # halves the path, so that a long chain is walked once
            roots = self._parents[roots]
        self._parents[items] = roots
        return roots

    def all(self) -> list[int]:
        return list(self.of(np.arange(len(self._parents))).tolist())

    def join(self, one: int, other: int) -> None:
        if one != other:
            low, high = sorted(self.of(np.array([one, other])))
            self._parents[high] = low

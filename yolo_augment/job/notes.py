"""Notes for the user. One that the last pass gave too is not repeated."""

import logging
from collections.abc import Iterable

log = logging.getLogger(__name__)


class Notes:
    def __init__(self) -> None:
        self._given: set[str] = set()
        self._given_before: set[str] = set()

    def start_pass(self) -> None:
        self._given_before, self._given = self._given, set()

    def keep_all(self) -> None:
        """Say that the last pass's notes still hold, in a pass that skips the steps which gave them."""
        self._given |= self._given_before

    def state(self, notes: Iterable[str]) -> None:
        """Give notes on how things stand."""
        for note in notes:
            if note not in self._given and note not in self._given_before:
                log.info("%s", note)
            self._given.add(note)

    def report(self, note: str) -> None:
        """Give a note on something that was just done."""
        log.info("%s", note)

"""The journal's records, by name. They stay on the disk, and only their stamps and traits are kept in memory."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from os import fsencode

from yolo_augment.output import schema
from yolo_augment.output.record import Record, Traits

PAGE = 2000  # rows


class Records(Mapping[str, Record]):
    """Ask `traits` and `stamps` about many sources, and this mapping about few: each record is read from the disk."""

    def __init__(self, db: sqlite3.Connection) -> None:
        """Reads every row once. Raises Damaged."""
        self._db = db
        self.stamps: dict[str, int] = {}
        self.traits: dict[str, Traits] = {}
        self._shared: dict[Traits, Traits] = {}
        self._counts: Counter[Traits] = Counter()
        for record in self.each():
            self.add(record)

    def __getitem__(self, name: str) -> Record:
        if name not in self.traits:
            raise KeyError(name)
        row = self._db.execute(f"SELECT * FROM sources WHERE name = {schema.TEXT}", [fsencode(name)]).fetchone()
        if row is None:
            raise schema.Damaged("a row is missing")
        return schema.read_source(row)

    def __contains__(self, name: object) -> bool:
        return name in self.traits

    def __iter__(self) -> Iterator[str]:
        return iter(self.traits)

    def __len__(self) -> int:
        return len(self.traits)

    @property
    def distinct_traits(self) -> Collection[Traits]:
        return self._counts.keys()

    @property
    def image_count(self) -> int | None:
        """How many images the output should hold, or None if some records lack a file."""
        if any(traits.lacks_a_file for traits in self._counts):
            return None
        return sum(traits.output_count * count for traits, count in self._counts.items())

    def first_check_after(self, time: int) -> int | None:
        query = "SELECT min(checked) FROM sources WHERE checked > ?"
        checked: int | None = self._db.execute(query, [time]).fetchone()[0]
        return checked

    def count(self, test: Callable[[Traits], object]) -> int:
        return sum(count for traits, count in self._counts.items() if test(traits))

    def names_with(self, test: Callable[[Traits], object]) -> list[str]:
        passed = {id(traits) for traits in self._shared.values() if test(traits)}
        return [name for name, traits in self.traits.items() if id(traits) in passed] if passed else []

    def having(self, test: Callable[[Traits], object]) -> list[Record]:
        return [self[name] for name in self.names_with(test)]

    def each(self) -> Iterator[Record]:
        """Go through all the records, much sooner than by their names."""
        for page in self.pages():
            yield from map(schema.read_source, page)

    def pages(self, columns: str = "*") -> Iterator[list[schema.Row]]:
        """Yield the rows as they are stored. One that is saved meanwhile moves to the end, and is not given again."""
        after, last = 0, self._db.execute("SELECT max(rowid) FROM sources").fetchone()[0]
        query = f"SELECT rowid, {columns} FROM sources WHERE rowid > ? AND rowid <= ? ORDER BY rowid LIMIT {PAGE}"
        while page := self._db.execute(query, [after, last]).fetchall():
            after = page[-1][0]
            yield [row[1:] for row in page]

    def add(self, record: Record) -> None:
        """Take note of a record that has been saved."""
        if record.name in self.traits:
            self._uncount(self.traits[record.name])
        traits = record.traits
        traits = self._shared.setdefault(traits, traits)
        self._counts[traits] += 1
        self.stamps[record.name], self.traits[record.name] = record.stamp, traits

    def remove(self, name: str) -> None:
        self._uncount(self.traits.pop(name))
        del self.stamps[name]

    def _uncount(self, traits: Traits) -> None:
        self._counts[traits] -= 1
        if not self._counts[traits]:
            del self._counts[traits], self._shared[traits]

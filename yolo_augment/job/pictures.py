"""Find the sources that show the same picture, with thumbnails that are made once and kept in the journal."""

import contextlib
import functools
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from yolo_augment.common.errors import Rejected
from yolo_augment.common.mapper import Mapper
from yolo_augment.common.progress import Progress, unwatched
from yolo_augment.datasets.source import ReadLimits, Source, digest_of, read_image, read_image_file
from yolo_augment.images import compare, search
from yolo_augment.images.decode import open_image
from yolo_augment.images.thumbnail import THUMBNAIL_SIDE, form_of, thumbnails
from yolo_augment.output.journal import Journal, Picture
from yolo_augment.output.record import Record

# What the journal keeps for each thumbnail of a picture.
_KEPT = np.dtype([("thumbnail", np.uint8, THUMBNAIL_SIDE**2), ("form", "<u4")])
_CHUNK = 1024


class ImageFile(NamedTuple):
    name: str  # the source's
    stamp: int
    path: str  # empty if only its thumbnail is left

    @classmethod
    def of_source(cls, source: Source) -> "ImageFile":
        return cls(source.name, source.stamp, source.image)

    @classmethod
    def of_output(cls, record: Record, output: str) -> "ImageFile":
        """A source that is gone lives on in its original in the output, unless that was cut into tiles."""
        return cls(record.name, record.stamp, "" if any(record.parts) else record.original(output))


@dataclass
class Album:
    """The pictures of some files, without those that cannot be read. A letterboxed one has several rows."""

    files: list[ImageFile]
    digests: list[str]
    index: search.Index

    def part(self, rows: Sequence[int]) -> "Album":
        return Album([self.files[row] for row in rows], [self.digests[row] for row in rows], self.index.part(rows))

    def only(self, names: Collection[str]) -> "Album":
        return self.part([row for row, file in enumerate(self.files) if file.name in names])

    def without(self, names: Collection[str]) -> "Album":
        return self.part([row for row, file in enumerate(self.files) if file.name not in names])


class Pictures:
    def __init__(
        self, journal: Journal | None, pool: Mapper, limits: ReadLimits, progress: Progress = unwatched
    ) -> None:
        self._progress = progress
        self._journal = journal
        self._pool = pool
        self._limits = limits

    def album(self, files: Iterable[ImageFile]) -> Album:
        files, digests, kept = list(files), [], bytearray()
        readable: list[ImageFile] = []
        for file, picture in self._all_pictures(files):
            if picture:
                views = len(picture.thumbnail) // _KEPT.itemsize
                kept += picture.thumbnail
                readable += [file] * views
                digests += [picture.digest] * views
        rows = np.frombuffer(kept, _KEPT)
        return Album(readable, digests, search.Index(rows["thumbnail"], rows["form"].copy()))

    def twins(
        self, queries: Album, references: Album, matters: Callable[[str, str], bool] = operator.ne
    ) -> dict[str, str]:
        """Return, by name, a reference that is the same picture as each query that has one."""
        return dict(self.twin_pairs(queries, references, matters, most=1))

    def twin_pairs(
        self, queries: Album, references: Album, matters: Callable[[str, str], bool], most: int | None = None
    ) -> list[tuple[str, str]]:
        """Return the names of the queries and references that are the same picture, up to `most` for each query."""
        by_digest: dict[str, str] = {}
        for digest, file in zip(references.digests, references.files):
            by_digest.setdefault(digest, file.name)
        found = {}
        for digest, file in zip(queries.digests, queries.files):
            if digest in by_digest and matters(file.name, by_digest[digest]):
                found[file.name] = by_digest[digest]
        rest = queries.without(found)
        comparisons = []
        for row, columns in search.twin_candidates(rest.index, references.index).items():
            file = rest.files[row]
            candidates = [references.files[column] for column in columns]
            if others := [other for other in candidates if matters(file.name, other.name)]:
                comparisons.append((file, others))
        pairs = list(found.items())
        answers = self._pool.map(functools.partial(_twins_among, self._limits, most), comparisons)
        for (file, _), twins in zip(comparisons, answers):
            if isinstance(twins, list):
                pairs += [(file.name, twin) for twin in twins]
        return pairs

    def twins_across(self, train: Album, held_out: Album, changed: Collection[str] | None = None) -> dict[str, str]:
        """Return a held-out twin for each training photo that has one. With `changed`, one of the two must be in it."""
        tried: set[tuple[str, str]] = set()

        def is_untried(one: str, other: str) -> bool:
            is_new = (other, one) not in tried and (one, other) not in tried
            tried.add((one, other))
            return is_new

        found = self.twins(train if changed is None else train.only(changed), held_out, is_untried)
        # Among a fixed camera's frames, a resized twin is the nearest only as seen from itself. So look both ways.
        asking = held_out if changed is None else held_out.only(changed)
        while asking.files and (reverse := self.twins(asking, train.without(found), is_untried)):
            found |= {name: twin for twin, name in reverse.items()}
            asking = asking.only(reverse)  # these may have more twins, and even very many
            found |= self.twins(train.without(found), asking, is_untried)
        return found

    def _all_pictures(self, files: list[ImageFile]) -> Iterator[tuple[ImageFile, Picture | None]]:
        with self._progress(len(files) if len(files) > _CHUNK else 0, "Looking for the same pictures") as advance:
            for start in range(0, len(files), _CHUNK):
                chunk = files[start : start + _CHUNK]
                yield from zip(chunk, self._pictures(chunk))
                advance(len(chunk))

    def _pictures(self, files: list[ImageFile]) -> list[Picture | None]:
        known = [self._journal.picture(file.name, file.stamp) if self._journal else None for file in files]
        missing = [row for row, picture in enumerate(known) if not picture or not _is_whole(picture)]
        made = self._pool.map(functools.partial(_make_picture, self._limits), [files[row] for row in missing])
        fresh = []
        for row, picture in zip(missing, made):
            known[row] = None if isinstance(picture, Exception) else picture
            if isinstance(picture, Picture):
                fresh.append((files[row].name, picture))
        if self._journal and fresh:
            self._journal.save_pictures(fresh)
        return known


def _is_whole(picture: Picture) -> bool:
    return len(picture.thumbnail) > 0 and len(picture.thumbnail) % _KEPT.itemsize == 0


def _make_picture(limits: ReadLimits, file: ImageFile) -> Picture:
    data = read_image_file(file.path, limits)
    image = open_image(data, limits.max_megapixels)
    form = form_of(image).to_bytes(4, "little")
    return Picture(file.stamp, digest_of(data), b"".join(thumbnail + form for thumbnail in thumbnails(image)))


def _twins_among(limits: ReadLimits, most: int | None, comparison: tuple[ImageFile, list[ImageFile]]) -> list[str]:
    file, candidates = comparison
    image = read_image(file.path, limits).decoded()
    twins: list[str] = []
    for candidate in candidates:
        if len(twins) == most:
            break
        with contextlib.suppress(OSError, Rejected):  # it has gone since its thumbnail was made
            # What cannot be compared any more is taken for a twin, which is the safe side.
            if not candidate.path or compare.same_picture(image, read_image(candidate.path, limits)):
                twins.append(candidate.name)
    return twins

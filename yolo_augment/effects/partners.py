"""The other photos that one source's copies can take pixels from."""

import contextlib
from collections.abc import Callable, Sequence
from random import Random

from yolo_augment.common.errors import Rejected
from yolo_augment.common.geometry import fit
from yolo_augment.images.decode import SourceImage
from yolo_augment.photo import Photo


class PartnerPool:
    """`read` returns the parts of one of `count` sources. Each is read when it is first drawn, and decoded once."""

    def __init__(self, count: int = 0, read: Callable[[int], Sequence[Photo]] = lambda index: ()) -> None:
        self._count, self._read = count, read
        self._parts: dict[int, Sequence[Photo]] = {}
        self._decoded: dict[tuple[str, int], Photo] = {}

    def draw(self, host: Photo, long_side: int, rng: Random, with_objects: bool) -> Photo:
        """Return a partner no larger than this. The host stands in for one that is faulty, unsuited or missing."""
        with contextlib.suppress(Rejected, OSError):
            if self._count:
                index = rng.randrange(self._count)
                if index not in self._parts:
                    self._parts[index] = ()  # which stands if it cannot be read
                    self._parts[index] = self._read(index)
                if parts := [part for part in self._parts[index] if len(part.labels.classes) or not with_objects]:
                    return self._shrunk(rng.choice(parts), long_side)
        return self._shrunk(host, long_side)

    def _shrunk(self, photo: Photo, long_side: int) -> Photo:
        key = photo.name, long_side
        if key not in self._decoded:
            size = fit(photo.image.size, long_side)
            shrunk_by = photo.shrunk_by * max(photo.image.size) / max(size)
            self._decoded[key] = photo._replace(image=SourceImage(size, photo.image.resized(size)), shrunk_by=shrunk_by)
        return self._decoded[key]

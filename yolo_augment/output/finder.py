"""Find the source that a file in the output stems from, where no journal says so."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from yolo_augment.datasets.source import ReadLimits, Source, file_digest, image_part, read_image, read_label
from yolo_augment.formats.yolo_text import read_rows
from yolo_augment.images.compare import same_picture
from yolo_augment.output.names import TILE_POSITION, fallback_stem, own_stem
from yolo_augment.output.record import Record

MOST_NAMESAKES = 200


class SourceFinder:
    """Finds the source of an output's image: by its bytes under any name, or by its pixels under a like name."""

    def __init__(self, sources: Iterable[Source], limits: ReadLimits) -> None:
        self._limits = limits
        self._by_stem: dict[str, list[Source]] = {}
        self._by_size: dict[int, list[Source]] = {}
        for source in sources:
            self._by_stem.setdefault(own_stem(source.name), []).append(source)
            self._by_stem.setdefault(fallback_stem(source.name), []).append(source)
            self._by_size.setdefault(source.size, []).append(source)
        self._digests: dict[str, str] = {}

    def named_like(self, path: str) -> Sequence[Source]:
        return self._by_stem.get(own_stem(path), [])[:MOST_NAMESAKES]

    def has_record(self, record: Record, output: str) -> bool:
        original, *_ = record.outputs
        candidates = [*self.named_like(record.name), *self._by_size.get(original.image.size, [])]
        if any(self._digest(source.image) == image_part(record.digest) for source in candidates):
            return True
        return self.has_picture(record.original(output))

    def has_picture(self, path: str) -> bool:
        tile = TILE_POSITION.fullmatch(own_stem(path))
        if tile and tile[1] in self._by_stem:  # a tile cannot be compared with its photo
            return True
        with contextlib.suppress(OSError):
            if any(self._digest(s.image) == self._digest(path) for s in self._by_size.get(os.path.getsize(path), [])):
                return True
        for source in self.named_like(path):
            with contextlib.suppress(Exception):  # an unreadable file matches nothing
                if same_picture(read_image(path, self._limits), read_image(source.image, self._limits)):
                    return True
        return False

    def has_labels(self, image_path: str, label_path: str) -> bool:
        for source in self.named_like(image_path):
            with contextlib.suppress(Exception):
                theirs, ours = (self._objects(data) for data in (Path(label_path).read_bytes(), read_label(source)))
                if ours and ours == theirs:
                    return True
        return False

    def _objects(self, data: bytes) -> set[tuple[float, ...]]:
        """The script writes five decimals."""
        rows = read_rows(data, self._limits.max_label_rows).values()
        return {tuple(round(value, 5) for value in row) for row in rows}

    def _digest(self, path: str) -> str:
        if path not in self._digests:
            self._digests[path] = file_digest(path) or f"unreadable {path}"
        return self._digests[path]

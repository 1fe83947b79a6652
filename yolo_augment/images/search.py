"""Find look-alikes among many thumbnails.

A thumbnail's descriptor is the thumbnail less its blur, at unit length, so that the dot product of two says how alike
they are. The search multiplies short sketches of the descriptors, block by block, and looks closer only at the hits.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from yolo_augment.common.groups import Groups
from yolo_augment.images.thumbnail import THUMBNAIL_SIDE

NEAR = 0.62  # unrelated photos stay under 0.52, and neighbouring video frames reach 0.7 or more
SKETCH_NEAR = 0.55
SKETCH_TWIN = 0.8
SKETCH_LENGTH = 128  # the lowest frequencies
BLUR_SIGMA = 2
FLATNESS = 8.0  # one more coordinate, the same for all: it gives pictures with no detail a direction, and a common one
MOST_TWIN_DIFFERENCE = 20  # levels, in any pixel of the thumbnails
MOST_SPREAD_DIFFERENCE = 64  # aliasing moves them further, but all over, where an object moves a few pixels
MOST_PEAK = 14  # times the root mean square, for a difference that is all over
SHORTLIST = 256
CANDIDATES = 4  # for each picture: the likeliest twins of its own form, and as many of other forms
# Resizing moves a thumbnail more than a faint object does, so among one camera's frames a resized twin can rank low.
FURTHER_CANDIDATES = 1000  # of other forms, shared among the pictures of one search
_ROWS, _COLUMNS = 512, 16_384  # of a block of scores
_WHOLE_ROWS = 128  # of a block that spans all the references
_SAMPLE_STEP = 16


class Index:
    """Thumbnails, one to a row, with their sketches. `forms` has the `form_of` each one's image."""

    def __init__(self, thumbnails: np.ndarray, forms: np.ndarray | None = None) -> None:
        self.thumbnails = thumbnails
        self.forms = np.zeros(len(thumbnails), np.uint32) if forms is None else forms

    @functools.cached_property
    def sketches(self) -> np.ndarray:
        sketches = np.empty((len(self), SKETCH_LENGTH), np.float32)
        for start in range(0, len(self), _COLUMNS):
            rows = slice(start, start + _COLUMNS)
            sketches[rows] = _unit(self.thumbnails[rows].astype(np.float32) @ _sketch_basis())
        return sketches

    def part(self, rows: Sequence[int]) -> "Index":
        """Return these rows, which must be in order."""
        if len(rows) == len(self):
            return self
        taken = np.array(rows, int)
        return Index(self.thumbnails[taken], self.forms[taken])

    def __len__(self) -> int:
        return len(self.thumbnails)

    def descriptors(self, rows: np.ndarray) -> np.ndarray:
        squares = self.thumbnails[rows].reshape(-1, THUMBNAIL_SIDE, THUMBNAIL_SIDE).astype(np.float32)
        return _unit(_detail(squares).reshape(len(rows), -1))


def nearest(queries: Index, references: Index) -> np.ndarray:
    """Return, for each query, a reference that is a near copy of it, or -1."""
    found = np.full(len(queries), -1)
    for rows, columns, scores in _blocks(queries, references):
        open_rows = found[rows] < 0
        for row, column in _confirmed(queries, rows[open_rows], references, columns, scores[open_rows] > SKETCH_NEAR):
            found[row] = column
    return found


def near_groups(index: Index) -> np.ndarray:
    """Return a group number for each row. Near copies share one, and so do chains of them."""
    groups = Groups(len(index))
    for rows, columns, scores in _blocks(index, index, earlier_only=True):
        hits = scores > SKETCH_NEAR
        # Each round links every row to one more group. So a fixed camera's frames cost one link each, not all pairs.
        while hits.any():
            hits &= groups.of(rows)[:, None] != groups.of(columns)
            for row, column in _confirmed(index, rows, index, columns, hits):
                groups.join(row, column)
    return groups.of(np.arange(len(index)))


def twin_candidates(queries: Index, references: Index) -> dict[int, list[int]]:
    """Return, for each query that has any, the references that could be the same picture: the likeliest first."""
    found: dict[int, list[int]] = {}
    further: dict[int, list[int]] = {}
    for top in range(0, len(queries) if len(references) else 0, _WHOLE_ROWS):
        scores = queries.sketches[top : top + _WHOLE_ROWS] @ references.sketches.T
        for row in (top + np.flatnonzero(scores.max(1) > SKETCH_TWIN)).tolist():
            thumbnail, own_scores = queries.thumbnails[row], scores[row - top]
            reformed = np.flatnonzero(references.forms != queries.forms[row])
            others, _ = _ranked(thumbnail, references, reformed[_shortlist(own_scores[reformed])])
            own_scores[reformed] = 0
            alike, is_close = _ranked(thumbnail, references, _shortlist(own_scores))
            if closest := list(itertools.compress(alike, is_close))[:CANDIDATES] + others[:CANDIDATES]:
                found[row] = closest
            if others[CANDIDATES:] and len(further) <= FURTHER_CANDIDATES:
                further[row] = others[CANDIDATES:]
    for row, others in further.items():
        found[row] += others[: FURTHER_CANDIDATES // len(further)]
    return found


def _shortlist(scores: np.ndarray) -> np.ndarray:
    """Return the columns with the highest scores, in order. A sample gives a floor, which spares sorting them all."""
    floor, sample = SKETCH_TWIN, scores[::_SAMPLE_STEP]
    if len(sample) > SHORTLIST:
        floor = max(floor, np.partition(sample, -SHORTLIST)[-SHORTLIST])
    columns = np.flatnonzero(scores >= floor)
    if len(columns) > SHORTLIST:
        columns = np.sort(columns[np.argpartition(scores[columns], -SHORTLIST)[-SHORTLIST:]])
    return columns


def _ranked(thumbnail: np.ndarray, references: Index, columns: np.ndarray) -> tuple[list[int], list[bool]]:
    """Return the columns, the closest to this thumbnail first, and whether saving again explains each difference."""
    if not len(columns):
        return [], []
    others = references.thumbnails[columns]
    differences = cv2.absdiff(others, np.broadcast_to(thumbnail, others.shape).copy())
    levels = differences.astype(np.float32)
    peaks, errors = differences.max(1), np.vecdot(levels, levels)
    allowed = np.clip(MOST_PEAK * np.sqrt(errors / len(thumbnail)), MOST_TWIN_DIFFERENCE, MOST_SPREAD_DIFFERENCE)
    order = np.argsort(errors, kind="stable")
    return columns[order].tolist(), (peaks <= allowed)[order].tolist()


def _blocks(
    queries: Index, references: Index, earlier_only: bool = False
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield row numbers, column numbers and sketch scores, for only those rows that have a hit."""
    for top in range(0, len(queries), _ROWS):
        rows = np.arange(top, min(top + _ROWS, len(queries)))
        end = rows[-1] if earlier_only else len(references)
        for left in range(0, end, _COLUMNS):
            columns = np.arange(left, min(left + _COLUMNS, end))
            scores = queries.sketches[rows] @ references.sketches[left : left + len(columns)].T
            if earlier_only and columns[-1] >= top:
                own = max(0, top - left)
                scores[:, own:][columns[own:] >= rows[:, None]] = 0
            has_hit = scores.max(1) > SKETCH_NEAR
            if has_hit.any():
                yield rows[has_hit], columns, scores[has_hit]


def _confirmed(
    queries: Index, rows: np.ndarray, references: Index, columns: np.ndarray, hits: np.ndarray
) -> list[tuple[int, int]]:
    """Return one near copy among each row's hits, if it has one. The hits that were looked at are cleared."""
    pairs: list[tuple[int, int]] = []
    trying = np.flatnonzero(hits.any(1))
    while len(trying):
        first = hits[trying].argmax(1)
        hits[trying, first] = False
        scores = (queries.descriptors(rows[trying]) * references.descriptors(columns[first])).sum(1)
        near = scores > NEAR
        pairs += zip(rows[trying[near]].tolist(), columns[first[near]].tolist())
        trying = trying[~near]
        trying = trying[hits[trying].any(1)]
        if len(trying) and np.count_nonzero(hits[trying]) > 4 * len(trying):  # many to go: score them all at once
            wanted = np.flatnonzero(hits[trying].any(0))
            scores = queries.descriptors(rows[trying]) @ references.descriptors(columns[wanted]).T
            hits[np.ix_(trying, wanted)] &= scores > NEAR
            trying = trying[hits[trying].any(1)]
    return pairs


def _unit(vectors: np.ndarray) -> np.ndarray:
    """Scale to unit length. The first coordinate, which carries next to nothing, becomes FLATNESS."""
    vectors[:, 0] = FLATNESS
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _detail(squares: np.ndarray) -> np.ndarray:
    blur = _blur_matrix()
    return squares - blur @ squares @ blur.T


@functools.cache
def _blur_matrix() -> np.ndarray:
    return cv2.GaussianBlur(np.eye(THUMBNAIL_SIDE, dtype=np.float32), (1, 0), 0, sigmaY=BLUR_SIGMA)


@functools.cache
def _sketch_basis() -> np.ndarray:
    """Return the matrix that takes a thumbnail to the lowest frequencies of its detail."""
    pixels = np.eye(THUMBNAIL_SIDE**2, dtype=np.float32).reshape(-1, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    spectra = np.array([cv2.dct(square).ravel() for square in _detail(pixels)])
    frequencies = np.hypot(*np.mgrid[:THUMBNAIL_SIDE, :THUMBNAIL_SIDE]).ravel()
    return spectra[:, np.argsort(frequencies, kind="stable")[:SKETCH_LENGTH]]

"""Tell a damaged JPEG from one that only has harmless quirks.

Decoders fill missing data with grey and at most warn. libjpeg reports only its first warning, so a harmless one would
hide real damage behind it: the quirks are therefore removed, and what remains must decode with no warning at all.
"""

import itertools
import re

import simplejpeg

from yolo_augment.common.errors import Rejected

APP0, ICC, SOS, EOI = 0xE0, 0xE2, 0xDA, 0xD9
SEQUENTIAL_FRAMES = (0xC0, 0xC1, 0xC9)
PROGRESSIVE_FRAMES = (0xC2, 0xCA)
FEW_STRAY_BYTES = 8  # more than this after a scan, unless all alike, is picture data that the decoder lost track of
READ_AHEAD_BYTES = 16  # the decoder has taken up to 8 bytes that it does not need, and does not count them as stray
_SEGMENT = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_STRAY = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")


def first_warning(data: bytes) -> str | None:
    """Return libjpeg's first warning or error. Decoding to an eighth in grey still reads every coefficient."""
    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        if "memory" in str(error).lower():
            raise MemoryError from None
        return str(error)
    return None


def without_quirks(data: bytes) -> bytes:
    """Return the same picture in a form that decodes with no warning. Raises Rejected if it is damaged."""
    segments = _tidy_segments(data)
    problem = first_warning(b"".join(segments))
    for index, segment in enumerate(segments[:-1]):
        stray = _STRAY.search(problem or "")
        if stray and segment[1] == SOS and segments[index + 1][1] == int(stray[2], 16):
            count = int(stray[1])
            if count <= FEW_STRAY_BYTES or _is_padding(segment, count):
                trimmed = [*segments[:index], segment[:-count], *segments[index + 1 :]]
                remaining = first_warning(b"".join(trimmed))
                if remaining is None or _STRAY.search(remaining):
                    segments, problem = trimmed, remaining
    if problem and "subsampling" in problem:
        raise Rejected("the JPEG has a rare chroma sampling that cannot be checked for damage; save it again")
    if problem:
        raise Rejected(f"the JPEG is cut short or damaged ({problem})")
    return b"".join(segments)


def _is_padding(scan: bytes, count: int) -> bool:
    """Whether its last bytes are filler that the picture ended before. A wiped part, too, decodes as some picture."""
    filler = len(scan) - len(scan.rstrip(scan[-1:]))
    return count <= filler <= count + READ_AHEAD_BYTES


def _tidy_segments(data: bytes) -> list[bytes]:
    """Return the segments, each scan with its data, less stray bytes and header values that mean nothing."""
    segments, position, sequential = [data[:2]], 2, False
    while found := _SEGMENT.search(data, position):
        start, marker = found.start(), found[0][1]
        if marker == EOI:
            return [*segments, found[0]]
        position = start + 2 + int.from_bytes(data[start + 2 : start + 4], "big")
        segment = data[start:position]
        sequential |= marker in SEQUENTIAL_FRAMES
        if marker == APP0 and segment[4:9] == b"JFIF\0":
            segment = segment[:9] + b"\1" + segment[10:]  # the only revision that libjpeg knows
        elif marker == SOS:
            if sequential:
                segment = segment[:-3] + b"\0\x3f\0"  # unused fields, which some phones leave at zero
            scan_end = _SEGMENT.search(data, position)
            segment += data[position : scan_end.start() if scan_end else None]
            position = start + len(segment)
        if marker != ICC:
            segments.append(segment)
    # The decoder notices a scan that is cut short, but not that later scans of a progressive JPEG are missing.
    if not sequential and not _has_every_scan(segments):
        raise Rejected("the JPEG is cut short (it has no end marker)")
    return [*segments[:-1], segments[-1].removesuffix(b"\xff"), bytes([0xFF, EOI])]


def _has_every_scan(segments: list[bytes]) -> bool:
    """Return whether a progressive JPEG's scans bring every coefficient of every component to its last bit."""
    frames = [segment for segment in segments if segment[1] in PROGRESSIVE_FRAMES and len(segment) > 9]
    finished: set[tuple[int, int]] = set()
    for segment in segments:
        if segment[1] == SOS and len(segment) > 4 and len(segment) > 8 + 2 * segment[4]:
            count = segment[4]
            first, last, bits = segment[5 + 2 * count : 8 + 2 * count]
            if bits & 0x0F == 0:
                finished.update(itertools.product(segment[5 : 5 + 2 * count : 2], range(first, last + 1)))
    return bool(frames) and len(finished) == 64 * frames[0][9]

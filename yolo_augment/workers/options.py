"""Which devices to use, and how much of them."""

import re
from dataclasses import dataclass
from enum import StrEnum


class Encoder(StrEnum):
    AUTO = "auto"
    GPU = "gpu"
    CPU = "cpu"


@dataclass(frozen=True)
class DeviceOptions:
    device: tuple[str, ...]  # from parse_devices
    encoder: str
    workers: int
    ray: str | None
    gpu_memory_gb: float | None
    num_augmentations: int
    jpeg_quality: int


def parse_devices(value: object) -> tuple[str, ...]:
    """Read "gpu,cpu", or a list of such names, as ("gpu:0", "cpu"). Raises ValueError for anything else."""
    words = value.split(",") if isinstance(value, str) else value
    if not (isinstance(words, list | tuple) and words and all(isinstance(word, str) for word in words)):
        raise ValueError
    names = []
    for word in (word.strip().lower() for word in words):
        if card := re.fullmatch(r"gpu(?::(\d+))?", word):
            word = f"gpu:{int(card[1] or 0)}"
        elif word not in ("cpu", "dali-cpu") and (word != "auto" or len(words) > 1):
            raise ValueError
        names.append(word)
    return tuple(dict.fromkeys(names))


def card_number(name: str) -> int | None:
    return int(name.removeprefix("gpu:")) if name.startswith("gpu:") else None

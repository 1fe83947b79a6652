"""Random streams that no two processes share, however they came by their copy."""

import os
import random
import sys
from typing import Any


class Draws:
    """Seed and rank decide them in the process that made this. A PyTorch worker adds its seed; any other, chance."""

    def __init__(self, seed: int | None) -> None:
        if seed is not None and (isinstance(seed, bool) or not hasattr(seed, "__index__")):
            raise TypeError(f"seed must be a whole number or None, not {seed!r}")
        self.is_seeded = seed is not None
        self.seed = random.SystemRandom().getrandbits(62) if seed is None else int(seed)
        self._seeds = random.Random(self.seed)
        self._process = os.getpid()
        self._rank = self._rank_in_seeds = 0

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker has no process group to ask for its rank."""
        return vars(self) | {"_rank": _rank() or self._rank}

    def next(self) -> random.Random:
        """Return a stream for one copy. Threads may share this object."""
        if self._process != os.getpid():
            self._process = os.getpid()
            self._mix_in(_process_seed())
        if (rank := _rank() or self._rank) != self._rank_in_seeds:
            self._rank_in_seeds = rank
            self._mix_in(f"rank {rank}")
        return random.Random(self._seeds.getrandbits(64))

    def _mix_in(self, text: str) -> None:
        self._seeds = random.Random(f"{self._seeds.getrandbits(64)}/{text}")


def _process_seed() -> str:
    torch: Any = sys.modules.get("torch")
    worker = torch and torch.utils.data.get_worker_info()
    return str(worker.seed) if worker else os.urandom(16).hex()  # a worker's is new in each epoch


def _rank() -> int:
    torch: Any = sys.modules.get("torch")
    if torch and torch.distributed.is_available() and torch.distributed.is_initialized():
        return int(torch.distributed.get_rank())
    stated = os.environ.get("RANK", "")
    return int(stated) if stated.isdecimal() else 0

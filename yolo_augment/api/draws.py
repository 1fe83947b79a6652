"""Random streams that no two processes share, however they came by their copy."""

import os
import random
import sys
from typing import Any


class Draws:
    """The seed alone decides them in the process that made this. A PyTorch worker adds its seed; any other, chance."""

    def __init__(self, seed: int | None) -> None:
        if seed is not None and (isinstance(seed, bool) or not hasattr(seed, "__index__")):
            raise TypeError(f"seed must be a whole number or None, not {seed!r}")
        self.seed = random.SystemRandom().getrandbits(63) if seed is None else int(seed)
        self._process = os.getpid()
        self._seeds = random.Random(self.seed)

    def next(self) -> random.Random:
        """Return a stream for one copy. Threads may share this object."""
        if self._process != os.getpid():
            self._seeds, self._process = random.Random(f"{self._seeds.getrandbits(64)}/{_process_seed()}"), os.getpid()
        return random.Random(self._seeds.getrandbits(64))


def _process_seed() -> str:
    torch: Any = sys.modules.get("torch")
    if worker := torch and torch.utils.data.get_worker_info():  # its seed is new in each epoch, and alike on all ranks
        has_ranks = torch.distributed.is_available() and torch.distributed.is_initialized()
        return f"{worker.seed}/{torch.distributed.get_rank() if has_ranks else os.environ.get('RANK')}"
    return os.urandom(16).hex()

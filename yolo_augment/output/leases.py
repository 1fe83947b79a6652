"""Leases: how a worker on another machine is kept out of the output once it has been given up on.

Such a worker cannot be killed for certain. So it reaches the output only through a link of its own, and when that is
gone, the file system itself refuses whatever it would create, rename or delete.
"""

import os
import secrets
import shutil
from pathlib import Path

from yolo_augment.output.files import PRIVATE, cannot_write

PREFIX = "lease-"


def grant(output: str) -> str:
    """Return a new path that leads to the output folder."""
    lease = f"{output}/{PRIVATE}/{PREFIX}{secrets.token_hex(8)}"
    try:
        os.symlink(os.path.relpath(os.path.realpath(output), os.path.realpath(f"{output}/{PRIVATE}")), lease)
    except OSError as error:
        raise cannot_write(output, error) from None
    return lease


def revoke(lease: str | Path) -> None:
    if os.path.islink(lease):
        os.unlink(lease)
    else:  # the empty folders that a late worker has made in its place
        shutil.rmtree(lease, ignore_errors=True)


def revoke_all(output: str) -> None:
    for lease in Path(output, PRIVATE).glob(f"{PREFIX}*"):
        revoke(lease)

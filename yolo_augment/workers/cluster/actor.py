"""The Ray actor. It travels by value and imports this tool late, so that a node which lacks the tool can say so."""

import hashlib
import pickle
from pathlib import Path
from typing import Any

USERS_TO_EDIT = ("augment.py", "config.py")


def installed_version() -> str:
    """Two checkouts can differ and have one version number, so the code itself counts."""
    try:
        import yolo_augment
        from yolo_augment import __version__
    except ImportError:
        return "no yolo-augment"
    package, digest = Path(yolo_augment.__file__).parent, hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        if str(path.relative_to(package)) not in USERS_TO_EDIT:
            digest.update(path.read_bytes())
    return f"yolo-augment {__version__} (code {digest.hexdigest()[:8]})"


class Actor:
    def __init__(self) -> None:
        self._node: Any = None

    def start(self, version: str, packed_assignment: bytes) -> tuple[str, str]:
        """Return this node's id, and why it cannot do this work, or ""."""
        import ray

        node_id = ray.get_runtime_context().get_node_id()
        try:
            if (found := installed_version()) != version:
                return node_id, f"it has {found}, and this machine has {version}"
            from yolo_augment.workers.cluster.node import Node

            self._node = Node(pickle.loads(packed_assignment))
        except Exception as error:
            is_worded = type(error).__module__.startswith("yolo_augment")
            return node_id, str(error) if is_worded else f"{type(error).__name__}: {error}"
        return node_id, ""

    def run(self, tasks: list[Any]) -> Any:
        """Return None if Ray has restarted this actor since `start`."""
        return self._node and self._node.run(tasks)

    def cancel(self) -> None:
        if self._node:
            self._node.cancel()

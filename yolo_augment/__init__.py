"""Augment a YOLO dataset offline. docs/architecture.md has the map."""

__version__ = "0.2.0.dev0"

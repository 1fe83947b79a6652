"""What augment.py calls, one job a file. docs/architecture.md has the map."""

__version__ = "0.1.0"

"""Benchmarks. docs/performance.md has their commands and current figures."""

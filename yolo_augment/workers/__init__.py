"""Run tasks on CPU cores and GPUs, all drawing from one queue."""

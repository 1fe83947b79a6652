"""Find a dataset's sources, and read one."""

"""The Python API. It prints nothing, and leaves the settings of the process alone."""

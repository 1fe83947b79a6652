"""The errors that the tool expects, by how much they stop."""


class CannotRun(Exception):
    """Nothing can be done until the user acts. The message is one line that names the cause."""


class Rejected(Exception):
    """One source cannot be used. All the others still are."""


class DeviceError(Exception):
    """A GPU, or DALI's CPU back end, failed on work that OpenCV can still do."""

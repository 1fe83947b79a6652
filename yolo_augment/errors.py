"""The two ways in which the tool says no."""


class CannotRun(Exception):
    """Nothing can be done until the user acts. The message is one line that names the cause."""


class Rejected(Exception):
    """One source cannot be used. All the others still are."""

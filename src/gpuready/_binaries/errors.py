"""How a reader gives up."""


class UnreadableBinaryError(Exception):
    """Not a whole binary of a kind that we read, or a damaged one."""

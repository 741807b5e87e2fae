"""How a reader gives up."""


class UnreadableBinaryError(Exception):
    """Not a whole binary of a kind that we read, or a damaged one."""


class OpaqueBinaryError(UnreadableBinaryError):
    """Nothing is wrong with it, but we cannot tell which GPUs its code is for."""

import os

from pqkx._errors import FailedPreconditionError


class ForkGuard:
    """Tells the process that made it from a forked child, which has none of gRPC's threads."""

    def __init__(self) -> None:
        self._pid = os.getpid()

    @property
    def forked(self) -> bool:
        return os.getpid() != self._pid

    def check(self) -> None:
        if self.forked:
            raise FailedPreconditionError(
                "this Client was made before a fork; make each process's Client after the last "
                "fork, or start processes with multiprocessing's 'spawn' method"
            )

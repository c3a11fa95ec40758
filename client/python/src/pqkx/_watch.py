import threading
from collections.abc import Iterable, Iterator

from pqkx._errors import DeadlineExceededError, UnavailableError
from pqkx._key import PeerKey
from pqkx._states import News, States


class Watch:
    """Drains a stream on a thread, so that old keys never queue up for a slow reader."""

    def __init__(self, stream: Iterable[News]) -> None:
        self._changed = threading.Condition()
        self._states = States()
        threading.Thread(target=self._drain, args=[stream], daemon=True).start()

    def changes(self, first_timeout: float) -> Iterator[PeerKey]:
        with self._changed:
            if not self._changed.wait_for(lambda: self._states.heard, first_timeout):
                raise DeadlineExceededError(f"the daemon did not answer in {first_timeout} s")
        while True:
            with self._changed:
                while not (change := self._states.take()):
                    self._changed.wait(self._states.longest_wait())
            yield change

    def _drain(self, stream: Iterable[News]) -> None:
        try:
            for news in stream:
                with self._changed:
                    self._states.hear(news)
                    self._changed.notify()
            raise UnavailableError("the daemon ended the watch")
        except Exception as failure:
            with self._changed:
                self._states.fail(failure)
                self._changed.notify()

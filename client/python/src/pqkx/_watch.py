import threading
from collections.abc import Iterable, Iterator

from pqkx._errors import DeadlineExceededError, UnavailableError
from pqkx._key import Key, expiry, now
from pqkx.v1 import keys_pb2

# Python's timed waits stand still while the machine is suspended, so the clock is read this often.
_LONGEST_WAIT = 1.0


class Watch:
    """Drains a WatchKey stream on a thread, so that old keys never queue up for a slow reader."""

    def __init__(self, stream: Iterable[bytes]) -> None:
        self._changed = threading.Condition()
        self._has_news = False
        self._key: keys_pb2.Key | None = None
        self._expires = 0.0
        self._failure: Exception | None = None
        threading.Thread(target=self._drain, args=[stream], daemon=True).start()

    def changes(self, first_timeout: float) -> Iterator[Key | None]:
        with self._changed:
            if not self._changed.wait_for(lambda: self._has_news, first_timeout):
                raise DeadlineExceededError(f"the daemon did not answer in {first_timeout} s")
        key = self._take()
        yield key
        while True:
            with self._changed:
                until_expiry = min(self._expires - now(), _LONGEST_WAIT) if key else None
                self._changed.wait_for(lambda: self._has_news, until_expiry)
            last, key = key, self._take()
            if (key and key.id) != (last and last.id):
                yield key

    def _take(self) -> Key | None:
        with self._changed:
            self._has_news = False
            if self._failure:
                raise self._failure
            left = self._expires - now()
            if self._key is None or left <= 0:
                return None
            return Key(self._key.id, self._key.secret, left)

    def _drain(self, stream: Iterable[bytes]) -> None:
        try:
            for reply in map(keys_pb2.WatchKeyResponse.FromString, stream):
                self._publish(reply.key if reply.HasField("key") else None)
            raise UnavailableError("the daemon ended the watch")
        except Exception as failure:
            self._publish(None, failure)

    def _publish(self, key: keys_pb2.Key | None, failure: Exception | None = None) -> None:
        with self._changed:
            self._key, self._failure, self._has_news = key, failure, True
            self._expires = 0 if key is None else expiry(key)
            self._changed.notify()

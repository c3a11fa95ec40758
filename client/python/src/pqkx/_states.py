import heapq
from collections import OrderedDict
from collections.abc import Iterable

from pqkx._key import Key, PeerKey, expiry, now
from pqkx.v1 import keys_pb2

News = Iterable[keys_pb2.PeerKey]

# Python's timed waits stand still while the machine is suspended, so the clock is read this often.
_LONGEST_WAIT = 1.0


class States:
    """Each peer's newest rotating key, and which of them a watch's reader has yet to see.

    It times each key's expiry, so a daemon that hangs cannot keep a key alive.
    """

    def __init__(self) -> None:
        self.heard = False
        self._failure: Exception | None = None
        self._newest: dict[str, tuple[str, bytes, float] | None] = {}
        self._shown_ids: dict[str, str | None] = {}
        self._unseen: OrderedDict[str, None] = OrderedDict()
        self._removed: OrderedDict[str, None] = OrderedDict()
        self._expiries: list[tuple[float, str]] = []

    def hear(self, news: News) -> None:
        self.heard = True
        self._note_expiries()
        for change in news:
            self._unseen[change.peer] = None
            if change.removed:
                self._newest.pop(change.peer, None)
                if change.peer in self._shown_ids:
                    del self._shown_ids[change.peer]
                    self._removed[change.peer] = None
            elif change.HasField("key"):
                expires = expiry(change.key)
                self._newest[change.peer] = (change.key.id, change.key.secret, expires)
                heapq.heappush(self._expiries, (expires, change.peer))
            else:
                self._newest[change.peer] = None

    def fail(self, failure: Exception) -> None:
        self.heard = True
        self._failure = failure

    def take(self) -> PeerKey | None:
        """The next change, as it stands now. Raises what ended the stream."""
        if self._failure:
            raise self._failure
        # First, or a new host's key under an old name would pass for a rotation.
        if self._removed:
            return PeerKey(self._removed.popitem(last=False)[0], None, removed=True)
        self._note_expiries()
        while self._unseen:
            peer, _ = self._unseen.popitem(last=False)
            if peer not in self._newest:
                continue
            key = self._key_in_force(peer)
            key_id = key.id if key else None
            if peer not in self._shown_ids or self._shown_ids[peer] != key_id:
                self._shown_ids[peer] = key_id
                return PeerKey(peer, key)
        return None

    def longest_wait(self) -> float | None:
        """Until `take` should be asked again, even if nothing is heard."""
        return min(self._expiries[0][0] - now(), _LONGEST_WAIT) if self._expiries else None

    def _key_in_force(self, peer: str) -> Key | None:
        if not (newest := self._newest[peer]):
            return None
        key_id, secret, expires = newest
        left = expires - now()
        return Key(key_id, secret, left) if left > 0 else None

    def _note_expiries(self) -> None:
        while self._expiries and self._expiries[0][0] <= now():
            self._unseen[heapq.heappop(self._expiries)[1]] = None

"""Creates and racing claims at a hub's replicas, and a checker for what they were told."""

import itertools
import random
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from harness import PATIENCE_SECONDS
from wire import Client, Code, grpc

RECONNECT_SOON = [
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 200),
]
UNSURE = (Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED, Code.CANCELLED, Code.UNKNOWN)


@dataclass
class History:
    made: list = field(default_factory=list)  # (id, secret), once its maker has acknowledged it.
    given: list = field(default_factory=list)  # (id, secret, request id)
    agreements: list = field(default_factory=list)  # (fault, seconds from its end)

    def violations(self):
        secrets = dict(self.made)
        claimers = Counter(key_id for key_id, _ in {(each[0], each[2]) for each in self.given})
        found = {
            "made twice": [key for key, n in Counter(key for key, _ in self.made).items() if n > 1],
            "claimed twice": [key for key, n in claimers.items() if n > 1],
            "lost": [key for key in secrets if key not in claimers],
            "altered": [key for key, secret, _ in self.given if secrets.get(key) != secret],
            "slow to agree": [each for each in self.agreements if each[1] > 10],
        }
        return {kind: cases for kind, cases in found.items() if cases}


class Load:
    """Each key waits a while, so that faults come between its making and its claims."""

    def __init__(self, hub, peers):
        self.history = History()
        self.replicas = [Client(replica.socket, RECONNECT_SOON) for replica in hub]
        self.peers = {peer.name: Client(peer.socket) for peer in peers}
        self._waiting = deque()
        self._requests = itertools.count()
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(48)
        self._jobs = []

    def make_at_peer(self, name, fresh=False):
        key = self.peers[name].create("hub", fresh=fresh, timeout=10)
        self.history.made.append((key.id, key.secret))
        return key.id

    def make_at_replica(self, name, replica):
        key = self.replicas[replica].create(name, timeout=2)
        self.history.made.append((key.id, key.secret))
        return key.id

    def claim(self, clients, maker, key_id):
        """As an application should: it asks the next in turn until it has a sure answer."""
        request_id = f"request-{next(self._requests)}"
        deadline = time.monotonic() + PATIENCE_SECONDS
        for client in itertools.cycle(clients):
            try:
                key = client.claim(maker, key_id, request_id=request_id, timeout=2)
            except grpc.RpcError as error:
                if error.code() == Code.NOT_FOUND:
                    return
                assert error.code() in UNSURE and time.monotonic() < deadline, error
                time.sleep(0.05)
            else:
                self.history.given.append((key.id, key.secret, request_id))
                return

    def __enter__(self):
        self._jobs = [self._pool.submit(self._make, name) for name in self.peers for _ in range(2)]
        self._claimer = threading.Thread(target=self._claim_in_turn)
        self._claimer.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._claimer.join()
        for job in list(self._jobs):
            job.result()
        while self._waiting:
            self._race(*self._waiting.popleft()[1:])
        for job in self._jobs:
            job.result()
        self._pool.shutdown()

    def _make(self, name):
        dice = random.Random()
        while not self._stopping.wait(0.05):
            kind = dice.choice(["handshake", "instant", "replica"])
            try:
                if kind == "replica":
                    made = (
                        "hub",
                        name,
                        self.make_at_replica(name, dice.randrange(len(self.replicas))),
                    )
                else:
                    made = name, "hub", self.make_at_peer(name, fresh=kind == "handshake")
            except grpc.RpcError:
                continue  # Nobody was promised that key.
            if dice.random() < 0.5:
                self._race(*made)
            else:
                self._waiting.append((time.monotonic() + 8, *made))

    def _claim_in_turn(self):
        while not self._stopping.wait(0.05):
            while self._waiting and self._waiting[0][0] < time.monotonic():
                self._race(*self._waiting.popleft()[1:])

    def _race(self, maker, claimer, key_id):
        orders = [self.replicas[n:] + self.replicas[:n] for n in range(len(self.replicas))]
        for clients in orders if claimer == "hub" else [[self.peers[claimer]]]:
            self._jobs.append(self._pool.submit(self.claim, clients, maker, key_id))

    def await_agreement(self, fault):
        """Notes the time until every replica serves, and holds a new key of each peer's."""
        ended = time.monotonic()
        old = {name: peer.peer("hub").key.id for name, peer in self.peers.items()}
        while old and time.monotonic() < ended + PATIENCE_SECONDS:
            time.sleep(0.05)
            old = {name: key for name, key in old.items() if self._common_key(name) in (None, key)}
        self.history.agreements.append((fault, round(time.monotonic() - ended, 1)))

    def _common_key(self, name):
        try:
            watches = [replica.watch(name, timeout=2) for replica in self.replicas]
            keys = [next(watch).key for watch in [*watches, self.peers[name].watch("hub")]]
            serving = all(replica.status().etcd.serving for replica in self.replicas)
        except grpc.RpcError:
            return None
        agree = all(key.secret == keys[0].secret != b"" for key in keys)
        return keys[0].id if serving and agree else None

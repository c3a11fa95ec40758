"""A sensor that calls a hub over an emulated link, and ways to watch their rotating key."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise

import bench
from harness import Host
from packet_link import FAR_IP, PacketLink, Shape, joined
from wire import Client

interrupted = threading.Event()


def pause(seconds: float) -> None:
    if interrupted.wait(seconds):
        raise InterruptedError("interrupted")


def wait_for(condition: Callable[[], object], what: str, seconds: float) -> None:
    started = time.monotonic()
    while not condition():
        waited = time.monotonic() - started
        if waited > seconds:
            raise TimeoutError(f"no {what} in {seconds:.0f} s")
        pause(max(0.02, waited / 100))  # Little work, and an error of 1% at most.


@dataclass
class History:
    """What the two daemons held while they were watched, at one look a second."""

    changes: list[float] = field(default_factory=list)  # When the hub was seen with a new key.
    longest_disagreement: float = 0
    lapsed: bool = False  # One of them was without a key.


class Pair:
    def __init__(self, sensor: Host, hub: Host, link: PacketLink) -> None:
        self.sensor, self.hub, self.link = sensor, hub, link
        hub.add_peer(sensor)
        hub.start(listen=f"{FAR_IP}:7448")
        sensor.start()
        self._clients = {host: Client(host.socket) for host in (sensor, hub)}

    def rotate(self, every: str, *flags: str) -> None:
        self.sensor.add_peer(self.hub, "--rotate", every, *flags)

    def restart(self, host: Host, down_for: float = 0) -> None:
        host.daemon.stop(signal.SIGKILL)
        pause(down_for)
        self._clients[host] = Client(host.start().socket)

    def key_ids(self) -> tuple[bytes, bytes]:
        """The sensor's and the hub's. An empty one stands for no key."""
        sensor, hub = self._clients.values()
        return sensor.peer("hub").key.id, hub.peer("sensor").key.id

    def agree(self, seconds: float = 120) -> float:
        """Waits until both hold the same key, and returns the time."""

        def agreed() -> bool:
            hers, his = self.key_ids()
            return bool(hers) and hers == his

        try:
            wait_for(agreed, "common key", seconds)
        except TimeoutError as error:
            said = self._clients[self.sensor].peer("hub").last_error
            raise TimeoutError(f"{error} ({said})") from None
        return time.monotonic()

    def watch(self, seconds: float) -> History:
        started = last_agreed = time.monotonic()
        history, last_key = History(), self.key_ids()[1]
        while time.monotonic() < started + seconds:
            pause(1)
            (hers, his), now = self.key_ids(), time.monotonic()
            history.lapsed |= not (hers and his)
            if his and his != last_key:
                history.changes.append(now)
                last_key = his
            if hers == his:
                last_agreed = now
            history.longest_disagreement = max(history.longest_disagreement, now - last_agreed)
        return history

    def bytes_between(self, start: float, end: float) -> int:
        """IP bytes in both directions, with those that were lost."""
        return sum(packet.size for packet in self.link.packets if start <= packet.time < end)

    def bursts(self, quiet: float = 1.5) -> list[float]:
        """When each packet was sent that ended a silence."""
        times = [packet.time for packet in self.link.packets]
        return times[:1] + [b for a, b in pairwise(times) if b - a > quiet]

    def connections(self) -> list[float]:
        """When the sensor began each one."""
        began: dict[int | None, float] = {}
        for packet in self.link.packets:
            if packet.opens:
                began.setdefault(packet.near_port, packet.time)
        return list(began.values())

    def attempts(self) -> list[float]:
        """When the sensor began a connection, or broke a silence on one with an Offer."""
        bursts = set(self.bursts())
        offers = (p.time for p in self.link.packets if p.outbound and p.size > 1000)
        return sorted({*self.connections(), *bursts.intersection(offers)})


@contextmanager
def over(shape: Shape) -> Iterator[Pair]:
    """Both daemons run and the hub knows the sensor, which has yet to be told of the hub."""
    with bench.hosts() as new_host:
        sensor, hub = new_host("sensor"), new_host("hub")
        with joined(sensor, hub, shape) as link:
            yield Pair(sensor, hub, link)

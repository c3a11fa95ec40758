#!/usr/bin/python3
"""Times a peer's handshakes while one other loopback address sends all that it can, and weighs a
stranger's connection."""

import argparse
import multiprocessing
import selectors
import socket
import struct
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress

import bench
import wire
from harness import Host
from wire import Http2

Row = tuple[str, str, bool]
STRANGER = "127.0.0.2"
CONNECTIONS = 64
STREAMS_PER_CONNECTION = 32  # Together they fill limits.streams.
OFFERS_PER_STREAM = 40  # They fit in a stream's first window, and in limits.attempts.


class Flooder:
    """A connection that answers each Answer with a new Offer, as far as flow control allows."""

    def __init__(self, port, offer):
        self.connection = Http2(port, source=STRANGER)
        self._frames = self.connection.frames()
        self._offer, self._window = offer, 65535
        self._sent, self._ready = {}, deque()
        for _ in range(STREAMS_PER_CONNECTION):
            self._open()
        self._send()

    def _open(self):
        self._ready.append(self.connection.open())
        self._sent[self._ready[-1]] = 0

    def _send(self):
        while self._ready and self._window >= len(self._offer) + 5:
            if (stream := self._ready.popleft()) in self._sent:
                self.connection.send_message(stream, self._offer)
                self._sent[stream] += 1
                self._window -= len(self._offer) + 5

    def read(self):
        kind, flags, stream, payload = next(self._frames)
        if kind == Http2.WINDOW_UPDATE and stream == 0:
            self._window += int.from_bytes(payload, "big")
        if kind == Http2.DATA:
            self.connection.send(Http2.WINDOW_UPDATE, 0, 0, len(payload).to_bytes(4, "big"))
        if stream in self._sent:
            refused = kind == Http2.HEADERS and flags & 1
            if refused or (kind == Http2.DATA and self._sent[stream] == OFFERS_PER_STREAM):
                self.connection.send(Http2.RESET, 0, stream, bytes(4))
                del self._sent[stream]
                self._open()
            elif kind == Http2.DATA:
                self._ready.append(stream)
        self._send()


def send_offers(port: int) -> None:
    selector = selectors.DefaultSelector()
    for _ in range(CONNECTIONS):
        flooder = Flooder(port, wire.offer("x-wing"))
        selector.register(flooder.connection.socket, selectors.EVENT_READ, flooder)
    while True:
        for ready, _ in selector.select():
            ready.data.read()


def sender_of(frames: bytes) -> Callable[[int], None]:
    """It sends them on many connections at once, reads the replies, and then starts afresh."""
    everything = Http2.PREFACE + Http2.frame(Http2.SETTINGS, 0, 0) + frames

    def send(port: int) -> None:
        selector = selectors.DefaultSelector()
        while True:
            while len(selector.get_map()) < CONNECTIONS:
                made = socket.create_connection(("127.0.0.1", port), source_address=(STRANGER, 0))
                made.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                made.setblocking(False)
                events = selectors.EVENT_READ | selectors.EVENT_WRITE
                selector.register(made, events, [made, memoryview(everything)])
            for ready, events in selector.select():
                connection, rest = ready.data
                with suppress(ConnectionError):
                    if events & selectors.EVENT_READ and connection.recv(1 << 20):
                        continue
                    if rest:
                        ready.data[1] = rest[connection.send(rest) :]
                        continue
                selector.unregister(connection)
                connection.close()

    return send


def message(stream: int, length: int, flags: int = 0) -> bytes:
    """Only its prefix."""
    return Http2.frame(Http2.DATA, flags, stream, struct.pack(">BI", 0, length))


def calls(path: str) -> bytes:
    return b"".join(
        Http2.request(stream, path) + message(stream, 0, flags=1) for stream in range(1, 100_000, 2)
    )


FLOODS = {
    "offers": send_offers,
    "health-checks": sender_of(calls("/grpc.health.v1.Health/Check")),
    "headers": sender_of(
        Http2.frame(Http2.HEADERS, 0, 1) + Http2.frame(9, 0, 1, b"\0\1x\1v" * 3000) * 1400
    ),
    "pings": sender_of(Http2.frame(Http2.PING, 0, 0, bytes(8)) * 100_000),
    "tiny-frames": sender_of(
        Http2.request(1) + message(1, 60_000) + Http2.frame(Http2.DATA, 0, 1, b"x") * 59_999
    ),
    "connections": sender_of(b""),
}


def handshakes(alice: Host, count: int) -> dict[str, float]:
    result = alice.json("handshake", "--peer", "bob", "--count", count, timeout=600)
    return result["latency_us"]


def under_flood(alice: Host, bob: Host, name: str, count: int) -> Iterator[Row]:
    idle = handshakes(alice, count)["p50"]
    flooder = multiprocessing.get_context("fork").Process(target=FLOODS[name], args=(bob.port,))
    flooder.start()
    try:
        time.sleep(1)
        started, cpu = time.monotonic(), bench.cpu_seconds(bob.daemon)
        flooded = handshakes(alice, count)
        cores = (bench.cpu_seconds(bob.daemon) - cpu) / (time.monotonic() - started)
        lasted = flooder.is_alive()
    finally:
        flooder.kill()
        flooder.join()
    median, longest = flooded["p50"], flooded["max"] / 1000
    yield f"{name}: cores that the daemon used", f"{cores:.2f}", lasted
    figure = f"{median:.0f} / {idle:.0f} us = {median / idle:.1f}"
    yield "  a peer's median handshake, over an idle one", figure, median <= 5 * idle
    yield "  its longest", f"{longest:.1f} ms", longest <= 100


def fill_with_messages(connection: Http2) -> None:
    for size in [60_000] * 3 + [8000] * 4 + [1000] * 8:
        connection.send_message(connection.open(), bytes(size - 1), claimed_length=size)


def fill_with_handshakes(connection: Http2) -> None:
    for _ in range(128):
        stream = connection.open()
        connection.send_message(stream, wire.offer("x-wing"))
        connection.next_on(stream)


def fill_with_replies(connection: Http2) -> None:
    connection.send(Http2.SETTINGS, 0, 0, b"\0\4\0\0\0\0")  # Each stream's window is 0.
    for _ in range(100):
        connection.send_message(connection.open("/pqkx.v1.ExchangeService/GetInfo"), b"")


def memory(new_host: Callable[[str], Host], count: int = 200) -> Iterator[Row]:
    for name, fill in {
        "nothing": lambda _: None,
        "unfinished messages": fill_with_messages,
        "unfinished handshakes": fill_with_handshakes,
        "replies that it does not take": fill_with_replies,
    }.items():
        host = wire.write_settings(new_host(name.split()[-1]), {"streams": 100_000}).start()
        host.pqkx("handshake", host.address)
        before = wire.memory_mib(host.daemon, "RssAnon")
        with ExitStack() as cleanup:
            for _ in range(count):
                connection = cleanup.enter_context(Http2(host.port, STRANGER))
                fill(connection)
                connection.send(Http2.PING, 0, 0, bytes(8))
                assert connection.next_of(Http2.PING), "the daemon hung up"
            kib = (wire.memory_mib(host.daemon, "RssAnon") - before) * 1024 / count
        yield f"a connection with {name}", f"{kib:.0f} KiB", kib <= 256


def main() -> None:
    parts = [*FLOODS, "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)} (default: all)")
    parser.add_argument("--count", type=int, default=2000, help="handshakes to time")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no part is named {unknown.pop()}")

    with bench.hosts() as new_host:
        alice, bob = new_host("alice"), new_host("bob").start()
        alice.add_peer(bob)
        bob.add_peer(alice)
        rows: list[Row] = []
        for part in options.parts or parts:
            rows += (
                memory(new_host)
                if part == "memory"
                else under_flood(alice, bob, part, options.count)
            )
        peak = wire.memory_mib(bob.daemon, "VmHWM")
        bench.report(*rows, ("the flooded daemon's peak memory", f"{peak:.0f} MiB", peak <= 128))


if __name__ == "__main__":
    main()

#!/usr/bin/python3
"""Times a peer's keys while another loopback address keeps every stream of a pqkxd busy."""

import argparse
import multiprocessing
import selectors
import statistics
import time
from collections import deque
from contextlib import suppress

import bench
import wire
from wire import Client, Http2

STREAMS_PER_CONNECTION = 128
OFFERS_PER_STREAM = 40  # They fit in a stream's first window, and in limits.attempts.


class Flooder:
    """A connection that answers each Answer with a new Offer, as far as flow control allows."""

    def __init__(self, port, offer):
        self.connection = Http2(port, source="127.0.0.2")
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


def flood(port, streams, seconds):
    end, selector = time.monotonic() + seconds, selectors.DefaultSelector()
    for _ in range(streams // STREAMS_PER_CONNECTION):
        flooder = Flooder(port, wire.offer("x-wing"))
        selector.register(flooder.connection.socket, selectors.EVENT_READ, flooder)
    while time.monotonic() < end:
        for ready, _ in selector.select(1):
            ready.data.read()


def flood_with_tiny_frames(port, streams, seconds):
    """Sends messages that never end, one byte to a frame."""
    end, held = time.monotonic() + seconds, deque(maxlen=streams // 64)
    while time.monotonic() < end:
        with suppress(OSError):  # The daemon resets connections, or stops reading them.
            held.append(connection := Http2(port, source="127.0.0.2"))
            connection.socket.settimeout(1)
            for _ in range(64):
                stream = connection.open()
                connection.send_message(stream, b"", claimed_length=60_000)
                connection.socket.sendall(Http2.frame(Http2.DATA, 0, stream, b"x") * 9000)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=2048, help="the daemon's default limit")
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--tiny-frames", action="store_true", help="in place of Offers")
    options = parser.parse_args()

    with bench.hosts() as new_host:
        alice, bob = new_host("alice").start(), new_host("bob").start("--metrics", "127.0.0.1:0")
        alice.add_peer(bob)
        bob.add_peer(alice)
        flooder = multiprocessing.Process(
            target=flood_with_tiny_frames if options.tiny_frames else flood,
            args=(bob.port, options.streams, options.seconds),
        )
        flooder.start()
        client, waits, most_streams = Client(alice.socket), [], 0
        time.sleep(1)
        started, cpu = time.monotonic(), bench.cpu_seconds(bob.daemon)
        while flooder.is_alive():
            most_streams = max(most_streams, wire.read_metrics(bob)["pqkx_open_streams"])
            asked = time.monotonic()
            client.create("bob")
            waits.append(1000 * (time.monotonic() - asked))
            time.sleep(0.05)
        cores = (bench.cpu_seconds(bob.daemon) - cpu) / (time.monotonic() - started)
        peak = wire.memory_mib(bob.daemon, "VmHWM")
        bench.report(
            ("streams open", f"{most_streams:.0f}", flooder.exitcode == 0),
            ("cores that the daemon used", f"{cores:.2f}", True),
            ("its peak resident memory", f"{peak:.0f} MiB", True),
            (
                f"wait for a key, median and longest of {len(waits)}",
                f"{statistics.median(waits):.0f} and {max(waits):.0f} ms",
                max(waits) < 1000,
            ),
        )


if __name__ == "__main__":
    main()

#!/usr/bin/python3
"""Usage: instant.py [time|memory]

Times an instant CreateKey against an empty call on the same socket, and watches both daemons'
memory while a million keys are made and claimed. Needs the target instant_calls.
"""

import socket
import sys
import time
from collections.abc import Iterator

import bench
from fleet import join, wait_for_key
from harness import BUILD, Host
from relays import TcpRelay
from wire import memory_mib

CALLS = BUILD / "bin/instant_calls"
Row = tuple[str, str, bool]


class DistantRelay(TcpRelay):
    """Each way takes `delay` seconds."""

    delay = 0.0

    def _pump(self, source: socket.socket, sink: socket.socket, cuts: int) -> None:
        relay = self

        class Late:
            shutdown = sink.shutdown

            def sendall(self, data: bytes) -> None:
                time.sleep(relay.delay)
                sink.sendall(data)

        super()._pump(source, Late(), cuts)


def times(hub: Host, sensor: Host, relay: DistantRelay) -> Iterator[Row]:
    for link, delay in ("loopback", 0), ("600 ms round trip", 0.3), ("link down", None):
        if delay is None:
            relay.cut()
        relay.delay = delay or 0
        for maker, peer in (hub, sensor), (sensor, hub):
            printed = maker.run(CALLS, 5000, maker.socket, peer.name).stdout
            empty, instant = map(float, printed.split())
            figure = f"{instant:.1f} / {empty:.1f} us = {instant / empty:.2f}"
            yield f"on the {maker.name}, {link}", figure, instant <= 1.3 * empty


def memory(hub: Host, sensor: Host) -> Iterator[Row]:
    def resident_after(keys: int) -> list[float]:
        hub.run(CALLS, keys, hub.socket, "sensor", sensor.socket, "hub", timeout=3600)
        return [memory_mib(host.daemon) for host in (hub, sensor)]

    start, end = resident_after(10_000), resident_after(1_000_000)
    for who, before, after in zip(("maker", "claimer"), start, end, strict=True):
        figure = f"{before:.1f} to {after:.1f} MiB"
        yield f"the {who}, over a million keys", figure, after - before < 1


def main() -> None:
    parts = sys.argv[1:] or ["time", "memory"]
    with bench.hosts() as new_host:
        hub, sensor = new_host("hub").start(), new_host("sensor").start(listen="off")
        with DistantRelay(hub.port) as relay:
            flags = ["--endpoint", relay.address, "--rotate", "6h", "--instant"]
            join(sensor, hub.json("invite", *flags, "--keepalive", "off")["token"])
            wait_for_key(hub, sensor)
            rows = list(times(hub, sensor, relay)) if "time" in parts else []
            bench.report(*rows, *(memory(hub, sensor) if "memory" in parts else []))


if __name__ == "__main__":
    main()

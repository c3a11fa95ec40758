#!/usr/bin/python3
"""Usage: store.py [speed|million|writes]...

Measures the key store: its speed beside keys = "memory", a million keys claimed in random order,
and the bytes that a sensor writes. Needs the target store_calls, and a disk under /var/tmp.
"""

import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import bench
from fleet import wait_for_key
from harness import BUILD, Host

CALLS = BUILD / "bin/store_calls"
DEFAULT_MEMORY_MIB = 128
Row = tuple[str, str, bool]


@contextmanager
def pair(keys: str) -> Iterator[tuple[Host, Host]]:
    with bench.hosts() as new_host:
        sensor, hub = new_host("sensor"), new_host("hub")
        for host in sensor, hub:
            host.pqkx("init")
            (host.dir / "pqkxd.toml").write_text(f'keys = "{keys}"\n')
            in_memory = host.start().json("status")["keys"].startswith("in memory")
            assert in_memory == (keys == "memory")
        hub.pqkx("peer", "add", "sensor", "--fingerprint", sensor.fingerprint)
        sensor.add_peer(hub, "--rotate", "6h", "--instant", "--keepalive", "off")
        wait_for_key(hub, sensor)
        yield sensor, hub


def claiming(sensor: Host, hub: Host, count: int, batch: int, order: str) -> float:
    words = ["claim", count, batch, order, sensor.socket, hub.socket]
    return float(sensor.run(CALLS, *words, timeout=3600).stdout)


def proc_figure(host: Host, file: str, name: str) -> int:
    text = Path(f"/proc/{host.daemon.popen.pid}/{file}").read_text()
    return int(re.findall(rf"(?m)^{name}:\s+(\d+)", text)[0])


def speed() -> Iterator[Row]:
    count = 20_000
    with pair("disk") as disk, pair("memory") as memory:
        for order in "made", "random":
            rounds = [
                [count / claiming(*hosts, count, 1, order) for hosts in (disk, memory)]
                for _ in range(3)
            ]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            figure = f"{ours:.0f} / {theirs:.0f} = {ours / theirs:.2f}"
            yield f"claims a second by 16 callers, in {order} order", figure, ours >= theirs / 2
    with pair("disk") as disk, pair("memory") as memory:
        printed = disk[0].run(CALLS, "make", count, disk[0].socket, memory[0].socket).stdout
        ours, theirs = (float(seconds) / count * 1e6 for seconds in printed.split())
        figure = f"{ours:.1f} / {theirs:.1f} us = {ours / theirs:.2f}"
        yield "an instant key, on average", figure, ours <= 1.1 * theirs


def million() -> Iterator[Row]:
    for batch in 1, 128:
        each = []
        for count in 100_000, 1_000_000:
            with pair("disk") as (sensor, hub):
                each.append(claiming(sensor, hub, count, batch, "random") / count * 1e6)
                peak = proc_figure(hub, "status", "VmHWM") / 1024
                size = (hub.dir / "spool/keys.db").stat().st_size / 2**20
                what = f"{count} keys, {batch} to a call: peak memory"
                yield what, f"{peak:.0f} MiB, {size:.0f} on disk", peak <= DEFAULT_MEMORY_MIB
        figure = f"{each[1]:.1f} / {each[0]:.1f} us = {each[1] / each[0]:.2f}"
        yield "the time of each, beside that of 100000", figure, each[1] <= 2 * each[0]


def writes() -> Iterator[Row]:
    """A day at `--rotate 1h` is 24 rotations. Between them, this waits only for the overwriting."""
    for what, keys_an_hour in ("is idle", 0), ("makes a key each minute", 60):
        with pair("disk") as (sensor, hub):
            time.sleep(1)
            before, key_id = proc_figure(sensor, "io", "write_bytes"), wait_for_key(hub, sensor)
            for _ in range(24):
                sensor.pqkx("peer", "rotate", "hub")
                key_id = wait_for_key(hub, sensor, unlike=key_id)
                time.sleep(1)
                if keys_an_hour:
                    sensor.run(CALLS, "make", keys_an_hour, sensor.socket)
                    time.sleep(1)
            written = proc_figure(sensor, "io", "write_bytes") - before
            yield f"a day's writes, if the sensor {what}", f"{written / 1024:.0f} KiB", True


def main() -> None:
    tempfile.tempdir = "/var/tmp"  # /tmp may be in memory.
    parts = {"speed": speed, "million": million, "writes": writes}
    bench.report(*(row for name in sys.argv[1:] or parts for row in parts[name]()))


if __name__ == "__main__":
    main()

#!/usr/bin/python3
"""Counts how often each thread of an idle pqkxd wakes, in a minute between hourly rotations."""

import time
from collections import Counter
from pathlib import Path

import bench
from harness import Host, wait_until
from test_wireguard import context_switches

SETTLING_SECONDS = 15
SECONDS = 60


def wake_ups(host: Host) -> Counter[str]:
    """By the thread's name. Ours are all called pqkxd, and the rest are gRPC's."""
    counts: Counter[str] = Counter()
    for thread, count in context_switches(host.daemon).items():
        counts[Path(f"/proc/{thread}/comm").read_text().strip()] += count
    return counts


with bench.hosts() as new_host:
    hub = new_host("hub").start()
    hosts = {"no peer": new_host("lone").start(), "the hub of the next two": hub}
    for keepalive in "150s", "off":
        sensor = hosts[f"keepalive {keepalive}"] = new_host(f"sensor-{keepalive}").start()
        hub.add_peer(sensor)
        sensor.add_peer(hub, "--rotate", "1h", "--keepalive", keepalive)
        wait_until(lambda host=sensor: host.json("status")["healthy"], "a key")
    time.sleep(SETTLING_SECONDS)
    before = {name: wake_ups(host) for name, host in hosts.items()}
    time.sleep(SECONDS)
    for name, host in hosts.items():
        print(f"{name}: {dict(wake_ups(host) - before[name])}")

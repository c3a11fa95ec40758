#!/usr/bin/python3
"""Runs mixed handshakes against one pqkxd, a tenth of them malformed or abandoned.

Reports mismatches, and the daemon's memory and descriptors. Reading those needs root.
"""

import argparse
import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bench
import wire
from harness import wait_until
from wire import Client, Http2

ROUND = 10_000
BAD, KEYS = 1000, 200  # In each round. The rest are whole handshakes that store no key.
PER_CONNECTION = 20


def whole_handshakes(alice, bob):
    runs = [
        (800, ["--peer", "bob"]),
        (1000, [bob.address, "--scheme", "ml-kem-1024", "--fingerprint", bob.fingerprint]),
        (3000, [bob.address, "--scheme", "ml-kem-768"]),
        (2000, [bob.address, "--scheme", "ntru-robust-1024"]),
        (1000, [bob.address, "--scheme", "rlwe-fmma-1024"]),
        (1000, [bob.address, "--scheme", "mlwr-p3"]),
    ]
    assert sum(count for count, _ in runs) == ROUND - BAD - KEYS
    results = (alice.json("handshake", *flags, "--count", n, status=None) for n, flags in runs)
    return sum(result["failures"] for result in results)


def mismatched_keys(alice, bob):
    keys = (alice.create("bob") for _ in range(KEYS))
    return sum(bob.claim("alice", key.id).secret != key.secret for key in keys)


def misbehave(port, dice):
    """One connection's worth of bad handshakes. Some streams are still open when it vanishes."""
    good = wire.offer()
    with Http2(port) as connection:
        for _ in range(PER_CONNECTION):
            stream = connection.open()
            messages = dice.choice(
                [
                    [dice.randbytes(dice.randrange(1, 2000))],
                    [good[: dice.randrange(len(good))]],
                    [wire.offer(noise=dice.randbytes(1184))],
                    [wire.offer("x-wing", pattern=3, noise=dice.randbytes(3600))],
                    [wire.offer("no-such-scheme")],
                    [wire.confirm(dice.randbytes(16))],
                    [good, wire.confirm(dice.randbytes(40))],
                    [good],
                ]
            )
            for message in messages:
                connection.send_message(stream, message)
            connection.next_on(stream)
            if dice.random() < 0.5:
                connection.send(Http2.RESET, 0, stream, bytes(4))
        connection.vanish()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1_000_000)
    parser.add_argument(
        "--cgroup", type=Path, help="the folder of a cgroup for the daemon, such as one with a cap"
    )
    options = parser.parse_args()
    rounds = max(options.count // ROUND, 2)
    join = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', options.cgroup]
    dice = random.Random(1)

    with bench.hosts() as new_host, ThreadPoolExecutor(2) as pool:
        alice, bob = new_host("alice").start(), new_host("bob")
        bob.prefix = join if options.cgroup else []
        bob.start().prefix = []
        alice.add_peer(bob)
        bob.add_peer(alice)
        clients = Client(alice.socket), Client(bob.socket)
        failures, memory, descriptors = 0, [], []
        for number in range(rounds):
            honest = (
                pool.submit(whole_handshakes, alice, bob),
                pool.submit(mismatched_keys, *clients),
            )
            for _ in range(BAD // PER_CONNECTION):
                misbehave(bob.port, dice)
            failures += sum(part.result() for part in honest)
            wait_until(lambda: wire.open_connections(bob) == 1, "all but Alice's daemon to leave")
            memory.append(wire.memory_mib(bob.daemon))
            descriptors.append(len(os.listdir(f"/proc/{bob.daemon.popen.pid}/fd")))
            print(
                f"{(number + 1) * ROUND:>9} {memory[-1]:6.1f} MiB {descriptors[-1]:4} fds",
                flush=True,
            )

        warm, peak = rounds // 10, wire.memory_mib(bob.daemon, "VmHWM")
        status = bob.daemon.stop()
        bench.report(
            ("honest handshakes that failed or mismatched", str(failures), failures == 0),
            (
                "resident memory, after a tenth and at the end",
                f"{memory[warm]:.1f} and {memory[-1]:.1f} MiB",
                memory[-1] < memory[warm] + 1,
            ),
            ("peak resident memory", f"{peak:.1f} MiB", peak < 64),
            (
                "descriptors, first and last",
                f"{descriptors[0]} and {descriptors[-1]}",
                descriptors[-1] <= descriptors[0],
            ),
            ("exit status", str(status), status == 0),
        )


if __name__ == "__main__":
    main()

#!/usr/bin/python3
"""Times how soon two daemons hold the same rotating key again, once both can be reached."""

import signal
import time

import bench
from harness import wait_until
from relays import TcpRelay, add_peer_via
from wire import Client


def main():
    with bench.hosts() as new_host:
        alice, bob = new_host("alice").start(), new_host("bob").start()
        bob.add_peer(alice)
        rows = []

        def agreement(after):
            started = time.monotonic()
            hers, his = Client(alice.socket), Client(bob.socket)
            wait_until(lambda: hers.peer("bob").key.id == his.peer("alice").key.id != "")
            seconds = time.monotonic() - started
            rows.append((after, f"{seconds:.1f} s", seconds < 10))

        with TcpRelay(bob.port) as relay:
            add_peer_via(alice, bob, relay.address, "--rotate", "120s")
            agreement("pairing")
            for host, outage in (alice, 0), (bob, 0), (bob, 13):
                host.daemon.stop(signal.SIGKILL)
                time.sleep(outage)
                host.start()
                agreement(f"kill -9 of {host.name}, down for {outage} s")
            for outage in 0, 6, 12, 20:
                relay.cut()
                bob.daemon.stop(signal.SIGKILL)
                bob.start()
                time.sleep(outage)
                relay.heal()
                agreement(f"a silent partition of {outage} s, hiding a restart")
        bench.report(*rows)


if __name__ == "__main__":
    main()

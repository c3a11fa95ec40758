#!/usr/bin/python3
"""What replicas cost: `keys` beside one daemon, and `fleet` in etcd's writes and size.

Three members of a real etcd, which sync to the disk, share this machine with everything else.
Needs etcd-server, and `deploy/build -DPQKX_BENCHMARKS=ON`.
"""

import argparse
import signal
import socket
import time
from collections.abc import Callable

import bench
import wire
from etcds import Etcd, Hub
from harness import BUILD, Host, run, wait_until

INTERVAL = 120
SECONDS_IN_A_TRIAL = 3
APPLICATIONS = 16
NewHost = Callable[[str], Host]


def start_pair(new_host: NewHost, replicas: int, etcd: Etcd) -> list[Host]:
    """A peer, and then its hub. No replicas means one daemon with its own store."""
    hub = Hub(lambda name: new_host(f"{replicas}-{name}"), etcd.urls, max(replicas, 1))
    if replicas == 0:
        hub[0].etcd = None
    pi = new_host(f"{replicas}-pi")
    pi.name = "pi"
    hub.start().add_peer(pi)
    pi.start(listen="off").add_peer(hub, "--rotate", "1h", "--instant")
    wait_until(lambda: pi.json("status")["peers"][0]["key_id"])
    return [pi, *hub]


def keys(new_host: NewHost, etcd: Etcd) -> None:
    stores = {"1 daemon": 0, "1 replica": 1, "3 replicas": 3}
    sockets = {
        name: [host.socket for host in start_pair(new_host, replicas, etcd)]
        for name, replicas in stores.items()
    }
    print(f"Alone: ms, median and 99th percentile. {APPLICATIONS} at once: keys a second.")
    print(f"{'':<24}{'create':>14}{'claim':>14}{'keys/s':>10}{'of one':>11}")
    for kind in "handshake", "instant":
        rates = []
        for name in stores:
            alone, together = (
                run(BUILD / "bin/key_calls", kind, count, SECONDS_IN_A_TRIAL, *sockets[name])
                for count in (1, APPLICATIONS)
            )
            times = "".join(f"{float(each):>7.2f}" for each in alone.stdout.split()[1:])
            rates.append(int(together.stdout.split()[0]))
            print(f"{kind + ', ' + name:<24}{times}{rates[-1]:>10}{rates[-1] / rates[0]:>11.2f}")


def fleet(new_host: NewHost, etcd: Etcd, peers: int) -> None:
    hub, parts = Hub(new_host, etcd.urls), []
    reserved = [socket.create_server(("127.0.0.1", 0)) for _ in hub]
    for number, (replica, port) in enumerate(zip(hub, reserved, strict=True)):
        replica.address = f"127.0.0.1:{port.getsockname()[1]}"
        replica.env["PQKX_DIR"] = str(hub[0].dir)
        first, end = peers * number // 3, peers * (number + 1) // 3
        role = [first, end - first, hub.fingerprint, "call", replica.address, INTERVAL]
        parts.append(replica.spawn("nice", "-n", 19, BUILD / "bin/fleet", *role))
    rows = [row for part in parts for row in part.wait_for(r"(?s)\A(.*)ready")[1].split()]
    for port in reserved:
        port.close()
    (hub[0].folder / "peers.csv").write_text("\n".join(["name,fingerprint,endpoint", *rows]))
    hub[0].pqkx("peer", "import", "peers.csv", timeout=600)
    hub.start()
    clients = [wire.Client(each.socket, [("grpc.max_receive_message_length", -1)]) for each in hub]

    def common_keys() -> set[str]:
        held = [{peer.key.id for peer in client.status().peers} for client in clients]
        return set.intersection(*held) - {""}

    def etcd_status(field: str) -> int:
        status = etcd.members[0].call("maintenance/status")
        return int({**status, **status["header"]}[field])

    def cpu() -> list[float]:
        processes = [each.daemon for each in hub] + [each.process for each in etcd.members]
        return [bench.cpu_seconds(process) for process in processes]

    started = time.monotonic()
    for part in parts:
        part.send(signal.SIGUSR1)
    wait_until(lambda: len(common_keys()) == peers, "every key", seconds=300, pause=2)
    keyed, before = time.monotonic() - started, common_keys()
    revision, size, spent = etcd_status("revision"), etcd_status("dbSizeInUse"), cpu()
    time.sleep(INTERVAL)
    loads = [(now - then) / INTERVAL for now, then in zip(cpu(), spent, strict=True)]
    writes = etcd_status("revision") - revision
    growth = etcd_status("dbSizeInUse") - size
    renewed = len(wait_until(lambda: common_keys() - before))
    etcd.compact()
    etcd.members[0].call("maintenance/defragment")
    memory = max(wire.memory_mib(each.daemon, "VmHWM") for each in hub)
    bench.report(
        ("all three have every peer's key after", f"{keyed:.0f} s", keyed <= 60),
        ("peers with a new key an interval later", f"{renewed}", renewed >= 0.99 * peers),
        ("etcd's writes a second meanwhile", f"{writes / INTERVAL:.0f}", True),
        ("its history grew by", f"{growth / 1e6:.1f} MB", True),
        ("its size without history", f"{etcd_status('dbSize') / 1e6:.1f} MB", True),
        ("load of the busiest member, of one core", f"{max(loads[3:]):.1%}", True),
        ("load of the busiest replica, of one core", f"{max(loads[:3]):.1%}", True),
        ("peak resident memory of a replica", f"{memory:.0f} MiB", True),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["keys", "fleet"])
    parser.add_argument("--peers", type=int, default=10_000)
    options = parser.parse_args()
    with bench.hosts() as new_host, Etcd(new_host("etcd").folder, size=3) as etcd:
        keys(new_host, etcd) if options.what == "keys" else fleet(new_host, etcd, options.peers)


if __name__ == "__main__":
    main()

"""pqkx bench handshake where packets get no answer."""

import json
import os
import shutil
import signal
import socket

import pytest
from harness import PQKX

BENCH = ["bench", "handshake", "--scheme", "x-wing"]


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("nft"), reason="needs root and nft")
@pytest.mark.parametrize("link", [[], ["--link", "lte"]])
def test_a_name_whose_ipv6_is_dead_is_measured_over_ipv4(host, link):
    host.isolate()
    (host.folder / "hosts").write_text("::1 hub.test\n127.0.0.1 hub.test\n")
    host.run("mount", "--bind", host.folder / "hosts", "/etc/hosts")
    host.run(
        "nft",
        "add table ip6 t; add chain ip6 t c { type filter hook input priority 0; }; "
        "add rule ip6 t c tcp dport 24030 drop",
    )
    host.start(listen="[::]:24030")
    run = host.json(*BENCH, "hub.test:24030", "--count", "3", *link)
    assert run["daemon"]["address"] == "hub.test:24030"
    assert [(row["count"], row["failures"]) for row in run["results"]] == [(3, 0)] * 4
    assert all(row["wire_bytes"] for row in run["results"])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_does_not_wait_for_a_call_that_is_never_answered(host, stop):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        process = host.spawn(PQKX, *BENCH, address, "--timeout", "10m", "--json")
        silent.settimeout(60)
        with silent.accept()[0]:
            assert process.stop(stop) == 1
    run = json.loads(process.stdout)
    assert (run["interrupted"], run["results"]) == (True, [])

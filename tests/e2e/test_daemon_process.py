"""pqkxd as a process: flags, addresses, signals, the service manager and its environment."""

import json
import os
import re
import shutil
import signal
import socket
import stat
import time
from pathlib import Path

import pytest
import wire
from harness import PQKXD, wait_until
from wire import Client, Code, Http2, refusal

SERVING = 1
GRPCURL = shutil.which("grpcurl")


def test_help_has_examples_and_version_has_a_number(host):
    assert "Examples:\n  pqkxd" in host.run(PQKXD, "--help").stdout
    assert re.fullmatch(r"pqkxd \d+\.\d+\.\d+\n", host.run(PQKXD, "--version").stdout)
    assert not host.dir.exists()


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--lisen", "127.0.0.1:0"], "did you mean '--listen'"),
        (["--listen", "127.0.0.1:99999"], "--listen"),
        (["--allow", "ml-kem-786"], "did you mean 'ml-kem-768'"),
        (["--allow", ","], "allows no scheme"),
        (["--log-level", "loud"], "trace, debug, info"),
    ],
)
def test_wrong_usage_exits_2_and_writes_nothing(host, flags, said):
    assert said in host.run(PQKXD, *flags, status=2).stderr
    assert not host.dir.exists()


def test_first_start_makes_an_identity_that_later_starts_keep(server):
    printed = server.daemon.wait_for(r"fingerprint (\w{64})")[1]
    assert server.daemon.stop() == 0
    assert not server.socket.exists()
    assert server.start().daemon.wait_for(r"fingerprint (\w+)")[1] == printed == server.fingerprint


def test_a_broken_settings_file_stops_the_start_and_names_its_line(host):
    wire.write_settings(host, {"conections": 5})
    said = host.run(PQKXD, "--listen", "127.0.0.1:0", status=1).stderr
    assert re.search(r"pqkxd\.toml\D+3\b.*conections.*connections", said)


def test_allow_takes_tiers_and_names_and_the_flag_beats_the_file(host):
    wire.write_settings(host, allow="all").start("--allow", "Standard, mlwr-p1")
    client = Client(host.address)
    schemes = client.info().schemes
    assert sorted(schemes) == ["ml-kem-1024", "ml-kem-512", "ml-kem-768", "mlwr-p1", "x-wing"]
    code, text = refusal(client.stream().exchange, wire.offer("mlwr-p3"))
    assert code == Code.FAILED_PRECONDITION
    assert all(scheme in text for scheme in schemes)


def test_health_is_served_on_the_port_and_the_socket(server):
    port, local = Client(server.address), Client(server.socket)
    assert port.health() == port.health("pqkx.v1.ExchangeService") == SERVING
    assert local.health() == local.health("pqkx.v1.KeyService") == SERVING
    assert refusal(port.health, "pqkx.v1.KeyService")[0] == Code.NOT_FOUND
    assert next(port.watch_health()).status == SERVING


def test_a_name_to_listen_on_is_bound_at_each_of_its_addresses(host):
    host.start(listen="localhost:0")
    for family, _, _, _, address in socket.getaddrinfo("localhost", 0, type=socket.SOCK_STREAM):
        try:
            socket.create_server(address[:2], family=family).close()
        except OSError:
            continue  # This machine does not have that address.
        socket.create_connection((address[0], host.port)).close()
    assert Client(f"127.0.0.1:{host.port}").health() == SERVING


def test_an_openssl_without_the_cipher_stops_the_start(host):
    settings = host.folder / "openssl.cnf"
    settings.write_text(
        "openssl_conf = init\n[init]\nalg_section = algorithms\n"
        "[algorithms]\ndefault_properties = fips=yes\n"
    )
    env = {**host.env, "OPENSSL_CONF": str(settings)}
    assert "ChaCha20-Poly1305" in host.run(PQKXD, "--listen", "off", env=env, status=1).stderr


def test_an_ipv6_caller_counts_as_its_network(host):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs IPv6")
    assert host.start(listen="[::1]:0").address.startswith("[::1]:")
    refusal(Client(host.address).stream().exchange, b"")
    host.daemon.wait_for("::/64: refused")


@pytest.mark.skipif(not GRPCURL, reason="needs grpcurl")
def test_grpcurl_finds_each_service_where_it_belongs(server):
    def grpcurl(*arguments):
        return server.run(GRPCURL, "-plaintext", *arguments).stdout

    def ours(listing):
        return [name for name in listing.split() if name.startswith("pqkx")]

    assert ours(grpcurl(server.address, "list")) == ["pqkx.v1.ExchangeService"]
    info = json.loads(grpcurl(server.address, "pqkx.v1.ExchangeService/GetInfo"))
    assert "x-wing" in info["schemes"]
    health = json.loads(grpcurl(server.address, "grpc.health.v1.Health/Check"))
    assert health == {"status": "SERVING"}
    local = ours(grpcurl(f"unix://{server.socket}", "list"))
    assert local == ["pqkx.v1.AdminService", "pqkx.v1.KeyService"]


def test_a_second_daemon_cannot_take_the_port_the_socket_or_the_metrics_port(new_host):
    first, second = new_host("first").start("--metrics", "127.0.0.1:0"), new_host("second")
    metrics = first.daemon.wait_for(r"metrics on (\S+)")[1]
    for flags, said in [
        (["--listen", first.address], "in use"),
        (["--listen", "127.0.0.1:0", "--socket", first.socket], "another pqkxd"),
        (["--listen", "127.0.0.1:0", "--metrics", metrics], "cannot serve metrics"),
    ]:
        assert said in second.run(PQKXD, *flags, status=1).stderr
        assert Client(first.address).health() == SERVING
        assert Client(first.socket).status().listen == first.address


def test_the_socket_of_a_killed_daemon_is_replaced_but_another_file_is_not(server):
    server.daemon.stop(signal.SIGKILL)
    assert server.socket.exists()
    assert Client(server.start().socket).health() == SERVING

    notes = server.folder / "notes"
    notes.write_text("mine")
    said = server.run(PQKXD, "--listen", "127.0.0.1:0", "--socket", notes, status=1).stderr
    assert "not a socket" in said
    assert notes.read_text() == "mine"


def test_only_the_owner_and_the_group_reach_the_socket_whatever_the_umask(host):
    path = host.folder / "run/api.sock"
    host.start("--socket", path, umask=0)
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o750
    assert stat.S_IMODE(path.stat().st_mode) == 0o660


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_it_cleanly_despite_open_streams(pair, signal_number):
    alice, bob = pair
    client = Client(bob.address)
    stream, health, key = client.stream(), client.watch_health(), Client(bob.socket).watch("alice")
    stream.exchange(wire.offer())
    next(health), next(key)
    Client(alice.socket).create("bob")
    with Http2(bob.port, greet=False), Http2(bob.port) as deaf:
        deaf.open()
        deaf.open("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")
        deaf.next_of(Http2.SETTINGS)
        started = time.monotonic()
        assert bob.daemon.stop(signal_number) == 0
        assert time.monotonic() - started < 3
    assert refusal(stream.receive) == (Code.UNAVAILABLE, "pqkxd is stopping")
    assert refusal(list, key) == (Code.UNAVAILABLE, "pqkxd is stopping")


def test_the_service_manager_hears_when_it_is_ready_and_when_it_stops(host):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(host.folder / "notify"))
        manager.settimeout(60)
        host.start(env={**host.env, "NOTIFY_SOCKET": manager.getsockname()})
        assert manager.recv(100) == b"READY=1"
        host.daemon.stop()
        assert manager.recv(100) == b"STOPPING=1"


def test_a_crash_leaves_no_core(new_host):
    host = new_host("host", prefix=["sh", "-c", 'ulimit -c "$(ulimit -Hc)" && exec "$0" "$@"'])
    pid = host.start().daemon.popen.pid
    assert re.search(r"Max core file size +0 +0 ", Path(f"/proc/{pid}/limits").read_text())
    host.daemon.send(signal.SIGABRT)
    assert os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT).si_code == os.CLD_KILLED


def test_proxy_variables_capture_no_traffic(new_host):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        alice, bob = new_host("alice"), new_host("bob").start()
        variables = dict.fromkeys(["http_proxy", "https_proxy", "grpc_proxy"], url)
        alice.start(env={**alice.env, **variables, "no_proxy": "", "no_grpc_proxy": ""})
        alice.add_peer(bob)
        bob.add_peer(alice)
        Client(alice.socket).create("bob")
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_names_resolve_as_the_system_does(new_host):
    alice, bob = new_host("alice").start(), new_host("bob").start()
    bob.address = f"LocalHost:{bob.port}"  # Only in /etc/hosts, and there in lower case.
    alice.add_peer(bob)
    bob.add_peer(alice)
    assert Client(alice.socket).create("bob").id
    assert alice.json("handshake", bob.address)["failures"] == 0


def test_metrics_count_what_happened_and_take_no_label_from_a_caller(new_host):
    alice, bob = (new_host(name).start("--metrics", "127.0.0.1:0") for name in ("alice", "bob"))
    bob.add_peer(alice)
    alice.add_peer(bob, "--rotate", "1h")
    wait_until(lambda: Client(alice.socket).peer("bob").key.id, "a rotation")
    Client(alice.socket).create("bob", "a-private-label")
    stream = Client(bob.address).stream()
    for _ in range(3):
        stream.exchange(wire.offer())
    refusal(stream.exchange, wire.confirm(bytes(16)))
    refusal(Client(bob.address).stream().exchange, wire.offer("made-up-by-a-caller"))

    seen = wire.read_metrics(bob)
    assert seen['pqkx_handshakes_total{result="ok",role="responder",scheme="x-wing"}'] == 2
    assert seen['pqkx_handshakes_total{result="failed",role="responder",scheme="ml-kem-768"}'] == 1
    assert seen['pqkx_reconciliation_retries_total{role="responder",scheme="ml-kem-768"}'] == 2
    assert seen['pqkx_handshake_duration_seconds_count{role="responder",scheme="x-wing"}'] == 2
    assert seen['pqkx_refusals_total{reason="unauthenticated"}'] == 1
    assert seen['pqkx_refusals_total{reason="failed_precondition"}'] == 1
    assert seen['pqkx_stored_keys{peer="alice"}'] == 1
    assert 0 < seen['pqkx_key_age_seconds{peer="alice"}'] < 3600
    assert not any("made-up" in series or "private" in series for series in seen)
    made = 'pqkx_handshakes_total{result="ok",role="initiator",scheme="x-wing"}'
    assert wire.read_metrics(alice)[made] == 2

    bob.pqkx("peer", "remove", "alice")
    wait_until(lambda: not any("alice" in series for series in wire.read_metrics(bob)))

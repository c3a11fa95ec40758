"""The PROXY protocol: from a test that plays the proxy, and from HAProxy."""

import re
import shutil
import signal
import socket
import struct
import time
from contextlib import ExitStack, suppress

import pytest
import wire
from harness import ROOT, wait_until
from relays import TcpRelay, add_peer_via
from wire import Client, Http2

PROXY = "127.0.0.9"
SIGNATURE = b"\r\n\r\n\0\r\nQUIT\n"
LOCAL = SIGNATURE + b"\x20\0\0\0"
HAPROXY = shutil.which("haproxy") or shutil.which("/usr/sbin/haproxy")


def header(caller, tlvs=b""):
    family, code = (socket.AF_INET6, 0x21) if ":" in caller else (socket.AF_INET, 0x11)
    rest = socket.inet_pton(family, caller) * 2 + struct.pack(">HH", 40000, 7448) + tlvs
    return SIGNATURE + struct.pack(">BBH", 0x21, code, len(rest)) + rest


def behind_proxy(host, trusted=PROXY, **limits):
    wire.write_settings(host, limits, trusted_proxies=trusted, log_level="debug")
    return host.start("--metrics", "127.0.0.1:0")


def connect(port, cleanup, source=PROXY, **options):
    """Returns a connection that the daemon has taken, or None if it refused."""
    with suppress(ConnectionError):
        connection = cleanup.enter_context(Http2(port, source, **options))
        if connection.next_of(Http2.SETTINGS):
            return connection
    return None


def logged_as(host, connection, word):
    """The address under which the daemon logs a bad Offer."""
    connection.send_message(connection.open(), wire.offer(word))
    return host.daemon.wait_for(rf"(\S+): refused: .*{word}")[1]


def refusals(host):
    counts = wire.read_metrics(host).items()
    return {name.split('"')[1]: count for name, count in counts if "refusals" in name and count}


def test_a_trusted_proxy_names_the_caller_and_nobody_else_does(host):
    behind_proxy(host, "127.0.0.8/30")
    padding = b"\x04\xff\x00" + bytes(0xFF00)
    for number, (source, sent, expected) in enumerate(
        [
            (PROXY, header("192.0.2.1"), "192.0.2.1"),
            ("127.0.0.11", header("192.0.2.2", padding), "192.0.2.2"),
            (PROXY, header("2001:db8:0:1::7"), "2001:db8:0:1::/64"),
            (PROXY, header("::ffff:192.0.2.3"), "192.0.2.3"),
            (PROXY, LOCAL, PROXY),
            ("127.0.0.12", b"", "127.0.0.12"),
        ]
    ):
        with Http2(host.port, source, header=sent) as connection:
            assert logged_as(host, connection, f"case{number}") == expected

    # Neither a stranger's header counts, nor one that a caller sends through the proxy.
    for source, first in ("127.0.0.12", b""), (PROXY, header("192.0.2.1")):
        with (
            suppress(ConnectionError),
            Http2(host.port, source, header=first + header("192.0.2.66")) as connection,
        ):
            connection.send_message(connection.open(), wire.offer())
            assert connection.next_of(Http2.HEADERS, Http2.DATA) is None
    assert "192.0.2.66" not in host.daemon.stderr


@pytest.mark.parametrize("trusted", [PROXY, ""])
def test_a_proxy_that_keeps_the_callers_address_needs_no_trust(host, trusted):
    behind_proxy(host, trusted)
    for number, sent in enumerate([header("127.0.0.12"), header("::ffff:127.0.0.12"), LOCAL]):
        with Http2(host.port, "127.0.0.12", header=sent) as connection:
            assert logged_as(host, connection, f"case{number}") == "127.0.0.12"


def test_a_proxy_that_is_not_trusted_is_named_with_the_remedy(host):
    with Http2(behind_proxy(host).port, "127.0.0.12", greet=False) as connection:
        connection.socket.sendall(header("192.0.2.1"))
        host.daemon.wait_for("127.0.0.12: refused a connection: .*not in trusted_proxies; add it")
    assert refusals(host) == {"invalid_argument": 1}
    assert "not in trusted_proxies" in host.pqkx("status", "--check", status=1).stderr


def test_a_header_may_come_a_byte_at_a_time(host):
    with Http2(behind_proxy(host).port, PROXY, greet=False) as connection:
        for byte in header("192.0.2.1", b"\x04\0\1\0"):
            connection.socket.sendall(bytes([byte]))
            time.sleep(0.005)
        connection.socket.sendall(Http2.PREFACE + Http2.frame(Http2.SETTINGS, 0, 0))
        assert logged_as(host, connection, "slowly") == "192.0.2.1"


def test_a_wrong_or_late_header_is_refused_with_the_reason(host):
    behind_proxy(host, step_seconds=1)
    socket.create_connection(("127.0.0.1", host.port), source_address=(PROXY, 0)).close()
    for sent, said in [
        (Http2.PREFACE, "sent no PROXY header"),
        (b"PROXY UNKNOWN\r\n", "version 1"),
        (SIGNATURE + b"\x21\x11\0\0", "too short"),
        (b"", "no whole PROXY header"),
        (header("192.0.2.1")[:-1], "no whole PROXY header"),
    ]:
        before = len(host.daemon.stderr)
        with Http2(host.port, PROXY, greet=False) as connection:
            connection.socket.sendall(sent)
            assert list(connection.frames()) == []
        assert re.search(f"{PROXY}: refused a connection: .*{said}", host.daemon.stderr[before:])
    assert refusals(host) == {"invalid_argument": 3, "deadline_exceeded": 2}
    assert host.daemon.stderr.count("warning") == 1  # A caller cannot fill the log.
    assert wire.open_connections(host) == 0


def test_connections_that_await_a_header_are_bounded_and_keep_nobody_out(new_host):
    host = new_host("host", prefix=["sh", "-c", 'ulimit -n 128 && exec "$0" "$@"'])
    behind_proxy(host, connections=2)
    with ExitStack() as cleanup:
        first = connect(host.port, cleanup, header=header("192.0.2.1"))
        silent = [cleanup.enter_context(Http2(host.port, PROXY, greet=False)) for _ in range(100)]
        wait_until(lambda: refusals(host) == {"resource_exhausted": 100 - 128 // 8})
        silent[-1].socket.sendall(header("192.0.2.2"))
        assert silent[-1].next_of(Http2.SETTINGS)
        assert logged_as(host, first, "still") == "192.0.2.1"
        assert host.daemon.stop() == 0


def test_health_watches_are_shared_out_by_caller(host):
    behind_proxy(host, streams=4)
    with ExitStack() as cleanup:
        for caller, count in ("192.0.2.1", 4), ("192.0.2.2", 1):
            connection = connect(host.port, cleanup, header=header(caller))
            for _ in range(count):
                stream = connection.open("/grpc.health.v1.Health/Watch")
                connection.send(Http2.DATA, 1, stream, bytes(5))
                kind, flags, *_ = connection.next_of(Http2.HEADERS)
                assert (kind, flags & 1) == (Http2.HEADERS, 0), "the watch was refused"


def test_a_link_that_the_proxy_hides_gets_longer_for_its_confirm(host):
    behind_proxy(host, step_seconds=1)
    with ExitStack() as cleanup:
        proxied = connect(host.port, cleanup, header=header("192.0.2.1"))
        proxied.send_message(proxied.open(), wire.offer())
        assert proxied.next_of(Http2.DATA)
        for _ in range(2):  # Each is timed out after a step.
            direct = connect(host.port, cleanup, "127.0.0.2")
            direct.send_message(direct.open(), wire.offer())
            assert direct.next_of(Http2.DATA)
            assert direct.next_of(Http2.HEADERS)
        assert "192.0.2.1" not in host.daemon.stderr


def test_check_passes_on_a_host_whose_own_address_is_trusted(host):
    behind_proxy(host, "127.0.0.1", connections=1)

    def port_verdict():
        return re.search(r"(?m)^(\w+) +port", host.pqkx("check", status=None).stdout)[1]

    assert host.json("status")["trusted_proxies"] == ["127.0.0.1"]
    assert port_verdict() == "ok"
    assert refusals(host) == {}
    with ExitStack() as cleanup:
        wait_until(lambda: connect(host.port, cleanup, "127.0.0.2"))
        assert port_verdict() == "failed"


def test_the_flag_overrides_the_setting(host):
    wire.write_settings(host, trusted_proxies="127.0.0.1").start("--trusted-proxies", "")
    assert host.json("handshake", host.address)["failures"] == 0
    refused = host.run(host.bin / "pqkxd", "--trusted-proxies", "10.0.0.5/24", status=2)
    assert "10.0.0.0/24 for the range" in refused.stderr


def start_haproxy(host):
    """With the settings that docs/daemon.md gives. Returns the process and its port."""
    settings = re.search(r"(?s)```haproxy\n(.*?)```", (ROOT / "docs/daemon.md").read_text())[1]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        settings = settings.replace("bind :7448", f"bind fd@{listener.fileno()}")
        extras = f"source {PROXY} inter 2s fastinter 100ms proxy-v2-options crc32c"
        settings = settings.replace("10.0.0.11:7448", f"{host.address} {extras}")
        logging = "  log stderr format raw daemon\n  option log-health-checks\n"
        (host.folder / "haproxy.cfg").write_text("global\n  maxconn 100\n" + settings + logging)
        haproxy = host.spawn(HAPROXY, "-f", "haproxy.cfg", pass_fds=[listener.fileno()])
        haproxy.wait_for("Health check for server pqkx/hub succeeded")
        return haproxy, listener.getsockname()[1]


@pytest.mark.skipif(not HAPROXY, reason="needs haproxy")
def test_behind_haproxy_a_peer_gets_keys_while_another_caller_holds_everything(new_host):
    alice, bob = new_host("alice").start(), behind_proxy(new_host("bob"), connections=8, streams=64)
    bob.add_peer(alice)
    haproxy, port = start_haproxy(bob)
    assert refusals(bob) == {}
    with ExitStack() as cleanup:
        hogs = [wait_until(lambda: connect(port, cleanup, "127.0.0.2")) for _ in range(8)]
        for hog in hogs[-6:]:  # A health check may have displaced an older one.
            for _ in range(11):
                hog.send_message(hog.open(), wire.offer("x-wing"))
        bob.daemon.wait_for("127.0.0.2: refused: .*limits.streams")
        wait_until(lambda: not connect(port, cleanup, "127.0.0.2"), "the hog to be refused")
        bob.daemon.wait_for("127.0.0.2: refused a connection")

        add_peer_via(alice, bob, cleanup.enter_context(TcpRelay(port, "127.0.0.3")).address)
        for _ in range(5):
            made = Client(alice.socket).create("bob")
            assert Client(bob.socket).claim("alice", made.id).secret == made.secret
        assert hogs[0].next_of() is None
    assert "failed" not in haproxy.stderr

    bob.daemon.send(signal.SIGSTOP)  # The kernel still accepts, but nobody greets.
    haproxy.wait_for("Server pqkx/hub is DOWN")

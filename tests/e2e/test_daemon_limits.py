"""Bad input, limits and fairness on the TCP port. Each test ends with the daemon still serving."""

import gzip
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
import wire
from harness import wait_until
from relays import TcpRelay, add_peer_via
from wire import Client, Code, Http2, grpc, refusal

METRICS = "--metrics", "127.0.0.1:0"


def limited(host, *flags, **limits):
    return wire.write_settings(host, limits).start(*flags)


def assert_serves(host):
    assert host.json("handshake", host.address)["failures"] == 0


def open_streams(host):
    return wire.read_metrics(host)["pqkx_open_streams"]


def connect(host, cleanup, **options):
    """Returns a connection that the daemon has taken, or None if it refused."""
    with suppress(ConnectionError):
        connection = cleanup.enter_context(Http2(host.port, **options))
        if connection.next_of(Http2.SETTINGS):
            return connection
        connection.socket.close()
    return None


def test_a_bad_message_is_told_what_was_expected(server):
    client = Client(server.address)
    for request, expected, said in [
        (b"", Code.INVALID_ARGUMENT, "expected offer or confirm"),
        (b"\xff\xff\xff", Code.INVALID_ARGUMENT, "HandshakeRequest"),
        (wire.offer().replace(b"ml-kem", b"\xffl-kem"), Code.INVALID_ARGUMENT, "HandshakeRequest"),
        (wire.offer(pattern=0), Code.INVALID_ARGUMENT, "pattern"),
        (wire.offer(pattern=77), Code.INVALID_ARGUMENT, "pattern"),
        (wire.offer(noise=bytes(800)), Code.INVALID_ARGUMENT, "1184"),
        (wire.offer(noise=b"\xff" * 1184), Code.INVALID_ARGUMENT, "public key"),
        (wire.offer("mlwr-p1"), Code.FAILED_PRECONDITION, "x-wing"),
        (wire.offer("\n\x1b[2J" + "x" * 9000), Code.FAILED_PRECONDITION, r"'\x0a\x1b[2J"),
        (wire.confirm(bytes(16)), Code.FAILED_PRECONDITION, "expected an Offer"),
    ]:
        code, text = refusal(client.stream().exchange, request)
        assert code == expected
        assert said in text
    assert_serves(server)
    assert server.daemon.stderr.count("refused") < 5  # A caller cannot fill the log.
    assert "protobuf" not in server.daemon.stderr


def test_a_message_over_the_limit_is_refused(server, new_host):
    code, text = refusal(Client(server.address).stream().exchange, wire.offer(noise=bytes(66_000)))
    assert code == Code.RESOURCE_EXHAUSTED
    assert "65536" in text

    small = Client(limited(new_host("small"), message_bytes=1210).address)
    assert small.stream().exchange(wire.offer("ml-kem-768"))
    assert refusal(small.stream().exchange, wire.offer("x-wing"))[0] == Code.RESOURCE_EXHAUSTED


def test_the_limit_on_buffers_of_an_earlier_release_is_still_accepted(host):
    assert_serves(limited(host, buffer_mib=1))


def test_a_compressed_message_is_never_inflated(server):
    stream = Client(server.address).stream(compression=grpc.Compression.Gzip)
    assert refusal(stream.exchange, wire.offer())[0] == Code.UNIMPLEMENTED

    before = wire.memory_mib(server.daemon)
    bomb = gzip.compress(bytes(50 << 20))
    for path in wire.HANDSHAKE, "/pqkx.v1.ExchangeService/GetInfo":
        with Http2(server.port) as connection:
            stream = connection.open(path, [("grpc-encoding", "gzip")])
            connection.send_message(stream, bomb, compressed=True)
            assert connection.next_of(Http2.HEADERS, Http2.RESET)
    assert wire.memory_mib(server.daemon, "VmHWM") < before + 24


def test_attempts_in_one_handshake_are_limited(host):
    stream = Client(limited(host, attempts=3).address).stream()
    assert len({stream.exchange(wire.offer()) for _ in range(3)}) == 3
    code, text = refusal(stream.exchange, wire.offer())
    assert code == Code.RESOURCE_EXHAUSTED
    assert "3 attempts" in text
    assert_serves(host)


def test_a_connection_that_never_greets_is_closed_before_the_idle_limit(host):
    with Http2(limited(host, step_seconds=1).port, greet=False) as mute:
        mute.wait_until_closed()


def test_silence_at_any_stage_is_timed_out(host):
    client = Client(limited(host, step_seconds=1, idle_seconds=1).address)
    idle, halfway = client.stream(), client.stream()
    halfway.exchange(wire.offer())
    with Http2(host.port) as without_calls:
        for stream, expected, said in [
            (halfway, Code.DEADLINE_EXCEEDED, "step_seconds"),
            (idle, Code.UNAVAILABLE, "idle_seconds"),
        ]:
            code, text = refusal(stream.receive)
            assert code == expected
            assert said in text
        assert without_calls.next_of(Http2.GOAWAY)
        assert without_calls.next_of() is None


def test_a_caller_who_does_not_read_is_timed_out(host):
    limited(host, *METRICS, step_seconds=1)
    with Http2(host.port) as connection:
        connection.send(Http2.SETTINGS, 0, 0, b"\0\4\0\0\0\0")  # Each stream's window is 0.
        connection.send_message(connection.open(), wire.offer())
        assert connection.next_of(Http2.RESET, Http2.DATA)[0] == Http2.RESET
        wait_until(lambda: open_streams(host) == 0)


def test_a_health_watch_cannot_hold_a_connection_for_ever(host):
    watch = Client(limited(host, connection_age_seconds=1, step_seconds=1).address).watch_health()
    next(watch)
    assert refusal(next, watch)[0] == Code.UNAVAILABLE


def test_a_busy_caller_leaves_an_aged_connection_before_it_is_cut(new_host):
    alice, bob = new_host("alice").start(), new_host("bob")
    limited(bob, connection_age_seconds=1, step_seconds=1, keys_per_peer=100_000)
    alice.add_peer(bob)
    bob.add_peer(alice)
    client, end = Client(alice.socket), time.monotonic() + 5

    def ask_until_the_end(_):
        made = 0
        while time.monotonic() < end:
            made += bool(client.create("bob").id)
        return made

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(ask_until_the_end, range(16)))


def test_streams_on_one_connection_are_limited(host):
    limited(host, *METRICS, streams_per_connection=2)
    with Http2(host.port) as connection:
        assert b"\0\3\0\0\0\2" in connection.next_of(Http2.SETTINGS)[3]
        for _ in range(2):
            connection.send_message(connection.open(), wire.offer())
            assert connection.next_of(Http2.DATA)
        connection.send_message(connection.open(), wire.offer())
        refused = connection.next_of(Http2.DATA, Http2.RESET, Http2.GOAWAY)
        assert refused is None or refused[0] != Http2.DATA
    assert_serves(host)


def test_streams_in_all_are_limited_and_health_watches_count(host):
    client = Client(limited(host, *METRICS, streams=2).address)
    stream, watch = client.stream(), client.watch_health()
    stream.exchange(wire.offer()), next(watch)
    for call in lambda: client.stream().receive(), lambda: list(client.watch_health()):
        code, text = refusal(call)
        assert code == Code.RESOURCE_EXHAUSTED
        assert "limits.streams" in text
    watch.cancel()
    wait_until(lambda: open_streams(host) == 1)
    assert_serves(host)


def test_ten_times_the_connection_limit_is_refused_without_harm(host):
    limited(host, *METRICS, connections=30)
    with ExitStack() as cleanup:
        taken = [connection for _ in range(300) if (connection := connect(host, cleanup))]
        assert len(taken) == wire.open_connections(host) == 30
        assert wire.read_metrics(host)['pqkx_refusals_total{reason="too_many_connections"}'] == 270
        for connection in taken:
            connection.send_message(connection.open(), wire.offer())
            assert connection.next_of(Http2.DATA)
    wait_until(lambda: wire.open_connections(host) == 0)
    assert_serves(host)
    assert "limits.connections" in host.daemon.stderr


def test_it_accepts_again_after_callers_have_used_up_the_descriptors(new_host):
    host = new_host("host", prefix=["sh", "-c", 'ulimit -n 64 && exec "$0" "$@"']).start()
    with ExitStack() as cleanup:
        for _ in range(100):
            connect(host, cleanup)
        assert Client(host.socket).reload().peers == 0  # The network left it some.
    wait_until(lambda: wire.open_connections(host) == 0)
    assert_serves(host)

    with ExitStack() as cleanup:
        for _ in range(100):
            cleanup.enter_context(socket.socket(socket.AF_UNIX)).connect(str(host.socket))
        host.daemon.wait_for("cannot accept")
    assert Client(host.socket).health()
    assert_serves(host)


def test_a_caller_who_vanishes_at_any_step_leaves_nothing_behind(host):
    host.start(*METRICS)
    steps = [
        lambda connection: connection.socket.sendall(Http2.PREFACE),
        lambda connection: connection.send(Http2.SETTINGS, 0, 0),
        lambda connection: connection.open(),
        lambda connection: connection.send_message(1, wire.offer("x-wing")),
        lambda connection: connection.next_of(Http2.DATA),
        lambda connection: connection.send_message(1, b"half", claimed_length=8),
        lambda connection: connection.send_message(
            connection.open("/grpc.health.v1.Health/Watch"), b""
        ),
        lambda connection: connection.send(Http2.DATA, 1, 3),
        lambda connection: connection.next_of(Http2.DATA),
    ]
    for count in [*range(len(steps) + 1)] * 10:
        with Http2(host.port, greet=False) as connection:
            for step in steps[:count]:
                step(connection)
            connection.vanish()
    assert_serves(host)
    wait_until(lambda: open_streams(host) == wire.open_connections(host) == 0)
    assert host.daemon.stop() == 0  # It would wait for any call that had leaked.


def test_callers_who_vanish_before_they_are_accepted_keep_no_place(host):
    limited(host, connections=4).daemon.send(signal.SIGSTOP)
    try:
        for _ in range(20):
            with Http2(host.port, greet=False) as connection:
                connection.vanish()
    finally:
        host.daemon.send(signal.SIGCONT)
    with ExitStack() as cleanup:
        for _ in range(4):
            wait_until(lambda: connect(host, cleanup), "a free place")


def test_a_peer_gets_keys_while_another_address_holds_every_connection_and_stream(new_host):
    alice, bob = new_host("alice").start(), limited(new_host("bob"), connections=8, streams=64)
    bob.add_peer(alice)
    with ExitStack() as cleanup:
        hogs = [connect(bob, cleanup, source="127.0.0.2") for _ in range(8)]
        assert not connect(bob, cleanup, source="127.0.0.2")
        for hog in hogs[1:]:  # The oldest connection is about to lose its place.
            for _ in range(10):
                hog.send_message(hog.open(), wire.offer("x-wing"))
        bob.daemon.wait_for("127.0.0.2: refused: .*limits.streams")

        add_peer_via(alice, bob, cleanup.enter_context(TcpRelay(bob.port, "127.0.0.3")).address)
        for _ in range(5):
            made = Client(alice.socket).create("bob")
            assert Client(bob.socket).claim("alice", made.id).secret == made.secret
        assert hogs[0].next_of() is None


def test_one_honest_caller_at_full_speed_is_never_refused(host):
    host.start(*METRICS)
    result = host.json("handshake", host.address, "--scheme", "ml-kem-512", "--count", "2000")
    assert result["failures"] == 0
    assert {n for series, n in wire.read_metrics(host).items() if "refusals" in series} == {0}


@pytest.mark.slow
def test_a_peers_keepalive_pings_earn_no_disconnect(pair):
    alice, bob = pair
    alice.pqkx("peer", "remove", "bob")
    with TcpRelay(bob.port) as relay:
        add_peer_via(alice, bob, relay.address, "--rotate", "1h", "--keepalive", "3s")
        client = Client(alice.socket)
        first = wait_until(lambda: client.peer("bob").key.id)
        time.sleep(17)  # Five pings; gRPC's default would hang up at the fourth.
        assert (client.peer("bob").key.id, relay.connections) == (first, 1)

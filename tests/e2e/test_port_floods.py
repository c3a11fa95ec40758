"""Each limit of the port, with input ten times past it, while a peer is still served."""

import os
import re
import signal
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
import wire
from harness import wait_until
from wire import Client, Code, Http2, refusal

STRANGER = "127.0.0.2"
CHECK = "/grpc.health.v1.Health/Check"
INFO = "/pqkx.v1.ExchangeService/GetInfo"
HEADER_BYTES, MESSAGE_BYTES, OVERHEAD_BYTES, CONNECTION_BYTES = (
    8 << 10,
    64 << 10,
    64 << 10,
    256 << 10,
)
END_HEADERS = 4
frame = Http2.frame


class Hub:
    """A daemon that the kernel kills after 20 s of processor time, and one peer of it."""

    def __init__(self, new_host, **limits):
        self.host = new_host("hub", prefix=["sh", "-c", 'ulimit -t 20 && exec "$0" "$@"'])
        wire.write_settings(self.host, limits, log_level="debug").start()
        sensor = new_host("sensor").start(listen="off")
        self.host.add_peer(sensor)
        sensor.add_peer(self.host)
        self._sensor = Client(sensor.socket)
        self.serves_its_peer()
        self._memory_mib = wire.memory_mib(self.host.daemon, "VmHWM")

    def serves_its_peer(self):
        made = self._sensor.create("hub")
        assert Client(self.host.socket).claim("sensor", made.id).secret == made.secret

    def endures(self, flood, mib=8):
        """Returns what `flood` does."""
        with ThreadPoolExecutor(1) as pool:
            flooding = pool.submit(flood)
            self.serves_its_peer()
            outcome = flooding.result()
        self.serves_its_peer()
        if "ASAN_OPTIONS" not in os.environ:  # A sanitizer's memory is no measure.
            assert wire.memory_mib(self.host.daemon, "VmHWM") < self._memory_mib + mib
        return outcome

    def connect(self):
        return Http2(self.host.port, STRANGER)

    def hangs_up_on(self, sent, said):
        def flood():
            with self.connect() as connection, suppress(ConnectionError):
                connection.open()
                connection.socket.sendall(sent)
                connection.wait_until_closed()

        before = len(self.host.daemon.stderr)
        self.endures(flood)
        logged = self.host.daemon.stderr[before:]
        assert re.search(f"{STRANGER}: refused: closed its connection: .*({said})", logged)


def hpack_length(length):
    if length < 127:
        return bytes([length])
    encoded, length = [127], length - 127
    while length >= 128:
        encoded, length = [*encoded, length % 128 + 128], length // 128
    return bytes([*encoded, length])


def header(size, indexed=False):
    return (b"\x40" if indexed else b"\0") + b"\1x" + hpack_length(size) + b"v" * size


def headers(block, piece):
    """The frames that start stream 3."""
    starts = range(0, len(block), piece)
    return b"".join(
        frame(
            9 if at else Http2.HEADERS, END_HEADERS * (at == starts[-1]), 3, block[at : at + piece]
        )
        for at in starts
    )


def repeated(one):
    return one * (10 * OVERHEAD_BYTES // len(one))


def test_headers_past_the_limit_cost_the_connection(new_host):
    hub = Hub(new_host)
    for sent in [
        headers(header(20 << 20), 16384),
        headers(header(10 * HEADER_BYTES), 16384),
        headers(header(100) * (HEADER_BYTES // 10), 2000),
        headers(header(4000, indexed=True) + b"\xbe" * 20, 16384),  # Each byte repeats that one.
    ]:
        hub.hangs_up_on(sent, "headers of more than 8192|HTTP/2")


def test_frames_that_carry_no_work_cost_the_connection(new_host):
    hub = Hub(new_host)
    for sent in [
        frame(Http2.PING, 0, 0, bytes(8)),
        frame(Http2.SETTINGS, 0, 0),
        frame(Http2.WINDOW_UPDATE, 0, 0, struct.pack(">I", 1)),
        frame(Http2.DATA, 0, 1),
        frame(2, 0, 1, bytes(5)),  # PRIORITY.
        frame(0xEE, 0, 0),  # No such frame exists.
    ]:
        hub.hangs_up_on(repeated(sent), "carry no work")
    start = frame(Http2.DATA, 0, 1, struct.pack(">BI", 0, MESSAGE_BYTES))
    hub.hangs_up_on(start + repeated(frame(Http2.DATA, 0, 1, b"x")), "carry no work")
    opened_and_reset = (
        Http2.request(stream) + frame(Http2.RESET, 0, stream, bytes(4))
        for stream in range(3, 10_000, 2)
    )
    hub.hangs_up_on(b"".join(opened_and_reset), "carry no work")


def test_a_message_past_the_limit_is_refused_by_its_prefix(new_host):
    hub = Hub(new_host)
    with hub.connect() as connection:
        connection.send_message(connection.open(), b"", claimed_length=10 * MESSAGE_BYTES)
        assert connection.next_of(Http2.HEADERS)[1] & 1
    stream = Client(hub.host.address).stream()
    code, text = hub.endures(lambda: refusal(stream.exchange, bytes(10 * MESSAGE_BYTES)))
    assert (code, "(655360 vs. 65536)" in text) == (Code.RESOURCE_EXHAUSTED, True)


def refused_streams(connection, last):
    """Of those up to `last`, once the daemon has read all that was sent."""
    connection.send(Http2.PING, 0, 0, bytes(8))
    refused = set()
    for kind, flags, stream, _ in connection.frames():
        if kind == Http2.RESET or (kind == Http2.HEADERS and flags & 1):
            refused.add(stream)
        if kind == Http2.PING and last in refused:
            return refused
    raise AssertionError("the daemon hung up")


def test_a_stranger_holds_little_of_unfinished_messages(new_host):
    hub = Hub(new_host)
    count = 10 * CONNECTION_BYTES // MESSAGE_BYTES

    def flood():
        with hub.connect() as connection:
            for _ in range(count):
                stream = connection.open()
                connection.send_message(stream, bytes(60_000), claimed_length=MESSAGE_BYTES)
            return refused_streams(connection, stream)

    assert 1 <= count - len(hub.endures(flood)) <= 3
    assert "holds as much memory as it may" in hub.host.daemon.stderr


def test_calls_past_the_limit_of_a_connection_are_refused(new_host):
    hub = Hub(new_host, streams_per_connection=16)

    def flood():
        with hub.connect() as connection:
            connection.socket.sendall(b"".join(map(Http2.request, range(1, 320, 2))))
            connection.socket.sendall(frame(Http2.PING, 0, 0, bytes(8)))
            refused = 0
            while (kind := connection.read_frame()[0]) != Http2.PING:
                refused += kind == Http2.RESET
            return refused

    # The reply to the ping may overtake the last few resets.
    assert 100 < hub.endures(flood) <= 160 - 16


def test_replies_that_a_stranger_does_not_take_stay_few(new_host):
    hub = Hub(new_host, streams_per_connection=10_000)

    def flood():
        with hub.connect() as connection, suppress(ConnectionError):
            connection.send(Http2.SETTINGS, 0, 0, b"\0\4\0\0\0\0")  # Each stream's window is 0.
            for _ in range(10 * CONNECTION_BYTES // 1216):  # Each reply holds a public key.
                connection.send_message(connection.open(INFO), b"")
            hub.host.daemon.wait_for("holds as much memory as it may")

    hub.endures(flood, mib=2)


def test_the_address_that_fills_the_memory_loses_connections_and_no_other_does(new_host):
    hub = Hub(new_host, memory_mib=16)
    with ExitStack() as cleanup:
        bystander = cleanup.enter_context(Http2(hub.host.port, "127.0.0.3"))
        waiting = bystander.open()
        bystander.send_message(waiting, b"", claimed_length=len(wire.offer()))

        def flood():
            for _ in range(900):  # Each holds 180 KiB.
                with suppress(ConnectionError):
                    hog = cleanup.enter_context(hub.connect())
                    for size in 60_000, 60_000, 30_000:
                        hog.send_message(hog.open(), bytes(size - 1), claimed_length=size)
            hub.host.daemon.wait_for(f"{STRANGER}: closed a connection: .*memory_mib is 16")

        hub.endures(flood, mib=16)
        bystander.send(Http2.DATA, 0, waiting, wire.offer())
        assert bystander.next_of(Http2.DATA)
    assert "limits.memory_mib (16)" in hub.host.pqkx("status", "--check", status=1).stderr


def test_addresses_take_turns_however_many_connections_one_has(host):
    wire.write_settings(host, log_level="debug").start()
    with ExitStack() as cleanup:
        sources = [STRANGER] * 50 + ["127.0.0.3"]
        connections = [cleanup.enter_context(Http2(host.port, source)) for source in sources]
        for connection in connections:
            connection.send_message(connection.open(CHECK), b"")
            assert connection.next_of(Http2.DATA)
        host.daemon.send(signal.SIGSTOP)
        for connection in connections:
            for _ in range(20):
                connection.send_message(connection.open(), wire.offer("unknown"))
        host.daemon.send(signal.SIGCONT)
        wait_until(lambda: host.daemon.stderr.count("refused") == 20 * len(sources))
    order = re.findall(r"(\S+): refused", host.daemon.stderr)
    assert order[:100].count("127.0.0.3") == 20


@pytest.mark.parametrize("calls", [128, 1000])
def test_a_stock_clients_burst_of_calls_is_not_taken_for_a_flood(server, calls):
    check = Client(server.address).channel.unary_unary(CHECK)
    metadata = [("padding", "p" * 2000)] if calls == 128 else []
    for _ in range(3):
        replies = [check.future(b"", timeout=60, metadata=metadata) for _ in range(calls)]
        assert {reply.result() for reply in replies} == {b"\x08\x01"}


def test_a_peers_burst_of_large_offers_on_a_new_connection_is_not_refused(new_host):
    alice, bob = new_host("alice").start(), new_host("bob").start()
    scheme = "frodokem-1344-aes"  # Its 16 Offers are more than a new connection may hold.
    alice.add_peer(bob, "--scheme", scheme)
    bob.add_peer(alice, "--scheme", scheme)
    client = Client(alice.socket)
    with ThreadPoolExecutor(16) as pool:
        assert len({key.id for key in pool.map(client.create, ["bob"] * 16)}) == 16
    assert "refused" not in bob.daemon.stderr


def test_a_burst_of_large_answers_may_wait_for_the_callers_window(server):
    """As they do for a peer that runs on gRPC's library, at the end of a slow link."""
    offer = wire.offer("frodokem-1344-aes", noise=bytes(21_520))
    with Http2(server.port) as connection:
        for _ in range(16):
            stream = connection.open()
            connection.send_message(stream, offer)
            assert connection.next_of(Http2.HEADERS)[1:3] == (END_HEADERS, stream)

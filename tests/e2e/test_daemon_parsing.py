"""A small message from the network must not make protobuf take much memory."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import wire
from wire import Client, Code, Http2, grpc, refusal

INFO = "/pqkx.v1.ExchangeService/GetInfo"
CHECK, WATCH = "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"

FORTY_MILLION, FIFTY_MILLION = b"\x80\xb4\x89\x13", b"\x80\xe1\xeb\x17"  # As varints.
UNKNOWN_FIELD = b"\x7a\x00"  # Number 15, and empty.
PADDING = bytes(32)  # Protobuf reads a short message by another path.


def call(client, path, request):
    return list(client.channel.unary_stream(path)(request, timeout=5))


def send_and_hear(connection, path, request):
    stream = connection.open(path)
    connection.send_message(stream, request)
    assert connection.next_on(stream)


@pytest.mark.parametrize("path", [wire.HANDSHAKE, INFO, CHECK, WATCH])
def test_a_false_length_reserves_no_memory(host, path):
    host.env["MALLOC_ARENA_MAX"] = "1"  # Each further arena takes 64 MiB of addresses.
    host.start()
    with Http2(host.port) as connection:
        send_and_hear(connection, wire.HANDSHAKE, wire.offer())
        before = wire.memory_mib(host.daemon, "VmPeak")
        for claim in [
            b"\x7a" + FORTY_MILLION,
            b"\x0a" + FORTY_MILLION,
            b"\x0a" + FIFTY_MILLION + b"\x0a" + FORTY_MILLION,  # One claim inside another.
        ]:
            send_and_hear(connection, path, claim + PADDING)
    assert wire.memory_mib(host.daemon, "VmPeak") < before + 24


@pytest.mark.parametrize("path", [wire.HANDSHAKE, WATCH])
@pytest.mark.parametrize(
    "extra",
    [UNKNOWN_FIELD * 30_000, UNKNOWN_FIELD * 1000, b"\x7a\xe0\xd4\x03" + bytes(60_000)],
    ids=["too many fields", "many fields", "a long field"],
)
def test_an_open_stream_keeps_no_request_in_memory(host, path, extra):
    wire.write_settings(host, {"streams_per_connection": 500}).start()
    request = (wire.offer() if path == wire.HANDSHAKE else b"") + extra
    before = wire.memory_mib(host.daemon)
    with Http2(host.port) as connection:
        connection.send(Http2.WINDOW_UPDATE, 0, 0, (1 << 24).to_bytes(4, "big"))
        for _ in range(500):
            send_and_hear(connection, path, request)
    assert wire.memory_mib(host.daemon, "VmHWM") < before + 16


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (wire.HANDSHAKE, "HandshakeRequest"),
        (INFO, "GetInfoRequest"),
        (CHECK, "HealthCheckRequest"),
        (WATCH, "HealthCheckRequest"),
    ],
)
def test_a_request_that_does_not_parse_is_told_why(server, path, expected):
    client = Client(server.address)
    for request, said in [(b"\xff", expected), (UNKNOWN_FIELD * 1025, "more than 1024 fields")]:
        code, text = refusal(call, client, path, request)
        assert code == Code.INVALID_ARGUMENT
        assert said in text


def test_fields_inside_an_offer_are_counted_too(server):
    request = b"\x0a\x80\x10" + UNKNOWN_FIELD * 1024
    assert "1024 fields" in refusal(Client(server.address).stream().exchange, request)[1]


def test_fields_from_a_later_version_are_ignored(server):
    client = Client(server.address)
    assert client.stream().exchange(wire.offer() + UNKNOWN_FIELD)
    assert call(client, INFO, UNKNOWN_FIELD * 1024) == call(client, INFO, b"")


@pytest.mark.parametrize(
    ("flags", "said"),
    [([], "damaged or out of order"), (["--fingerprint", "ab" * 32], "more than 1024 fields")],
    ids=["Handshake", "GetInfo"],
)
def test_a_caller_refuses_a_reply_of_too_many_fields(host, flags, said):
    reply = b"\x0a\x00" + UNKNOWN_FIELD * 1024
    methods = {
        "GetInfo": grpc.unary_unary_rpc_method_handler(lambda *_: reply),
        "Handshake": grpc.stream_stream_rpc_method_handler(lambda asked, _: (reply for _ in asked)),
    }
    service = grpc.method_handlers_generic_handler("pqkx.v1.ExchangeService", methods)
    fake = grpc.server(ThreadPoolExecutor(2), [service])
    port = fake.add_insecure_port("127.0.0.1:0")
    fake.start()
    done = host.pqkx("handshake", f"127.0.0.1:{port}", *flags, status=None)
    fake.stop(None).wait()
    assert done.returncode != 0
    assert said in done.stderr

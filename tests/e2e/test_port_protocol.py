"""The port keeps to gRPC's protocol, as its doc/PROTOCOL-HTTP2.md gives it."""

import socket

import pytest
import wire
from google.protobuf import descriptor_pb2
from wire import Client, Code, Http2, refusal

CHECK = "/grpc.health.v1.Health/Check"


def test_an_unknown_method_is_unimplemented(server):
    for path in "/pqkx.v1.KeyService/CreateKey", "/pqkx.v1.ExchangeService/handshake":
        call = Client(server.address).channel.unary_unary(path)
        assert refusal(call, b"")[0] == Code.UNIMPLEMENTED


def test_a_call_without_its_request_is_told_so(server):
    call = Client(server.address).channel.stream_unary(CHECK)
    assert refusal(call, iter([])) == (Code.INVALID_ARGUMENT, "the message is missing")


def test_requests_that_are_sent_ahead_are_answered_in_turn_and_then_the_call_ends_well(server):
    call = Client(server.address).channel.stream_stream(wire.HANDSHAKE)
    replies = call(iter([wire.offer("x-wing"), wire.offer(), wire.offer("x-wing")]), timeout=60)
    first, second, third = map(len, replies)
    assert (first - second, third - second, replies.code()) == (32, 32, Code.OK)


def test_a_status_keeps_its_percent_signs(server):
    assert "'100%41'" in refusal(Client(server.address).health, "100%41")[1]


def test_frames_need_not_line_up_with_messages(server):
    data = (b"\0" + len(wire.offer()).to_bytes(4, "big") + wire.offer()) * 2
    with Http2(server.port) as connection:
        stream = connection.open()
        for start, end in (
            (0, 1),
            (1, 4),
            (4, 700),
            (700, len(data) // 2 + 2),
            (len(data) // 2 + 2, None),
        ):
            connection.send(Http2.DATA, 0, stream, data[start:end])
        assert connection.next_of(Http2.DATA)
        assert connection.next_of(Http2.DATA)


def test_the_daemon_ends_a_call_at_the_callers_deadline(server):
    with Http2(server.port) as connection:
        for timeout in "99999999H", "soon", "50m":
            last = connection.open(extra_headers=[("grpc-timeout", timeout)])
        assert connection.next_of(Http2.HEADERS)[1:3] == (5, last)


def test_a_request_that_is_not_grpc_gets_415(server):
    with Http2(server.port) as connection:
        connection.send(Http2.HEADERS, 5, 1, b"\x82\x86\x84\x01\x01h")  # GET http://h/
        assert connection.next_of(Http2.HEADERS)[3].endswith(b"415")


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_describes_the_ports_services_and_no_others(server, version):
    path = f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
    symbols = [b"pqkx.v1.ExchangeService.GetInfo", b"pqkx.v1.KeyService"]
    questions = [b"\x3a\0", *(b"\x22" + bytes([len(symbol)]) + symbol for symbol in symbols)]
    call = Client(server.address).channel.stream_stream(path)
    listed, found, missing = call(iter(questions), timeout=60)
    for service in b"v1.ExchangeService", b"v1.Health", b"v1alpha.ServerReflection":
        assert service in listed
    described = descriptor_pb2.FileDescriptorProto.FromString(
        found[found.index(b"\n\x16pqkx/v1/") :]
    )
    assert [method.name for method in described.service[0].method] == ["GetInfo", "Handshake"]
    assert b"\x08\x05" in missing  # NOT_FOUND.


def test_a_first_call_does_not_wait_for_the_daemons_greeting(host):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        mute.settimeout(60)
        host.spawn(host.bin / "pqkx", "handshake", f"127.0.0.1:{mute.getsockname()[1]}")
        with mute.accept()[0] as connection:
            connection.settimeout(60)
            sent = connection.makefile("rb").read(1216)  # As long as the Offer's public key.
    assert sent.startswith(Http2.PREFACE)
    assert b"x-wing" in sent


def test_an_idle_connection_carries_nothing(server):
    with Http2(server.port) as connection:
        connection.send_message(connection.open(CHECK), b"")
        assert connection.next_of(Http2.RESET)
        connection.socket.settimeout(2)
        with pytest.raises(TimeoutError):
            connection.read_frame()

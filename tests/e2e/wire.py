"""Talks to a test's own daemon without the pqkx program: by gRPC, or by bare HTTP/2 frames."""

import functools
import os
import queue
import re
import socket
import struct
import tempfile
import urllib.request
from pathlib import Path

os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # The tests start programs while channels are open.

import grpc
from google.protobuf import descriptor_pb2, message_factory
from harness import PATIENCE_SECONDS, ROOT, run

Code = grpc.StatusCode
HANDSHAKE = "/pqkx.v1.ExchangeService/Handshake"
CHANNEL_OPTIONS = [
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
]

# Valid public keys that need no key generation: every coefficient 0, and X25519's base point.
PUBLIC_KEYS = {"ml-kem-768": bytes(1184), "x-wing": bytes(1184) + b"\x09" + bytes(31)}


@functools.cache
def _message_classes():
    protos = [*(ROOT / "proto/pqkx/v1").glob("*.proto"), ROOT / "server/rpc/health.proto"]
    with tempfile.NamedTemporaryFile() as out:
        paths = [f"-I{ROOT}/proto", f"-I{ROOT}/server/rpc"]
        run("protoc", *paths, "--include_imports", f"-o{out.name}", *protos)
        files = descriptor_pb2.FileDescriptorSet.FromString(out.read()).file
    classes = message_factory.GetMessages(files)
    return {name.rpartition(".")[2]: made for name, made in classes.items()}


def message(name):
    return _message_classes()[name]


def offer(scheme="ml-kem-768", **fields):
    """The bytes of a request with an NN Offer."""
    fields = {"scheme": scheme, "pattern": 1, "noise": PUBLIC_KEYS.get(scheme, b""), **fields}
    return message("HandshakeRequest")(offer=fields).SerializeToString()


def confirm(noise):
    return message("HandshakeRequest")(confirm={"noise": noise}).SerializeToString()


def refusal(call, *arguments, **options):
    """The code and the text with which a call fails."""
    try:
        result = call(*arguments, **options)
    except grpc.RpcError as error:
        return error.code(), error.details()
    raise AssertionError(f"expected a refusal, but got {result}")


class Client:
    """One connection to a daemon's port or socket."""

    def __init__(self, target, options=()):
        target = f"unix:{target}" if isinstance(target, Path) else target
        self.channel = grpc.insecure_channel(target, [*CHANNEL_OPTIONS, *options])

    def _call(self, service, method, fields, kind="unary_unary", types=None, **options):
        types = types or method
        stub = getattr(self.channel, kind)(
            f"/{service}/{method}",
            request_serializer=message(f"{types}Request").SerializeToString,
            response_deserializer=message(f"{types}Response").FromString,
        )
        return stub(
            message(f"{types}Request")(**fields), **{"timeout": PATIENCE_SECONDS, **options}
        )

    def info(self):
        return self._call("pqkx.v1.ExchangeService", "GetInfo", {})

    def health(self, service=""):
        fields = {"service": service}
        return self._call("grpc.health.v1.Health", "Check", fields, types="HealthCheck").status

    def watch_health(self):
        return self._call("grpc.health.v1.Health", "Watch", {}, "unary_stream", "HealthCheck")

    def create(self, peer, label="test", timeout=PATIENCE_SECONDS, **fields):
        fields = {"peer": peer, "label": label, **fields}
        return self._call("pqkx.v1.KeyService", "CreateKey", fields, timeout=timeout).key

    def create_all(self, peer, count, **fields):
        fields = {"peer": peer, "label": "test", "count": count, **fields}
        return self._call("pqkx.v1.KeyService", "CreateKeys", fields).created

    def claim_all(self, peer, key_ids):
        fields = {"peer": peer, "label": "test", "key_ids": key_ids}
        return self._call("pqkx.v1.KeyService", "ClaimKeys", fields).keys

    def claim(self, peer, key_id, label="test", timeout=PATIENCE_SECONDS, **fields):
        fields = {"peer": peer, "label": label, "key_id": key_id, **fields}
        return self._call("pqkx.v1.KeyService", "ClaimKey", fields, timeout=timeout).key

    def watch(self, peer, label="test", timeout=PATIENCE_SECONDS, **fields):
        fields = {"peer": peer, "label": label, **fields}
        return self._call("pqkx.v1.KeyService", "WatchKey", fields, "unary_stream", timeout=timeout)

    def status(self):
        return self._call("pqkx.v1.AdminService", "GetStatus", {})

    def peer(self, name):
        return next(peer for peer in self.status().peers if peer.name == name)

    def reload(self):
        return self._call("pqkx.v1.AdminService", "Reload", {})

    def stream(self, **options):
        return HandshakeStream(self.channel, **options)


class HandshakeStream:
    """Sends and receives the bytes of messages, one at a time."""

    def __init__(self, channel, **options):
        self._outgoing = queue.SimpleQueue()
        self.call = channel.stream_stream(HANDSHAKE)(
            iter(self._outgoing.get, None), timeout=PATIENCE_SECONDS, **options
        )
        self.call.add_done_callback(lambda _, outgoing=self._outgoing: outgoing.put(None))

    def exchange(self, request):
        self._outgoing.put(request)
        return self.receive()

    def receive(self):
        return next(self.call)


class Http2:
    """A connection that sends exactly the frames that it is told to."""

    DATA, HEADERS, RESET, SETTINGS, PING, GOAWAY, WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
    PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

    def __init__(self, port, source="127.0.0.1", greet=True, header=b""):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS, (source, 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._next_stream = 1
        if greet:
            self.socket.sendall(header + self.PREFACE)
            self.send(self.SETTINGS, 0, 0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    @staticmethod
    def frame(kind, flags, stream, payload=b""):
        return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload

    def send(self, *frame):
        self.socket.sendall(self.frame(*frame))

    @staticmethod
    def request(stream, path=HANDSHAKE, extra_headers=()):
        """The frame that starts a call."""
        headers = [
            *[(":method", "POST"), (":scheme", "http"), (":path", path), (":authority", "test")],
            *[("te", "trailers"), ("content-type", "application/grpc"), *extra_headers],
        ]
        block = "".join(f"\0{chr(len(name))}{name}{chr(len(text))}{text}" for name, text in headers)
        return Http2.frame(Http2.HEADERS, 4, stream, block.encode())

    def open(self, path=HANDSHAKE, extra_headers=()):
        """Starts a call, and returns its stream's number."""
        stream, self._next_stream = self._next_stream, self._next_stream + 2
        self.socket.sendall(self.request(stream, path, extra_headers))
        return stream

    def send_message(self, stream, body, compressed=False, claimed_length=None):
        data = struct.pack(">?I", compressed, claimed_length or len(body)) + body
        for start in range(0, len(data), 16384):
            self.send(self.DATA, 0, stream, data[start : start + 16384])

    def read_frame(self):
        """(kind, flags, stream, payload), or None if the daemon has closed the connection."""
        if len(header := self._read(9)) < 9:
            return None
        return *struct.unpack(">BBI", header[3:]), self._read(int.from_bytes(header[:3], "big"))

    def frames(self):
        """Yields each frame until then, and acknowledges settings and pings."""
        try:
            for kind, flags, stream, payload in iter(self.read_frame, None):
                if kind == self.SETTINGS and not flags:
                    self.send(self.SETTINGS, 1, 0)
                if kind == self.PING and not flags:
                    self.send(self.PING, 1, 0, payload)
                yield kind, flags, stream, payload
        except ConnectionError:
            return

    def _read(self, size):
        data = b""
        while len(data) < size and (part := self.socket.recv(size - len(data))):
            data += part
        return data

    def next_of(self, *kinds):
        """The next frame of one of those kinds, or None if the connection ends first."""
        return next((frame for frame in self.frames() if frame[0] in kinds), None)

    def next_on(self, stream):
        """The next frame of that stream. Fails if the connection ends first."""
        return next(frame for frame in self.frames() if frame[2] == stream)

    def wait_until_closed(self):
        """Sends nothing meanwhile."""
        while self.socket.recv(4096):
            continue

    def vanish(self):
        """Ends the connection with a reset, as when its program is killed."""
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()


def write_settings(host, limits=None, **settings):
    lines = ["version = 1", *(f'{name} = "{value}"' for name, value in settings.items())]
    lines += ["[limits]", *(f"{name} = {value}" for name, value in (limits or {}).items())]
    host.dir.mkdir(exist_ok=True)
    (host.dir / "pqkxd.toml").write_text("\n".join(lines) + "\n")
    return host


def read_metrics(host):
    """Maps each series, written with its labels in order, to its value."""
    address = host.daemon.wait_for(r"metrics on (\S+)")[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{address}/metrics", timeout=PATIENCE_SECONDS) as page:
        lines = page.read().decode().splitlines()
    samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
    return {series: float(value) for series, _, value in samples}


def memory_mib(process, field="VmRSS"):
    status = Path(f"/proc/{process.popen.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) / 1024


def open_connections(host):
    """How many sockets the daemon holds for callers on its port."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    local, listening, orphaned = f"0100007F:{host.port:04X}", "0A", "0"
    return sum(row[1] == local and row[3] != listening and row[9] != orphaned for row in rows)

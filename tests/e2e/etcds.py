"""A real etcd on loopback, and replicas of one host on it."""

import base64
import json
import os
import shutil
import signal
import socket
import urllib.request

import pytest
from fleet import peer_status
from harness import PATIENCE_SECONDS, Process, run, wait_until

ETCD = shutil.which(os.environ.get("PQKX_ETCD", "etcd"))
needs_etcd = pytest.mark.skipif(not ETCD and not os.environ.get("CI"), reason="needs etcd-server")


def reserve_port():
    """A socket whose port etcd can listen on, though no test in parallel is given it."""
    reserved = socket.socket()
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserved.bind(("127.0.0.1", 0))
    return reserved


class Member:
    def __init__(self, name, folder, scheme):
        self.name, self.data = name, folder / name
        self.sockets = reserve_port(), reserve_port()
        self.port, peer_port = (each.getsockname()[1] for each in self.sockets)
        self.url, self.peer_url = (
            f"{scheme}://127.0.0.1:{self.port}",
            f"http://127.0.0.1:{peer_port}",
        )
        self.process = None
        self.tls = None  # An ssl.SSLContext, for `call`.

    def call(self, method, **fields):
        """Through etcd's JSON gateway."""
        https = urllib.request.HTTPSHandler(context=self.tls)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}), https)
        body = json.dumps(fields).encode()
        with direct.open(f"{self.url}/v3/{method}", body, timeout=PATIENCE_SECONDS) as reply:
            return json.load(reply)


class Etcd:
    """With `certificates`, a folder from make_certificates, it wants TLS and a client's own."""

    def __init__(self, folder, size=1, certificates=None, flags=()):
        folder.mkdir(exist_ok=True)
        scheme = "https" if certificates else "http"
        self.members = [Member(f"etcd-{n}", folder, scheme) for n in range(size)]
        self.urls = ",".join(member.url for member in self.members)
        self._flags = list(flags)
        if size == 1:  # It elects itself sooner.
            self._flags += ["--heartbeat-interval=20", "--election-timeout=100"]
        if certificates:
            self._flags += [
                "--client-cert-auth",
                f"--trusted-ca-file={certificates}/ca.pem",
                f"--cert-file={certificates}/server.pem",
                f"--key-file={certificates}/server.key",
            ]

    def __enter__(self):
        self.start(*self.members)
        return self

    def __exit__(self, *_):
        for member in self.members:
            member.process.stop(signal.SIGKILL)
            for each in member.sockets:
                each.close()

    def start(self, *members):
        cluster = ",".join(f"{each.name}={each.peer_url}" for each in self.members)
        for member in members:
            command = [
                *[ETCD, "--name", member.name, "--data-dir", member.data, "--logger=zap"],
                *["--listen-client-urls", member.url, "--advertise-client-urls", member.url],
                *["--listen-peer-urls", member.peer_url, "--initial-cluster", cluster],
                *["--initial-advertise-peer-urls", member.peer_url, *self._flags],
            ]
            member.process = Process(command, member.data)
        for member in members:
            member.process.wait_for("serving client traffic")

    def leader(self):
        def find():
            for member in self.members:
                status = member.call("maintenance/status")
                if status.get("leader") == status["header"]["member_id"]:
                    return member
            return None

        return wait_until(find, "a leader of etcd", pause=0.1)

    def records(self, part=""):
        """The value of each record whose name has that part."""
        found = self.members[0].call("kv/range", key=_encode("pqkx/"), range_end=_encode("pqkx0"))
        every = {
            base64.b64decode(record["key"]).decode(): base64.b64decode(record.get("value", ""))
            for record in found.get("kvs", [])
        }
        return {name: value for name, value in every.items() if part in name}

    def put(self, name, value):
        self.members[0].call("kv/put", key=_encode(name), value=base64.b64encode(value).decode())

    def delete(self, name):
        self.members[0].call("kv/deleterange", key=_encode(name))

    def compact(self):
        revision = self.members[0].call("maintenance/status")["header"]["revision"]
        self.members[0].call("kv/compaction", revision=revision, physical=True)


def _encode(text):
    return base64.b64encode(text.encode()).decode()


def make_certificates(folder):
    """ca.pem, server.pem and server.key; and cert.pem and key.pem, for a client."""
    folder.mkdir()
    new = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
    ]
    run(*new, "-subj", "/CN=authority", "-keyout", "ca.key", "-out", "ca.pem", cwd=folder)
    for certificate, key in ("server.pem", "server.key"), ("cert.pem", "key.pem"):
        signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]
        run(*new, *signed, "-subj", "/CN=pqkx", "-keyout", key, "-out", certificate, cwd=folder)
    return folder


class Hub:
    """Replicas with a folder each. To a peer it is one host, with an endpoint for each."""

    name = "hub"

    def __init__(self, new_host, urls, size=3):
        self.replicas = [new_host(f"hub-{n}") for n in range(size)]
        self.fingerprint = self.replicas[0].fingerprint
        for n, replica in enumerate(self.replicas):
            if n > 0:
                replica.dir.mkdir()
                shutil.copy(self.replicas[0].dir / "identity.pem", replica.dir)
            replica.etcd = urls if isinstance(urls, str) else urls[n]

    def __iter__(self):
        return iter(self.replicas)

    def __getitem__(self, index):
        return self.replicas[index]

    def start(self, *flags):
        for replica in self:
            replica.start(*flags)
        return self

    @property
    def address(self):
        return ",".join(replica.address for replica in self)

    def add_peer(self, other, *flags):
        for replica in self:
            replica.add_peer(other, *flags)


def common_key(replicas, peer, unlike=None):
    def agreed():
        ids = {peer_status(each, peer.name)["key_id"] for each in replicas}
        key_id = peer_status(peer, "hub")["key_id"]
        return ids == {key_id} and key_id != unlike and key_id

    return wait_until(agreed, "a rotating key at every replica")


def new_caller(new_host, hub):
    """A peer that has rotated with the hub once, and has instant keys."""
    pi = new_host("pi").start(listen="off")
    hub.add_peer(pi)
    pi.add_peer(hub, "--rotate", "1h", "--instant")
    common_key(hub, pi)
    return pi

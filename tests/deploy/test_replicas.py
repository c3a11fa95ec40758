"""The Compose example in deploy/replicas."""

import json
import os

import pytest
from engine import NATIVE, SANDBOX, await_listening, compose_command, docker, run, wait_until

REPLICAS = ["replica-1", "replica-2", "replica-3"]
MEMBERS = ["etcd-1", "etcd-2", "etcd-3"]
IMAGE = os.environ.get("PQKX_IMAGE", f"pqkx:{NATIVE}")


class Example:
    def __init__(self):
        self._command = compose_command("deploy/replicas/compose.yaml")
        self._env = {
            **os.environ,
            "PQKX_IMAGE": IMAGE,
            "PQKX_BASE": f"pqkx-base:trixie-{NATIVE}",
            "PQKX_PUBLISH": "127.0.0.1:",
            "PQKX_NET": "10.74.49",  # Not the default, which a developer's own copy may have.
        }
        self.containers = {}

    def compose(self, *words):
        return run(*self._command, *words, env=self._env)

    def up(self):
        self.compose("up", "-d")
        for service in *REPLICAS, *MEMBERS, "haproxy":
            self.containers[service] = self.compose("ps", "-q", service)

    def docker(self, verb, *services):
        return docker(*verb.split(), *(self.containers[service] for service in services))

    def health(self, service):
        return self.docker("inspect --format={{.State.Health.Status}}", service)

    def pqkx(self, service, line, **options):
        command = ["exec", "-i", self.containers[service], "pqkx", *line.split(), "--json"]
        return json.loads(docker(*command, **options) or "{}")

    def await_ready(self, replicas):
        def is_ready(name):
            status = self.pqkx(name, "status", status=None)
            own = [replica for replica in status.get("replicas", []) if replica["self"]]
            return own and own[0]["ready"] and status["etcd"]["serving"]

        wait_until(lambda: all(map(is_ready, replicas)), f"{replicas} serve")

    def new_key(self):
        def make():
            return self.pqkx("peer", "key new --peer hub --label test", status=None)

        return wait_until(lambda: "secret" in (key := make()) and key, "the peer gets a key")

    def claim(self, replica, key, **options):
        line = f"key claim --peer outside --label test --id {key['id']}"
        return self.pqkx(replica, line, **options).get("secret")

    def assert_each_claims_a_key_once(self, replicas):
        self.await_ready(replicas)
        for replica, other in zip(replicas, [*replicas[1:], replicas[0]], strict=True):
            key = self.new_key()
            assert self.claim(replica, key) == key["secret"]
            assert self.claim(other, key, status=1) is None


@pytest.fixture(scope="module")
def example():
    """Running, with a peer that has joined it at the published port."""
    example = Example()
    try:
        example.up()
        endpoint = example.compose("port", "haproxy", "7448")
        peer = docker("run", "-d", "--network=host", *SANDBOX, IMAGE, "pqkxd", "--listen=off")
        example.containers["peer"] = peer
        await_listening(peer)
        token = example.pqkx("replica-1", f"invite --endpoint {endpoint}")["token"]
        example.pqkx("peer", "join --name outside", input=token)
        yield example
    finally:
        if "peer" in example.containers:
            example.docker("rm --force --volumes", "peer")
        print(example.compose("logs", "--no-color", "--tail=40"))
        example.compose("down", "--volumes", "--rmi=local")


def test_a_key_from_outside_is_claimed_at_any_replica_once(example):
    example.assert_each_claims_a_key_once(REPLICAS)


def test_a_replicas_certificate_opens_etcd_but_does_not_make_it_a_member(example):
    def answer(port, path, *flags):
        request = f"GET {path} HTTP/1.0\r\n\r\n"
        command = f"""cd /etc/pqkx/etcd && openssl s_client -quiet -verify_return_error \\
            -CAfile ca.pem -connect etcd-1:{port} {" ".join(flags)} || true"""
        member = example.containers["etcd-2"]
        image = docker("inspect", "--format={{.Image}}", member)
        shared = [f"--network=container:{member}", f"--volumes-from={member}:ro"]
        shared.append(f"--volumes-from={example.containers['replica-1']}:ro")
        return docker("run", "--rm", "-i", *shared, image, "sh", "-c", command, input=request)

    replicas = "-cert cert.pem -key key.pem"
    members = "-cert /tls/etcd-2/cert.pem -key /tls/etcd-2/key.pem"
    assert "etcdserver" in answer(2379, "/version", replicas)
    assert answer(2379, "/version") == ""
    assert "etcdserver" in answer(2380, "/version", members)
    assert answer(2380, "/version", replicas) == ""


def test_it_outlives_each_replica_together_with_a_member(example):
    """So one round kills the replica that has the peer's connection, and one etcd's leader."""
    for replica, member in zip(REPLICAS, MEMBERS, strict=True):
        others = [other for other in REPLICAS if other != replica]
        made_before = example.new_key()
        example.docker("kill", replica, member)
        example.assert_each_claims_a_key_once(others)
        assert example.claim(others[0], made_before) == made_before["secret"]
        example.docker("start", replica, member)
        wait_until(lambda member=member: example.health(member) == "healthy", f"{member} is back")
        example.assert_each_claims_a_key_once(REPLICAS)


def test_without_a_quorum_the_replicas_leave_the_balancer_and_then_return(example):
    def downs():
        return example.compose("logs", "haproxy").count("has no server available")

    before = downs()
    example.docker("kill", *MEMBERS[1:])
    wait_until(lambda: downs() > before, "HAProxy has no replica left")
    wait_until(lambda: example.health("replica-1") == "unhealthy", "Docker sees it too")
    example.docker("start", *MEMBERS[1:])
    example.assert_each_claims_a_key_once(REPLICAS)


def test_the_identity_and_the_peer_outlast_the_containers_and_the_certificates(example):
    def on_replica(*command):
        return docker("exec", example.containers["replica-1"], *command)

    authority = on_replica("cat", "/etc/pqkx/etcd/ca.pem")
    example.compose("run", "--rm", "-T", "certificates")
    assert on_replica("cat", "/etc/pqkx/etcd/ca.pem") == authority

    on_replica("rm", "-r", "/etc/pqkx/etcd")
    example.compose("down")
    example.up()
    assert on_replica("cat", "/etc/pqkx/etcd/ca.pem") != authority
    example.pqkx("peer", "peer set hub --endpoint " + example.compose("port", "haproxy", "7448"))
    example.assert_each_claims_a_key_once(REPLICAS)

"""Moves and restores a hub with the Docker commands of docs/backup.md."""

import json
import re
import tarfile
import uuid

import pytest
from engine import NATIVE, ROOT, SANDBOX, await_listening, docker, run, wait_until

IMAGE = f"pqkx:{NATIVE}"
PAGE = (ROOT / "docs/backup.md").read_text()
BACK_UP, PACK, REMOVE, FILL = re.findall("(?m)^docker .*", PAGE)


def sh(container, script, **how):
    return docker("exec", "-i", container, "bash", "-o", "pipefail", "-ec", script, **how)


class Hub:
    """Its container and its volume both have its name."""

    def __init__(self, network, folder):
        self.name = f"pqkx-test-{uuid.uuid4().hex[:8]}"
        self._network = network
        self._folder = folder

    def start(self, *addresses):
        flags = [f"--network={self._network}", *(f"--network-alias={one}" for one in addresses)]
        flags += [f"--name={self.name}", f"--volume={self.name}:/etc/pqkx"]
        await_listening(docker("run", "-d", *flags, *SANDBOX, IMAGE))

    def follow(self, *commands):
        script = "\n".join(commands).replace("pqkx:amd64", IMAGE)
        script = re.sub(r"pqkxd|(?<=-[fv] )pqkx", self.name, script)
        run("bash", "-o", "pipefail", "-ec", script, cwd=self._folder)

    def peers(self):
        return json.loads(sh(self.name, "pqkx status --json"))["peers"]

    def await_health(self):
        check = "pqkx status --check >/dev/null && echo passed"
        wait_until(lambda: sh(self.name, check, status=None), "the hub's check passes")

    def opens(self, sealed):
        command = "base64 -d | pqkx open --peer sensor --label test"
        return sh(self.name, command, input=sealed, status=None) == "hello"


@pytest.fixture
def hub(network, tmp_path):
    hub = Hub(network, tmp_path)
    try:
        hub.start("old", "new")
        yield hub
    finally:
        docker("rm", "--force", "--volumes", hub.name)
        docker("volume", "rm", "--force", hub.name)


@pytest.fixture
def sensor(start, network, hub):
    sensor = start(f"--network={network}", *SANDBOX, IMAGE, "pqkxd", "--listen=off")
    await_listening(sensor)
    token = sh(hub.name, "pqkx invite --endpoint old --instant")
    sh(sensor, "pqkx join --name sensor", input=token)
    hub.await_health()
    return sensor


def seal(sensor):
    return sh(sensor, "echo hello | pqkx seal --peer hub --label test | base64")


def test_a_hub_moves_to_another_address_with_its_waiting_keys(hub, sensor):
    sealed = seal(sensor)
    sh(hub.name, "pqkx peer push '*' --endpoint new --wait 2m")
    hub.follow(PACK, REMOVE, FILL)
    hub.start("new")

    assert hub.opens(sealed)
    hub.await_health()
    assert hub.opens(seal(sensor))


def test_a_backup_restores_peers_and_pushes_but_holds_no_waiting_key(hub, sensor, tmp_path):
    sealed = seal(sensor)
    sh(hub.name, "pqkx peer push sensor --rotate 1h --wait 2m")
    hub.follow(BACK_UP)
    sh(hub.name, "pqkx peer push sensor --rotate 2h --wait 2m")
    assert (tmp_path / "hub.tar").stat().st_mode & 0o777 == 0o600
    with tarfile.open(tmp_path / "hub.tar") as archive:
        assert [name for name in archive.getnames() if "keys.db" in name] == []
    hub.follow(REMOVE, FILL)
    hub.start("old")

    assert [peer["name"] for peer in hub.peers()] == ["sensor"]
    wait_until(lambda: "rotate=3600s" in sh(sensor, "pqkx peer list"), "the earlier push is back")
    hub.await_health()
    assert not hub.opens(sealed)
    assert hub.opens(seal(sensor))

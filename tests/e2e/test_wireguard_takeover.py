"""Which pre-shared keys `pqkx wireguard` takes over, and what it remembers between its runs."""

import base64
import hmac
import os
import shutil
import signal
from contextlib import closing

import pytest
from harness import PQKX, wait_until
from mock_wireguard import PUBLIC_KEY, MockWireGuard
from test_wireguard import add_tunnel, check, wait_for_key

OWN = bytes(range(32))
REFUSAL = "pre-shared key of its own"


@pytest.fixture
def wg(host):
    with closing(MockWireGuard(host)) as mock:
        yield mock


def keep(host):
    return host.spawn(PQKX, "wireguard", "--interval", "100ms")


def add_by_command(host, fake_daemon):
    """The daemon is hidden meanwhile, since the fake one cannot reload."""
    flags = "--fingerprint", fake_daemon.fingerprint, "--wireguard", f"wg0:{PUBLIC_KEY}"
    host.pqkx("peer", "add", "hub", *flags, "--socket", host.folder / "absent")


def add_by_hand(host, fake_daemon):
    keeper = keep(host)
    keeper.wait_for("has a tunnel yet")
    keeper.stop()
    add_tunnel(host)


def add_before_the_first_run(host, fake_daemon):
    host.pqkx("init")
    add_tunnel(host)


def add_before_the_first_boot(host, fake_daemon):
    add_tunnel(host)
    host.pqkx("init", "--provisional")
    other = "--fingerprint", "ab" * 32, "--wireguard", f"wg1:{PUBLIC_KEY}"
    host.pqkx("peer", "add", "other", *other, "--socket", host.folder / "absent")
    (host.dir / "peers/other.toml").unlink()


@pytest.mark.parametrize(
    ("add", "choice"),
    [
        (add_by_command, "keep"),
        (add_by_hand, "replace"),
        (add_before_the_first_run, "keep"),
        (add_before_the_first_boot, "replace"),
    ],
)
def test_a_tunnels_own_key_stays_until_the_operator_chooses(host, wg, fake_daemon, add, choice):
    wg.keys[PUBLIC_KEY] = OWN
    key, file = fake_daemon.rotate(), host.dir / "wireguard/hub.psk"
    add(host, fake_daemon)
    assert str(file) in check(host, status=1)["problem"]
    keeper = keep(host)
    keeper.wait_for(REFUSAL)
    assert keeper.stop() == 0
    keep(host).wait_for(REFUSAL)
    assert wg.history == []

    staged = host.folder / "staged"
    staged.write_bytes(base64.b64encode(OWN) if choice == "keep" else b"replace\r\n")
    staged.chmod(0o640 if choice == "keep" else 0o644)
    file.parent.mkdir()
    staged.rename(file)
    wanted = hmac.digest(OWN, key.secret, "sha256") if choice == "keep" else key.secret
    wait_until(lambda: wg.key == wanted)
    assert check(host, status=0)["mixed"] == (choice == "keep")


@pytest.mark.parametrize("is_bad_at_first", [False, True])
def test_a_tunnel_of_a_release_that_kept_no_list_goes_on(host, wg, fake_daemon, is_bad_at_first):
    """That release left a random key, which looks like any other."""
    host.pqkx("init")
    (host.dir / ".no-unlisted-tunnels").unlink()
    host.pqkx("init", "--provisional")  # As the unit does at each start.
    add_tunnel(host)
    wg.keys[PUBLIC_KEY] = OWN
    file = host.dir / "peers/hub.toml"
    if is_bad_at_first:
        file.write_text(file.read_text().replace("fingerprint", "fingerprimt"))
    keep(host).wait_for("a random key closes the tunnel")
    assert wg.key != OWN
    add_tunnel(host)
    wait_for_key(wg, fake_daemon.rotate())


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL])
def test_a_placeholder_after_a_boot_is_replaced(host, wg, fake_daemon, end):
    add_by_command(host, fake_daemon)
    keeper = keep(host)
    wait_for_key(wg, fake_daemon.rotate())
    keeper.stop(end)
    wg.keys[PUBLIC_KEY] = os.urandom(32)
    keep(host)
    wait_for_key(wg, fake_daemon.rotate())


@pytest.mark.parametrize("mishap", ["garbled", "not a file", "folder missing", "removed"])
def test_a_key_that_a_killed_run_left_is_withdrawn(host, wg, fake_daemon, mishap):
    add_by_command(host, fake_daemon)
    keeper, key, file = keep(host), fake_daemon.rotate(), host.dir / "peers/hub.toml"
    wait_for_key(wg, key)
    keeper.stop(signal.SIGKILL)
    shutil.rmtree(file.parent) if mishap == "folder missing" else file.unlink()
    if mishap == "garbled":
        file.write_bytes(bytes(100))
    if mishap == "not a file":
        file.symlink_to("nowhere")

    metrics = host.folder / "keys.prom"
    keeper = host.spawn(PQKX, "wireguard", "--interval", "100ms", "--metrics-file", metrics)
    keeper.wait_for("a random key closes the tunnel")
    assert wg.key != key.secret
    wait_until(metrics.exists)
    assert ('"wg0"} 0' in metrics.read_text()) == (mishap != "removed")

    # Only a removal makes it forget the tunnel, and leave the operator's next key alone.
    keeper.stop()
    wg.keys[PUBLIC_KEY] = OWN
    add_tunnel(host)
    keep(host).wait_for(REFUSAL if mishap == "removed" else f"key {key.id} is in place")


def test_a_new_tunnel_whose_file_is_bad_is_closed(host, wg, fake_daemon):
    add_by_command(host, fake_daemon)
    with (host.dir / "peers/hub.toml").open("a") as file:
        file.write("rotate = oops\n")
    keep(host).wait_for("a random key closes the tunnel")
    assert any(wg.key)


def test_a_peer_that_was_removed_can_be_added_again(host, wg, fake_daemon):
    add_by_command(host, fake_daemon)
    keeper, key = keep(host), fake_daemon.rotate()
    wait_for_key(wg, key)
    (host.dir / "peers/hub.toml").unlink()
    keeper.wait_for("no longer followed")
    add_tunnel(host)
    wait_for_key(wg, key)


def test_keys_go_on_when_the_list_cannot_be_written(host, wg, fake_daemon):
    add_tunnel(host)
    (host.dir / "state-wireguard").touch()
    keeper = keep(host)
    wait_for_key(wg, fake_daemon.rotate())
    assert keeper.stop() == 0
    assert keeper.stderr.count("state-wireguard") == 1

"""pqkx init --next and --switch. tests/simulation has the daemon's rules."""

import shutil
import signal

import pytest
from fleet import claims, invite, join, new_key, peer_status, wait_for_key
from harness import PQKX

pytestmark = pytest.mark.usefixtures("store")


@pytest.fixture
def hub_and_pi(new_host):
    hub, pi = new_host("hub").start(), new_host("pi").start(listen="off")
    join(pi, invite(hub, "--rotate", "1s", "--instant")["token"])
    wait_for_key(hub, pi)
    return hub, pi


@pytest.mark.parametrize("who", [0, 1], ids=["hub", "pi"])
def test_no_step_loses_a_key_or_ends_a_watch(hub_and_pi, who):
    host, other = hub_and_pi[who], hub_and_pi[1 - who]
    watches = [
        one.spawn(PQKX, "key", "watch", "--peer", two.name, "--label", "test")
        for one, two in [(host, other), (other, host)]
    ]
    hers, his = new_key(host, other), new_key(other, host)
    old, new = host.fingerprint, host.json("init", "--next")["fingerprint"]
    assert host.json("init", "--next")["fingerprint"] == new != old == host.fingerprint

    def two_rotations():
        wait_for_key(
            host, other, unlike=wait_for_key(host, other, unlike=wait_for_key(host, other))
        )

    other.pqkx("peer", "set", host.name, "--next-fingerprint", new)
    assert not peer_status(other, host.name)["switched"]
    assert host.json("init", "--switch")["fingerprint"] == host.json("status")["fingerprint"] == new
    two_rotations()
    assert peer_status(other, host.name)["switched"]
    for each in hub_and_pi:
        each.pqkx("check")
    dropped = other.json("peer", "set", host.name, "--fingerprint", new)
    assert dropped["next_fingerprint"] is None
    two_rotations()

    assert claims(other, host, hers)
    assert claims(host, other, his)
    for watch in watches:
        assert watch.running
        assert all(key["secret"] for key in watch.json_lines())
    assert peer_status(hub_and_pi[1], "hub")["failures"] == 0
    kept = host.dir / f"identity.old-{old[:8]}.pem"
    assert kept.stat().st_mode & 0o777 == 0o600


def test_a_switch_that_was_interrupted_leaves_a_host_that_works_and_can_be_run_again(hub_and_pi):
    hub, pi = hub_and_pi
    old, new = hub.fingerprint, hub.json("init", "--next")["fingerprint"]
    pi.pqkx("peer", "set", "hub", "--next-fingerprint", new)
    shutil.copy(hub.dir / "identity.pem", hub.dir / f"identity.old-{old[:8]}.pem")
    key_id = wait_for_key(hub, pi)
    hub.daemon.stop(signal.SIGKILL)
    wait_for_key(hub.start(), pi, unlike=key_id)

    (hub.dir / "identity.next.pem").rename(hub.dir / "identity.pem")
    assert "switched already" in hub.pqkx("init", "--switch").stderr
    assert hub.json("status")["fingerprint"] == new

    # And back, while the peer still accepts both.
    shutil.copy(hub.dir / f"identity.old-{old[:8]}.pem", hub.dir / "identity.next.pem")
    pi.pqkx("handshake", "--peer", "hub")
    assert hub.json("init", "--switch")["fingerprint"] == old
    wait_for_key(hub, pi, unlike=wait_for_key(hub, pi))


def test_a_token_made_after_next_outlasts_the_switch(new_host):
    hub, pi = new_host("hub").start(), new_host("pi")
    before = invite(hub)["token"]
    new = hub.json("init", "--next")["fingerprint"]
    token = invite(hub)["token"]
    hub.pqkx("init", "--switch")
    assert "wrong fingerprint" in join(pi, before, status=1).stderr
    join(pi, token)
    [saved] = pi.json("peer", "list")["peers"]
    assert (saved["fingerprint"], saved["next_fingerprint"]) == (new, None)
    assert not pi.json("join", "--name", "pi", input=token)["changed"]


def test_replacing_a_stolen_identity_drops_its_successor_too(host):
    host.pqkx("peer", "add", "hub", "--fingerprint", "a" * 64, "--next-fingerprint", "b" * 64)
    assert host.json("peer", "set", "hub", "--fingerprint", "c" * 64)["next_fingerprint"] is None


def test_steps_out_of_order_change_nothing(host):
    assert "pqkx init" in host.pqkx("init", "--next", status=1).stderr
    old = host.fingerprint
    assert "pqkx init --next" in host.pqkx("init", "--switch", status=1).stderr
    host.pqkx("init", "--next", "--switch", status=2)
    new = host.json("init", "--next")["fingerprint"]
    host.pqkx("peer", "add", "pi", "--fingerprint", "a" * 64, "--next-fingerprint", new)
    assert "this host's next fingerprint" in host.pqkx("init", "--switch", status=1).stderr
    host.pqkx("peer", "remove", "pi")
    (host.dir / "identity.next.pem").write_text("cut short")
    assert "damaged" in host.pqkx("init", "--switch", status=1).stderr
    assert host.fingerprint == old

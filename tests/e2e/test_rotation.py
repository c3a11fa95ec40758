"""Rotating keys between real daemons.

Where a test rotates once an hour, only recovery can explain a new key. How soon the hosts agree
again is checked by tests/simulation, and measured by tests/bench/daemon/recovery.py.
"""

import signal
import time
from pathlib import Path

import pytest
import wire
from harness import wait_until
from relays import MessageRelay, TcpRelay, add_peer_via
from wire import Client, Code, refusal

pytestmark = pytest.mark.usefixtures("store")

INITIATOR, RESPONDER, FOLLOWER = 1, 2, 3
HOURLY = "--rotate", "1h"
FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)


@pytest.fixture
def hosts(new_host):
    """Bob knows Alice, but not where she is. She has no peer yet."""
    alice, bob = new_host("alice"), new_host("bob").start()
    bob.add_peer(alice)
    return alice.start(), bob


def current(host, peer, **fields):
    watch = Client(host.socket).watch(peer.name, **fields)
    key = next(watch).key
    watch.cancel()
    return key


def agreed(alice, bob, other_than=None):
    """Waits until both hosts hold the same key, and returns it."""

    def shared():
        hers, his = current(alice, bob), current(bob, alice)
        if hers.id != his.id or hers.id in ("", other_than and other_than.id):
            return None
        assert hers.secret == his.secret
        return hers

    return wait_until(shared, "both hosts to hold the same key")


def test_watchers_on_both_hosts_see_each_new_key(hosts):
    alice, bob = hosts
    his = Client(bob.socket).watch("alice")
    assert not next(his).HasField("key")
    alice.add_peer(bob, "--rotate", "1s")
    hers = (state.key for state in Client(alice.socket).watch("bob") if state.HasField("key"))
    keys = [next(hers), next(hers)]
    assert keys[0].secret != keys[1].secret
    for key in keys:
        assert next(state.key for state in his if state.key.id == key.id).secret == key.secret
        assert 0 < key.expires_in.seconds <= 61
    assert Client(alice.socket).peer("bob").role == INITIATOR
    assert Client(bob.socket).peer("alice").role == RESPONDER


def test_each_label_and_length_has_its_own_key_and_none_can_be_claimed(hosts):
    alice, bob = hosts
    alice.add_peer(bob, *HOURLY)
    key = agreed(alice, bob)
    others = [current(bob, alice, label="other"), current(bob, alice, length=64)]
    assert [(other.id, len(other.secret)) for other in others] == [(key.id, 32), (key.id, 64)]
    assert len({each.secret[:16] for each in [key, *others]}) == 3
    assert refusal(Client(bob.socket).claim, "alice", key.id)[0] == Code.NOT_FOUND


def test_keys_agree_again_after_either_daemon_is_killed(hosts):
    alice, bob = hosts
    alice.add_peer(bob, *HOURLY)
    key = agreed(alice, bob)
    for victim in bob, alice:
        victim.daemon.stop(signal.SIGKILL)
        victim.start()
        key = agreed(alice, bob, other_than=key)


def test_the_initiator_may_start_first(hosts):
    alice, bob = hosts
    bob.daemon.stop()
    alice.add_peer(bob, *HOURLY)
    client = Client(alice.socket)
    assert bob.address in wait_until(lambda: client.peer("bob").last_error)
    agreed(alice, bob.start())
    assert not client.peer("bob").last_error


def test_hosts_that_both_rotate_settle_on_the_lower_fingerprint(new_host):
    both = [new_host(name).start() for name in ("alice", "bob")]
    low, high = sorted(both, key=lambda host: host.fingerprint)
    high.add_peer(low, *HOURLY)
    low.add_peer(high, *HOURLY)

    def roles():
        return Client(low.socket).peer(high.name).role, Client(high.socket).peer(low.name).role

    wait_until(lambda: roles() == (INITIATOR, FOLLOWER), "the roles to settle")
    key = agreed(low, high)
    high.daemon.stop(signal.SIGKILL)
    agreed(low, high.start(), other_than=key)
    assert roles() == (INITIATOR, FOLLOWER)


def test_removing_a_peer_tells_its_watchers_and_adding_it_back_heals(hosts):
    alice, bob = hosts
    alice.add_peer(bob, *HOURLY)
    key = agreed(alice, bob)
    watch = Client(bob.socket).watch("alice")
    assert next(watch).key.id == key.id
    bob.pqkx("peer", "remove", "alice")
    assert not next(watch).HasField("key")
    assert refusal(next, watch) == (Code.NOT_FOUND, "peer 'alice' has been removed")
    wait_until(
        lambda: "not that of a configured peer" in Client(alice.socket).peer("bob").last_error
    )
    bob.add_peer(alice)
    agreed(alice, bob, other_than=key)


def test_a_reload_or_an_idle_limit_does_not_disturb_a_rotating_key(new_host):
    alice = new_host("alice").start()
    bob = wire.write_settings(new_host("bob"), {"idle_seconds": 1}).start()
    bob.add_peer(alice)
    alice.add_peer(bob, *HOURLY)
    key = agreed(alice, bob)
    for host in alice, bob:
        host.add_peer(new_host(f"friend-of-{host.name}"))
    wait_until(lambda: Client(bob.socket).peer("alice").key.age.seconds >= 2, "the key to age")
    assert agreed(alice, bob).id == key.id


def test_a_watcher_who_does_not_read_holds_nobody_up_and_then_gets_the_newest_key(hosts):
    alice, bob = hosts
    one_byte_window = [("grpc.http2.lookahead_bytes", 1), ("grpc.http2.bdp_probe", 0)]
    slow = Client(bob.socket, one_byte_window).watch("alice")
    assert not next(slow).HasField("key")
    key = None
    for minutes in range(10, 20):  # Each new interval causes a rotation.
        peers = alice.dir / "peers"
        peers.mkdir(exist_ok=True)
        (peers / "bob.toml").write_text(
            f'version = 1\nfingerprint = "{bob.fingerprint}"\n'
            f'endpoint = "{bob.address}"\nrotate = "{minutes}m"\n'
        )
        key = agreed(alice, bob, other_than=key)
    skipped_to = next(count for count, state in enumerate(slow) if state.key.id == key.id)
    assert skipped_to < 5


@pytest.mark.slow
def test_keys_agree_again_after_a_silent_partition_that_hides_a_restart(hosts):
    alice, bob = hosts
    with TcpRelay(bob.port) as relay:
        add_peer_via(alice, bob, relay.address, *HOURLY, "--keepalive", "5s")
        key = agreed(alice, bob)
        relay.cut()
        bob.daemon.stop(signal.SIGKILL)
        bob.start()
        wait_until(lambda: Client(alice.socket).peer("bob").last_error, "Alice to notice")
        assert current(alice, bob).id == key.id
        relay.heal()
        agreed(alice, bob, other_than=key)


@pytest.mark.slow
def test_keys_agree_after_the_loss_of_each_message_in_turn(hosts):
    alice, bob = hosts
    to_lose = ["offer", "answer", "confirm", "done"]

    def lose(step, message):
        return to_lose.pop(0) and None if to_lose[:1] == [step] else message

    with MessageRelay(bob.address) as relay:
        relay.edit = lose
        add_peer_via(alice, bob, relay.address, *HOURLY, "--keepalive", "5s")
        agreed(alice, bob)
    assert not to_lose


def test_with_keepalive_off_and_no_port_a_sensor_holds_no_socket_between_rotations(new_host):
    sensor, hub = new_host("sensor").start(listen="off"), new_host("hub").start()
    hub.add_peer(sensor)
    sensor.add_peer(hub, *HOURLY, "--keepalive", "off")
    key = agreed(sensor, hub)
    wait_until(lambda: wire.open_connections(hub) == 0, "the sensor to hang up")
    assert sensor.json("status", "--check")["listen"] == ""
    assert agreed(sensor, hub).id == key.id


def test_the_age_of_its_connection_forces_no_rotation(new_host):
    limits = {"connection_age_seconds": 1, "step_seconds": 1}
    alice, bob = new_host("alice").start(), wire.write_settings(new_host("bob"), limits).start()
    bob.add_peer(alice)
    with TcpRelay(bob.port) as relay:
        add_peer_via(alice, bob, relay.address, "--rotate", "9s", "--keepalive", "3s")
        key = agreed(alice, bob)
        agreed(alice, bob, other_than=key)
        assert Client(bob.socket).status().uptime.seconds >= 8
        assert relay.connections == 1


def test_a_peers_public_key_is_fetched_once_and_again_only_if_its_file_is_damaged(hosts):
    alice, bob = hosts
    alice.add_peer(bob, *HOURLY)
    key = agreed(alice, bob)
    kept = alice.dir / "state/public-keys" / bob.fingerprint
    written = kept.stat().st_mtime_ns
    alice.daemon.stop()
    key = agreed(alice.start(), bob, other_than=key)
    assert kept.stat().st_mtime_ns == written

    kept.write_bytes(Client(alice.address).info().identity_public_key)
    alice.daemon.stop()
    agreed(alice.start(), bob, other_than=key)
    assert kept.read_bytes() == Client(bob.address).info().identity_public_key
    alice.pqkx("peer", "remove", "bob")
    assert not kept.exists()


def test_the_next_endpoint_is_tried_if_one_refuses_or_is_silent(
    hosts, closed_address, silent_address
):
    alice, bob = hosts
    add_peer_via(alice, bob, f"{closed_address},{silent_address},{bob.address}", *HOURLY)
    agreed(alice, bob)
    assert Client(alice.socket).peer("bob").failures == 0
    assert alice.json("handshake", "--peer", "bob")["failures"] == 0


def fake_the_wall_clock(host):
    """Restarts the daemon, and returns the file that holds its wall clock's offset."""
    if not FAKETIME:
        pytest.skip("needs libfaketime")
    offset = host.folder / "offset"
    offset.write_text("+0")
    faked = {
        "LD_PRELOAD": str(FAKETIME),
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    host.daemon.stop()
    host.start("--log-level", "debug", env={**host.env, **faked})
    return offset


@pytest.mark.slow
@pytest.mark.parametrize("jump", ["+1d", "-1d"])
@pytest.mark.parametrize("jumper", [0, 1], ids=["alice", "bob"])
def test_a_jump_of_the_wall_clock_changes_nothing(hosts, jumper, jump):
    alice, bob = hosts
    offset = fake_the_wall_clock(hosts[jumper])
    alice.add_peer(bob, "--rotate", "1s")
    key, stored = agreed(alice, bob), Client(alice.socket).create("bob")

    offset.write_text(jump)
    for _ in range(3):
        key = agreed(alice, bob, other_than=key)
    assert Client(bob.socket).claim("alice", stored.id).secret == stored.secret
    log = hosts[jumper].daemon.stderr
    assert "expired" not in log
    dates = {line.split()[0] for line in log.splitlines() if "rotated" in line}
    assert len(dates) > 1  # The daemon did see the jump.


@pytest.mark.slow
def test_keepalive_pings_survive_a_step_back_of_the_wall_clock(hosts):
    alice, bob = hosts
    offset = fake_the_wall_clock(alice)
    with TcpRelay(bob.port) as relay:
        add_peer_via(alice, bob, relay.address, *HOURLY, "--keepalive", "5s")
        agreed(alice, bob)
        # A thread that goes to sleep meanwhile gives the kernel a time that is a day ahead of the
        # kernel's clock, just as after a real step back.
        offset.write_text("+1d")
        time.sleep(3)
        offset.write_text("+0")

        relay.cut()
        wait_until(lambda: Client(alice.socket).peer("bob").last_error, "a ping to go unanswered")

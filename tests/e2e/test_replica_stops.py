"""Keys outlast every replica's stopping at once, on a real etcd."""

import os
import shutil
import signal

import pqkx
import pytest
from etcds import Hub, common_key, needs_etcd, new_caller
from fleet import claims, new_key, problems
from harness import PQKXD, wait_until
from kills import survive_kills

pytestmark = [pytest.mark.slow, needs_etcd]


def test_no_key_is_lost_or_given_twice_when_all_replicas_are_killed_at_once(new_host, etcd):
    hub, pi = Hub(new_host, etcd.urls).start(), new_host("pi").start(listen="off")
    hub.add_peer(pi)
    pi.add_peer(hub, "--rotate", "1s", "--instant")
    common_key(hub, pi)
    for replica in hub:
        replica.name = hub.name
    kills = int(os.environ.get("PQKX_KILLS", "2"))
    print(f"{survive_kills([pi], hub.replicas, kills)} keys through {kills} kills")


def test_keys_of_every_kind_outlast_an_orderly_stop_and_a_removal_leaves_nothing(new_host, etcd):
    hub = Hub(new_host, etcd.urls, size=2).start()
    pi = new_caller(new_host, hub)
    with pqkx.Client(pi.socket) as sensor:
        wait_until(lambda: sensor.list_peers()[0].can_create and new_key(pi, hub)["instant"])
        batch = sensor.create_keys("hub", "test", 128)
    for_hub = [new_key(pi, hub), new_key(pi, hub, "--fresh")]
    assert all(key["lasting"] for key in for_hub)
    assert for_hub[0]["expires_in_seconds"] > 6 * 86_400
    pi.daemon.stop()
    for replica in hub:
        replica.daemon.stop(signal.SIGTERM)

    hub.start()
    for_pi = [new_key(replica, pi) for replica in hub]
    assert all(claims(hub[1], pi, key) and not claims(hub[0], pi, key) for key in for_hub)
    with pqkx.Client(hub[0].socket) as client:
        claimed = client.claim_keys("pi", "test", [key.id for key in batch])
    assert [key.secret for key in claimed] == [key.secret for key in batch]
    pi.start(listen="off")
    assert all(claims(pi, hub, key) for key in for_pi)

    def left():
        host = f"/{hub.fingerprint[:16]}/"
        return [name for name in etcd.records(host) if "/sealed/" in name or "/claims/" in name]

    assert len(left()) > 128
    hub[1].pqkx("peer", "remove", "pi")
    wait_until(lambda: not [name for name in left() if "/keys/" not in name], "a sweep", pause=0.5)


def test_keys_follow_one_daemon_into_etcd_and_are_not_left_there_unasked(new_host, etcd):
    first, second = hub = Hub(new_host, etcd.urls, size=2)
    first.etcd = None
    first.start()
    pi = new_host("pi").start(listen="off")
    first.add_peer(pi)
    pi.add_peer(first, "--rotate", "1h", "--instant")
    wait_until(lambda: new_key(pi, first)["instant"])
    spent = new_key(pi, first)
    assert claims(first, pi, spent)
    with pqkx.Client(pi.socket) as sensor:
        batch = sensor.create_keys(first.name, "test", 70, fresh=True)
    waiting = [new_key(pi, first)]
    first.daemon.stop()
    waiting.append(new_key(pi, first))

    first.etcd = etcd.urls
    shutil.copytree(first.dir / "peers", second.dir / "peers")
    hub.start()
    wait_until(lambda: not problems(first), "the keys in etcd")
    assert all(claims(second, pi, key) and not claims(first, pi, key) for key in waiting)
    assert not claims(second, pi, spent)
    with pqkx.Client(second.socket) as client:
        claimed = client.claim_keys("pi", "test", [key.id for key in batch])
    assert [key.secret for key in claimed] == [key.secret for key in batch]

    for replica in second, first:
        replica.daemon.stop()
    first.pqkx("replica", "export")
    mark = first.dir / "state/keys-in-etcd"
    assert f"delete {mark}" in first.run(PQKXD, "--listen", "off", status=1).stderr
    left = new_key(pi, first)
    first.start()
    assert claims(first, pi, left)
    first.daemon.stop()
    first.pqkx("replica", "export")
    mark.unlink()
    first.etcd = None
    first.start()
    assert not any(claims(first, pi, key) for key in [*waiting, left])

"""The members of a hub of the last release open whole. Only tests/against-release runs this."""

import os
from pathlib import Path

import pytest
from etcds import Hub, common_key
from fleet import claims, invite, join, new_key, peers_of, problems
from harness import BUILD, wait_until

RELEASED_BUILD = Path(os.environ["PQKX_RELEASED_BUILD"]).resolve()


class Past:
    """What an operator has done with the release, at one daemon or at several replicas."""

    def __init__(self, new_host, hub):
        first, last = hub[0], hub[-1]
        self.pi = new_host("pi", build=RELEASED_BUILD).start(listen="off")
        self.gone, self.new_host = new_host("gone"), new_host
        self.open = first.json(
            "invite", "--endpoint", ",".join(each.address for each in hub), "--uses", 4
        )
        self.spent, self.revoked = invite(last), invite(first)
        join(self.pi, self.open["token"])
        join(self.gone, self.open["token"])
        join(new_host("changed"), self.open["token"])
        join(new_host("once"), self.spent["token"])
        last.pqkx("invite", "revoke", self.revoked["id"])
        for each in hub:
            each.pqkx("peer", "set", "changed", "--instant")
            each.pqkx("peer", "add", "old-name", "--fingerprint", "a" * 64)
            each.pqkx("peer", "add", "removed", "--fingerprint", "b" * 64)
        for each in hub:
            each.pqkx("peer", "remove", "old-name")
        for each in hub:
            each.pqkx("peer", "add", "new-name", "--fingerprint", "a" * 64)
        last.pqkx("peer", "remove", "gone")
        first.pqkx("peer", "remove", "removed")  # Any other replica keeps its file.
        self.peers, self.invitations = first.json("peer", "list"), first.json("invite", "list")

    def assert_whole(self, host):
        assert peers_of(host) == ["changed", "new-name", "once", "pi"]
        assert host.json("invite", "list") == self.invitations
        listed = [peer for peer in host.json("peer", "list")["peers"] if peer["name"] != "removed"]
        for old, new in zip(self.peers["peers"], listed, strict=True):
            assert old.items() <= new.items()

    def assert_invitations_hold(self):
        late = self.new_host("late")
        assert "was removed" in join(self.gone, self.open["token"], status=1).stderr
        assert "is spent" in join(late, self.spent["token"], status=1).stderr
        assert "withdrawn" in join(late, self.revoked["token"], status=1).stderr
        join(late, self.open["token"])
        assert "is spent" in join(self.new_host("last"), self.open["token"], status=1).stderr


def upgrade(host):
    host.daemon.stop()
    host.bin = BUILD / "bin"
    return host.start()


@pytest.mark.parametrize("to_replicas", [False, True], ids=["one daemon", "imported"])
def test_a_hub_opens_whole(new_host, etcd, to_replicas):
    hub = new_host("hub", build=RELEASED_BUILD).start()
    past = Past(new_host, [hub])
    hub.etcd = etcd.urls if to_replicas else None
    past.assert_whole(upgrade(hub))
    common_key([hub], past.pi)
    past.assert_invitations_hold()


def test_three_replicas_are_upgraded_one_at_a_time_and_lose_no_key(new_host, etcd):
    hub = Hub(lambda name: new_host(name, build=RELEASED_BUILD), etcd.urls).start()
    past = Past(new_host, hub.replicas)
    common_key(hub, past.pi)
    keys = [new_key(past.pi, hub) for _ in hub]
    for replica, key in zip(hub, keys, strict=True):
        past.assert_whole(upgrade(replica))
        assert claims(replica, past.pi, key)
        assert "other peers" not in problems(replica)
        if replica is hub[0]:
            refused = replica.pqkx("peer", "remove", "once", status=1)
            assert "finish the upgrade" in refused.stderr
            hub[1].pqkx("peer", "add", "brief", "--fingerprint", "c" * 64)
            replica.pqkx("peer", "add", "brief", "--fingerprint", "c" * 64)
            hub[1].pqkx("peer", "remove", "brief")
            assert "brief" not in peers_of(replica)
            (replica.dir / "peers/brief.toml").unlink()

    for replica in hub:
        past.assert_whole(replica)
        wait_until(lambda replica=replica: not (replica.dir / "state/peers").exists())
    assert "'removed' was removed" in problems(hub[1])
    past.assert_invitations_hold()
    hub[0].pqkx("peer", "add", "removed", "--fingerprint", "b" * 64)
    assert all("removed" in peers_of(replica) for replica in hub)


def test_a_removal_at_a_daemon_that_still_runs_the_release_holds_and_asks_for_a_restart(new_host):
    hub = new_host("hub", build=RELEASED_BUILD).start()
    hub.bin = BUILD / "bin"
    hub.pqkx("peer", "add", "pi", "--fingerprint", "a" * 64)
    assert "restart it" in hub.pqkx("peer", "remove", "pi", status=1).stderr
    wait_until(lambda: not peers_of(hub), "the removal")

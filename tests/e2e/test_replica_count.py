"""Replicas give a count to a registry that an earlier release left without one."""

import pytest
from etcds import Hub, needs_etcd
from fleet import invite, join, peers_of, problems
from harness import wait_until

pytestmark = [pytest.mark.slow, needs_etcd]


def test_a_backup_from_before_the_upgrade_costs_no_peer(new_host, etcd):
    [replica] = hub = Hub(new_host, etcd.urls, size=1).start()
    join(new_host("pi"), invite(replica)["token"])
    fleet = f"pqkx/hosts/{hub.fingerprint[:16]}/live/fleet/"
    replica.daemon.stop()
    etcd.delete(fleet + "count")  # As the earlier release left it.
    (replica.dir / "state/replica/snapshot").unlink()
    replica.start()
    wait_until(lambda: etcd.records("/fleet/count"), "a count")
    replica.pqkx("peer", "add", "a", "--fingerprint", "a" * 64)  # It changes no record.

    replica.daemon.stop()
    for name in "count", "joined/pi":  # As a backup from before the join has it.
        etcd.delete(fleet + name)
    assert "etcd has lost data" in problems(replica.start())
    replica.pqkx("replica", "restore")
    assert peers_of(replica) == ["a", "pi"]

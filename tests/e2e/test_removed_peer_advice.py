"""Nothing advises adding a peer that was removed on purpose."""

import pytest
from fleet import invite, join, peer_status, wait_for_key
from harness import wait_until


@pytest.mark.usefixtures("store")
@pytest.mark.parametrize("how", ["joined", "added"])
def test_neither_host_is_told_to_add_a_peer_that_was_removed(new_host, how):
    hub, pi = new_host("hub").start("--log-level", "debug"), new_host("pi").start(listen="off")
    if how == "joined":
        join(pi, invite(hub)["token"])
    else:
        hub.add_peer(pi)
        pi.add_peer(hub, "--rotate", "2m")
    wait_for_key(hub, pi)

    hub.pqkx("peer", "remove", "pi")
    hub.daemon.wait_for("refused: .*not that of a configured peer")
    wait_until(lambda: "configured peer" in (peer_status(pi, "hub")["last_error"] or ""))
    asked = hub.pqkx("key", "new", "--peer", "pi", "--label", "test", status=1)
    assert "peer add" not in hub.daemon.stderr + pi.daemon.stderr + asked.stderr
    assert "has removed" in peer_status(pi, "hub")["last_error"]
    assert "was removed" in asked.stderr

    hub.daemon.stop()
    hub.start("--log-level", "debug").daemon.wait_for("refused: .*not that of a configured peer")
    assert "peer add" not in hub.daemon.stderr
    if how == "joined":
        assert (
            "has removed" in pi.pqkx("key", "new", "--peer", "hub", "--label", "a", status=1).stderr
        )

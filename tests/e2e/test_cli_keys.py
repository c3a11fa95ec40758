import fcntl
import json
import os
import re
import signal
import stat
from pathlib import Path

import pytest
from harness import PQKX, wait_until

NO_KEY = {"id": None, "secret": None}


def new(host, peer, *flags, **options):
    return host.pqkx("key", "new", "--peer", peer, "--label", "test", *flags, **options)


def claim(host, peer, key_id, *flags, label="test", **options):
    return host.pqkx(
        "key", "claim", "--peer", peer, "--label", label, "--id", key_id, *flags, **options
    )


def watch(host, peer, *flags):
    return host.spawn(PQKX, "key", "watch", "--peer", peer, "--label", "test", *flags)


def latest(watcher):
    return (watcher.json_lines() or [{}])[-1]


def test_a_key_made_on_one_host_is_claimed_once_on_the_other(pair):
    alice, bob = pair
    key = json.loads(new(alice, "bob", "--json", "--length", 48, "--lifetime", "1h").stdout)
    assert re.fullmatch("[0-9a-f]{96}", key["secret"])
    assert 3000 < key["expires_in_seconds"] <= 3600

    assert claim(bob, "alice", key["id"], label="other", status=1).stdout == ""
    claimed = claim(bob, "alice", key["id"].upper()).stdout
    assert claimed.split() == ["id", key["id"], "secret", key["secret"]]
    assert claim(bob, "alice", key["id"], status=1).stdout == ""


def test_adding_and_removing_a_peer_hold_when_the_command_returns(pair):
    alice, bob = pair
    key = json.loads(new(alice, "bob", "--json").stdout)
    bob.pqkx("peer", "remove", "alice")
    assert alice.fingerprint in new(alice, "bob", status=1).stderr
    bob.add_peer(alice)
    claim(bob, "alice", key["id"], status=1)
    new(alice, "bob")


def test_an_unknown_or_stopped_peer_is_named(pair):
    alice, bob = pair
    assert "'carol'" in new(alice, "carol", status=1).stderr
    assert (
        "'carol'" in alice.pqkx("key", "watch", "--peer", "carol", "--label", "a", status=1).stderr
    )
    bob.daemon.stop()
    assert bob.address in new(alice, "bob", status=1).stderr


@pytest.mark.parametrize(
    "line", ["key new --peer a --label b", "key watch --peer a --label b", "status"]
)
def test_without_a_daemon_the_socket_is_named(host, line):
    done = host.pqkx(*line.split(), status=1)
    assert str(host.socket) in done.stderr
    assert done.stdout == ""


def test_both_hosts_watch_the_same_key_through_a_restart(pair):
    alice, bob = pair
    here, there = watch(alice, "bob"), watch(bob, "alice")
    wait_until(lambda: latest(here) == latest(there) == NO_KEY)

    def shared_secret():
        secret = latest(here).get("secret")
        return secret == latest(there).get("secret") and secret

    alice.add_peer(bob, "--rotate", "1h", "--replace")
    first = wait_until(shared_secret)
    bob.daemon.stop(signal.SIGKILL)
    wait_until(lambda: latest(there) == NO_KEY)
    bob.start()
    assert wait_until(shared_secret) != first

    bob.pqkx("peer", "remove", "alice")
    assert there.wait() == 1
    assert latest(there) == NO_KEY
    assert here.stop() == 0


def test_key_new_outwaits_the_daemon_unless_given_a_timeout(host, fake_daemon):
    def allowed(*flags):
        return host.json("key", "new", "--peer", "a", "--label", "b", *flags)["expires_in_seconds"]

    assert allowed() > 600
    assert allowed("--timeout", "50s") <= 51


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a time namespace")
@pytest.mark.parametrize(("clock", "expired"), [("--boottime", True), ("--monotonic", False)])
def test_a_lifetime_is_counted_on_the_clock_that_runs_in_suspend(host, fake_daemon, clock, expired):
    fake_daemon.rotate(seconds=3600, waited=0)
    host.prefix = ["unshare", "--time", clock, "7200"]
    watcher = watch(host, "hub")
    assert (wait_until(lambda: latest(watcher)) == NO_KEY) == expired


def test_a_key_expires_even_if_the_daemon_hangs(host, fake_daemon):
    key = fake_daemon.rotate()
    watcher = watch(host, "hub")
    wait_until(lambda: latest(watcher).get("secret") == key.secret.hex())
    fake_daemon.rotate(seconds=0.2)
    wait_until(lambda: latest(watcher) == NO_KEY)


@pytest.mark.parametrize("ending", ["withdrawn", "expired", "daemon gone", "stopped"])
def test_the_key_file_is_private_and_lasts_only_as_long_as_the_key(host, fake_daemon, ending):
    file = host.folder / "key.json"
    watcher = watch(host, "hub", "--out", file)
    for _ in range(2):
        secret = fake_daemon.rotate().secret.hex()
        wait_until(lambda s=secret: file.exists() and json.loads(file.read_text())["secret"] == s)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    {
        "withdrawn": fake_daemon.withdraw,
        "expired": lambda: fake_daemon.rotate(seconds=0.2),
        "daemon gone": fake_daemon.stop,
        "stopped": watcher.stop,
    }[ending]()
    wait_until(lambda: not file.exists())
    assert watcher.stop() == 0
    assert watcher.stdout == ""


def test_a_stale_key_file_goes_but_any_other_file_stays(host):
    stale, notes = host.folder / "key.json", host.folder / "notes"
    stale.write_text('{"id":"00","secret":"00"}\n')
    notes.write_text("precious")
    assert watch(host, "hub", "--out", stale).wait() == 1
    assert not stale.exists()

    watcher = watch(host, "hub", "--out", notes)
    assert watcher.wait() == 1
    assert "is not a key file" in watcher.stderr
    assert notes.read_text() == "precious"


def test_a_watcher_whose_reader_has_stalled_still_stops(host, fake_daemon):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    command = f'exec "$0" key watch --peer hub --label test >/dev/fd/{writer}'
    watcher = host.spawn("sh", "-c", command, PQKX, pass_fds=[writer])
    wait_until(lambda: fake_daemon.requests)
    fake_daemon.rotate()
    limits = Path(f"/proc/{watcher.popen.pid}/limits").read_text()
    assert re.search(r"Max core file size +0 +0 ", limits)
    assert watcher.stop() == 0
    os.close(reader)
    os.close(writer)


def test_a_value_may_end_in_a_carriage_return(pair):
    alice, bob = pair
    key = alice.json("key", "new", "--peer", "bob", "--label", "test")
    flags = ["--peer", "alice\r", "--label", "test\r", "--id", key["id"] + "\r"]
    assert bob.json("key", "claim", *flags)["secret"] == key["secret"]

"""The key store's files, through the real programs. tests/simulation has its rules."""

import fcntl
import os
import resource
import shutil
import signal
import stat
import tempfile
from pathlib import Path

import pytest
from fleet import claims, new_key, problems, wait_for_key
from harness import wait_until
from kills import survive_kills


def spool_holds(host, key):
    secret = bytes.fromhex(key["secret"])
    return any(secret in file.read_bytes() for file in (host.dir / "spool").iterdir())


def restart(host, meanwhile=lambda: None):
    host.daemon.stop(signal.SIGKILL)
    meanwhile()
    host.start()


def refusal(maker, claimer):
    return maker.pqkx("key", "new", "--peer", claimer.name, "--label", "test", status=1).stderr


@pytest.fixture
def sensor_and_hub(new_host):
    sensor, hub = new_host("sensor").start(listen="off"), new_host("hub").start()
    hub.add_peer(sensor)
    return sensor, hub


def test_a_key_outlasts_a_kill_in_private_files_and_is_overwritten_once_claimed(pair):
    alice, bob = pair
    key = new_key(alice, bob)
    restart(bob)
    spool = bob.dir / "spool"
    assert stat.S_IMODE(spool.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in spool.iterdir()} == {0o600}
    assert bob.json("status")["keys"] == f"in {spool}"
    assert spool_holds(bob, key)
    assert claims(bob, alice, key)
    wait_until(lambda: not spool_holds(bob, key), "the key to be overwritten")
    restart(bob)
    assert not claims(bob, alice, key)


def test_keys_in_memory_wipes_an_earlier_store_and_writes_no_key(pair):
    alice, bob = pair
    earlier = new_key(alice, bob)
    restart(bob, lambda: (bob.dir / "pqkxd.toml").write_text('keys = "memory"\n'))
    key = new_key(alice, bob)
    assert not spool_holds(bob, earlier)
    assert not spool_holds(bob, key)
    assert claims(bob, alice, key)
    assert 'keys = "memory"' in bob.pqkx("status").stdout


def test_a_folder_that_ends_with_the_boot_counts_as_memory(host):
    host.pqkx("init")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        (host.dir / "spool").symlink_to(folder)
        assert "does not outlive a boot" in host.start().json("status")["keys"]
        assert not (Path(folder) / "keys.db").exists()


def test_a_removal_while_the_daemon_is_stopped_wipes_keys_even_if_the_peer_returns(pair):
    alice, bob = pair
    key = new_key(alice, bob)
    restart(bob, lambda: (bob.pqkx("peer", "remove", "alice"), bob.add_peer(alice)))
    assert not claims(bob, alice, key)
    wait_until(lambda: not spool_holds(bob, key), "the key to be overwritten")
    later = new_key(alice, bob)
    restart(bob)
    assert claims(bob, alice, later)


def test_a_restored_store_is_noticed(pair):
    alice, bob = pair
    key, spool = new_key(alice, bob), bob.dir / "spool"
    restart(bob, lambda: shutil.copytree(spool.rename(bob.folder / "backup"), spool))
    assert "copied or restored" in bob.daemon.stderr
    assert claims(bob, alice, key)
    restart(bob)
    assert "copied or restored" not in bob.daemon.stderr


@pytest.mark.parametrize("part", ["header", "key"])
def test_a_damaged_database_is_set_aside_and_shown(pair, part):
    alice, bob = pair
    key, database = new_key(alice, bob), bob.dir / "spool/keys.db"
    bob.daemon.stop()
    damaged = bytearray(database.read_bytes())
    damaged[0 if part == "header" else damaged.index(bytes.fromhex(key["secret"]))] ^= 1
    database.write_bytes(damaged)
    restart(bob.start())
    assert database.with_name("damaged.db").read_bytes() == damaged
    assert "keys that waited here are lost" in problems(bob)
    bob.pqkx("status", "--check", status=1)
    assert claims(bob, alice, new_key(alice, bob))
    database.with_name("damaged.db").unlink()
    assert not problems(bob)


def test_a_store_that_cannot_be_opened_refuses_keys_while_rotation_goes_on(sensor_and_hub):
    sensor, hub = sensor_and_hub
    database = hub.dir / "spool/keys.db"
    restart(hub, lambda: (database.unlink(), database.mkdir()))
    sensor.add_peer(hub, "--rotate", "1h", "--instant", "--keepalive", "off")
    wait_for_key(hub, sensor)
    assert "takes no new keys" in refusal(sensor, hub)
    assert f"cannot open {database}" in problems(hub)


@pytest.mark.parametrize("fate", ["unmounted", "in memory"])
def test_a_store_that_is_away_puts_claims_off_until_it_is_back(pair, fate):
    alice, bob = pair
    key, spool, away = new_key(alice, bob), bob.dir / "spool", bob.folder / "away"
    witness = bob.dir / "state/key-store"
    bob.daemon.stop()
    spool.rename(away)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        if fate == "in memory":
            spool.symlink_to(memory)
        else:  # As if it had been on a disk of its own.
            if spool.parent.stat().st_dev != Path("/").stat().st_dev:
                pytest.skip("the host's folder is not on the root file system")
            witness.write_text("1" + witness.read_text()[1:])
        bob.start()
        assert "is away" in problems(bob)
        assert "is away" in refusal(alice, bob)
        claim = ("key", "claim", "--peer", "alice", "--label", "test", "--id", key["id"])
        assert "is away" in bob.pqkx(*claim, status=1).stderr
    spool.rename(bob.folder / "stand-in")
    away.rename(spool)
    bob.daemon.wait_for("the key store is open")
    assert claims(bob, alice, key)
    assert not problems(bob)


def test_a_store_that_was_busy_opens_by_itself_with_all_that_it_held(sensor_and_hub):
    sensor, hub = sensor_and_hub
    sensor.add_peer(hub, "--rotate", "1h", "--instant", "--keepalive", "off")
    before = wait_for_key(hub, sensor)
    waiting = new_key(sensor, hub)
    hub.daemon.stop()
    with (hub.dir / "spool/keys.db").open("r+") as database:
        fcntl.lockf(database, fcntl.LOCK_EX)
        assert "another process has it open" in problems(hub.start())
        sensor.pqkx("peer", "rotate", "hub")
        rotated = wait_for_key(hub, sensor, unlike=before)
        assert "takes no new keys" in refusal(sensor, hub)
    hub.daemon.wait_for("the key store is open")
    assert not problems(hub)
    assert claims(hub, sensor, waiting)
    fresh = new_key(sensor, hub, "--fresh")
    restart(hub)
    assert wait_for_key(hub, sensor) == rotated
    assert claims(hub, sensor, fresh)


def test_a_closed_store_is_not_replaced_while_it_alone_holds_keys(sensor_and_hub):
    sensor, hub = sensor_and_hub
    sensor.daemon.stop()
    (sensor.dir / "pqkxd.toml").write_text('keys = "memory"\n')
    hub.daemon.stop()
    with (hub.dir / "spool/keys.db").open("r+") as database:
        fcntl.lockf(database, fcntl.LOCK_EX)
        sensor.start(listen="off").add_peer(hub.start(), "--rotate", "1h", "--instant")
        wait_for_key(hub, sensor)
        key = new_key(sensor, hub)
    wait_until(lambda: "restart pqkxd" in problems(hub), "the advice", pause=0.2)
    assert claims(hub, sensor, key)


def test_a_store_that_has_gone_is_replaced_and_reported_until_that_is_acknowledged(pair):
    alice, bob = pair
    spool = bob.dir / "spool"
    restart(bob, lambda: shutil.rmtree(spool))
    assert not problems(bob)  # It had held nothing.
    new_key(alice, bob)
    restart(bob, lambda: shutil.rmtree(spool))
    restart(bob)
    assert "keys that waited here are lost" in problems(bob)
    assert claims(bob, alice, new_key(alice, bob))
    restart(bob, (spool / "lost").unlink)
    assert not problems(bob)


def test_a_store_that_returns_after_another_was_used_counts_as_a_copy(pair):
    alice, bob = pair
    key, spool, away = new_key(alice, bob), bob.dir / "spool", bob.folder / "away"
    restart(bob, lambda: spool.rename(away))
    new_key(alice, bob)
    restart(bob, lambda: (shutil.rmtree(spool), away.rename(spool)))
    assert "copied or restored" in bob.daemon.stderr
    assert claims(bob, alice, key)


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_a_removal_while_the_store_is_away_wipes_the_keys_once_it_is_back(pair, running):
    alice, bob = pair
    key, database, away = new_key(alice, bob), bob.dir / "spool/keys.db", bob.folder / "away"
    bob.daemon.stop()
    database.rename(away)
    if running:
        database.mkdir()
        bob.start()
    bob.pqkx("peer", "remove", "alice")
    bob.add_peer(alice)
    if running:
        database.rmdir()
    away.rename(database)
    bob.daemon.wait_for("the key store is open") if running else bob.start()
    assert not claims(bob, alice, key)
    wait_until(lambda: not spool_holds(bob, key), "the key to be overwritten")
    later = new_key(alice, bob)
    restart(bob)
    assert claims(bob, alice, later)


def test_a_removal_that_can_be_noted_nowhere_fails_and_can_be_repeated(pair):
    alice, bob = pair
    key, database, away = new_key(alice, bob), bob.dir / "spool/keys.db", bob.folder / "away"
    mark = bob.dir / "state/alice.removed"
    restart(bob, lambda: (database.rename(away), database.mkdir(), mark.mkdir()))
    assert "keys may remain" in bob.pqkx("peer", "remove", "alice", status=1).stderr
    restart(bob, lambda: (database.rmdir(), away.rename(database), mark.rmdir()))
    assert spool_holds(bob, key)
    bob.pqkx("peer", "remove", "alice")
    wait_until(lambda: not spool_holds(bob, key), "the key to be overwritten")


def test_a_mark_of_a_removal_that_cannot_be_deleted_counts_once(pair):
    alice, bob = pair
    key, mark = new_key(alice, bob), bob.dir / "state/alice.removed"
    restart(bob, mark.mkdir)
    assert not claims(bob, alice, key)
    kept, wiped = new_key(alice, bob), new_key(alice, bob)
    restart(bob)
    assert claims(bob, alice, kept)
    restart(bob, lambda: (mark.rmdir(), mark.touch()))
    assert not claims(bob, alice, wiped)


def test_a_store_that_is_deleted_under_the_daemon_refuses_keys(pair):
    alice, bob = pair
    shutil.rmtree(bob.dir / "spool")
    assert "moved or deleted" in refusal(alice, bob)


def test_a_disk_that_takes_no_writes_puts_a_claim_off(pair):
    alice, bob = pair
    key = new_key(alice, bob)
    resource.prlimit(bob.daemon.popen.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    assert not claims(bob, alice, key)
    assert "takes no new keys or claims" in problems(bob)
    resource.prlimit(bob.daemon.popen.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_until(lambda: claims(bob, alice, key), "the claim", pause=0.2)


def test_with_keepalive_off_the_rotating_key_outlasts_the_hubs_restart(sensor_and_hub):
    sensor, hub = sensor_and_hub
    sensor.add_peer(hub, "--rotate", "1h", "--keepalive", "off")
    key_id = wait_for_key(hub, sensor)
    restart(hub)
    assert wait_for_key(hub, sensor) == key_id


def test_no_key_is_lost_or_given_twice_when_daemons_are_killed(sensor_and_hub):
    sensor, hub = sensor_and_hub
    sensor.add_peer(hub, "--rotate", "1s", "--instant")
    wait_for_key(hub, sensor)
    kills = int(os.environ.get("PQKX_KILLS", "3"))
    print(f"{survive_kills([sensor], [hub], kills)} keys through {kills} kills")

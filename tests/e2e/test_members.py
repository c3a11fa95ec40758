"""At one daemon, trouble with a file suspends a peer, and only a command destroys."""

import fcntl
import shutil
import signal

import pytest
from fleet import (
    claims,
    invite,
    join,
    new_key,
    peers_of,
    problems,
    start_bound_by_modes,
    suspended,
)
from harness import PQKX, PQKXD, wait_until
from wire import Client, write_settings


@pytest.fixture
def hub(new_host):
    return start_bound_by_modes(new_host("hub"))


@pytest.fixture
def pi(new_host, hub):
    pi = new_host("pi").start(listen="off")
    hub.add_peer(pi)
    pi.add_peer(hub)
    return pi


def check(host, status):
    return host.pqkx("status", "--check", status=status).stderr


@pytest.mark.parametrize("mended_by", ["its return", "an import"])
def test_a_missing_folder_costs_no_waiting_key(hub, pi, mended_by):
    key, listing = new_key(pi, hub), hub.pqkx("peer", "list", "--json").stdout
    (hub.dir / "peers").rename(hub.dir / "away")
    wait_until(lambda: not peers_of(hub), "the suspension")
    assert not claims(hub, pi, key)
    pi.pqkx("key", "new", "--peer", "hub", "--label", "test", status=1)
    assert f"{hub.dir}/peers is missing" in check(hub, 1)

    if mended_by == "an import":
        hub.pqkx("peer", "import", "-", "--replace", input=listing)
    else:
        (hub.dir / "away").rename(hub.dir / "peers")
    wait_until(lambda: peers_of(hub), "its return")
    assert claims(hub, pi, key)
    assert "is missing" not in problems(hub)


def test_a_folder_that_is_missing_at_a_start_is_reported_and_frees_no_name(hub, pi, new_host):
    hub.daemon.stop()
    shutil.rmtree(hub.dir / "peers")
    assert "peers is missing" in check(hub.start(), 1)
    assert suspended(hub) == ["pi"]
    token, other = invite(hub)["token"], new_host("other")
    for name in "pi", "PI":
        assert "another host has the name" in join(other, token, name, status=1).stderr
    (hub.dir / "peers").mkdir()
    wait_until(lambda: not problems(hub), "health")


def test_an_unreadable_folder_suspends_its_own_peers_alone(hub, pi, new_host):
    join(new_host("joined"), invite(hub)["token"])
    key = new_key(pi, hub)
    (hub.dir / "peers").chmod(0)
    wait_until(lambda: "pi" not in peers_of(hub), "the suspension")
    assert peers_of(hub) == ["joined"]
    assert f"cannot list {hub.dir}/peers" in check(hub, 1)
    (hub.dir / "peers").chmod(0o750)
    wait_until(lambda: claims(hub, pi, key), "the claim")


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_deleting_a_file_suspends_and_the_command_frees_the_name(hub, pi, new_host, running):
    key = new_key(pi, hub)
    (hub.dir / "peers/pi.toml").unlink()
    wait_until(lambda: suspended(hub) == ["pi"], "the suspension")
    check(hub, 0)
    token, other = invite(hub)["token"], new_host("other")
    join(other, token, "pi", status=1)

    if not running:
        hub.daemon.stop()
    assert hub.json("peer", "remove", "pi")["changed"]
    if not running:
        hub.start()
    assert suspended(hub) == []
    hub.add_peer(pi)
    assert not claims(hub, pi, key)
    hub.pqkx("peer", "remove", "pi")
    join(other, token, "pi")


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
@pytest.mark.parametrize("folder", ["peers", "state/peers"])
def test_a_removal_fails_if_a_missing_folder_could_undo_it(hub, new_host, folder, running):
    if folder == "peers":
        hub.pqkx("peer", "add", "pi", "--fingerprint", "a" * 64)
    else:
        join(new_host("pi"), invite(hub)["token"])
    (hub.dir / folder).rename(hub.folder / "away")
    wait_until(lambda: suspended(hub) == ["pi"] and "is missing" in problems(hub), "the report")
    if not running:
        hub.daemon.stop()
    assert "folder is missing" in hub.pqkx("peer", "remove", "pi", status=1).stderr
    (hub.folder / "away").rename(hub.dir / folder)
    if running:
        wait_until(lambda: "is missing" not in problems(hub), "its return")
    assert hub.json("peer", "remove", "pi")["changed"]


def test_a_watcher_hears_of_a_removal_and_not_of_a_suspension(hub, pi):
    pi.add_peer(hub, "--rotate", "1h", "--replace")
    watch = hub.spawn(PQKX, "key", "watch", "--peer", "pi", "--label", "test")
    watch.wait_for("secret")
    hub.pqkx("peer", "remove", "pi")
    assert watch.wait() == 1
    assert "has been removed" in watch.stderr
    assert "suspended" not in hub.daemon.stderr


def test_time_clears_a_name_that_has_no_keys_unless_its_folder_is_missing(new_host):
    hub, damaged = new_host("hub"), new_host("damaged")
    hub.pqkx("peer", "add", "pi", "--fingerprint", "a" * 64)
    for folder in "state/peers", "state/uses":
        (damaged.dir / folder).mkdir(parents=True)
    record = f'fingerprint = "{"b" * 64}"\ninvitation = "0123456789abcdef"\n'
    (damaged.dir / "state/peers/joined.toml").write_text(record)
    for host in hub, damaged:
        write_settings(host, limits={"key_lifetime_seconds": 1})
        host.start()
    (damaged.dir / "state/peers").rename(damaged.folder / "away")
    damaged.daemon.wait_for("is suspended")  # So its time runs out first.
    (hub.dir / "peers/pi.toml").unlink()
    hub.daemon.wait_for("is suspended")
    wait_until(lambda: not suspended(hub), "the end of the suspension", pause=0.2)
    for host in hub, damaged:
        host.daemon.stop()
    assert (suspended(hub.start()), suspended(damaged.start())) == ([], ["joined"])
    assert "state/peers is missing" in check(damaged, 1)


def test_a_peer_that_joined_never_shows_through_a_file_that_has_gone(hub, new_host):
    join(new_host("pi"), invite(hub)["token"])
    file = hub.dir / "peers/pi.toml"
    file.parent.mkdir()
    file.write_text(f'fingerprint = "{"a" * 64}"')
    Client(hub.socket).reload()
    file.unlink()
    hub.daemon.stop()
    assert (peers_of(hub.start()), suspended(hub)) == ([], ["pi"])
    assert hub.json("peer", "list")["peers"] == []
    assert (hub.dir / "state/peers/pi.toml").exists()


def test_a_daemon_does_not_make_a_missing_state_folder_anew(hub, pi):
    pi.daemon.stop()
    hub.pqkx("peer", "set", "pi", "--endpoint", pi.start().address)
    state, away = hub.dir / "state", hub.folder / "away"
    wait_until((state / "remembered").exists, "the list")
    state.rename(away)
    hub.pqkx("peer", "add", "a", "--fingerprint", "a" * 64, "--managed")
    hub.daemon.wait_for("the state folder .* is missing")
    hub.pqkx("peer", "push", "pi", "--rotate", "1h", status=1)
    assert claims(hub, pi, new_key(pi, hub))
    assert claims(pi, hub, new_key(hub, pi))
    assert not state.exists()
    assert f"{state} is missing" in check(hub, 1)

    away.rename(state)
    wait_until(lambda: not problems(hub), "health", pause=0.2)
    assert "a" * 64 in (state / "remembered").read_text()


@pytest.mark.parametrize("folder", ["state", "state/peers", "state/uses", "invitations"])
def test_a_folder_of_the_registry_that_is_away_fails_the_check_and_loses_nothing(
    hub, new_host, folder
):
    pi, token = new_host("pi").start(listen="off"), invite(hub, "--uses", 2)["token"]
    join(pi, token)
    key, late = new_key(pi, hub), new_host("late")
    (hub.dir / folder).rename(hub.folder / "away")
    wait_until(lambda: "is missing" in problems(hub), "the report")
    assert "cannot read or write its files" in join(late, token, status=1).stderr
    if folder in ("state", "state/peers"):
        wait_until(lambda: suspended(hub) == ["pi"], "the suspension")

    (hub.folder / "away").rename(hub.dir / folder)
    wait_until(lambda: "is missing" not in problems(hub) and peers_of(hub), "its return")
    assert claims(hub, pi, key)
    wait_until(lambda: join(late, token, status=None).returncode == 0, "the join")
    assert "is spent" in join(new_host("third"), token, status=1).stderr


@pytest.mark.parametrize(
    "path", ["identity.pem", "pqkxd.toml", "apps", "invitations", "state/peers", "state/uses"]
)
def test_the_check_fails_while_anything_cannot_be_read(hub, new_host, path):
    join(new_host("pi"), invite(hub)["token"])
    (hub.dir / "apps").mkdir()
    (hub.dir / "pqkxd.toml").touch()
    mode = (hub.dir / path).stat().st_mode
    (hub.dir / path).chmod(0)
    wait_until(lambda: str(hub.dir / path) in problems(hub), "the report")
    (hub.dir / path).chmod(mode)
    wait_until(lambda: str(hub.dir) not in problems(hub), "its end")


def test_only_a_reload_applies_an_edited_allow(new_host):
    hub = new_host("hub")
    hub.pqkx("init")
    write_settings(hub, allow="x-wing")
    token = invite(hub.start())["token"]
    write_settings(hub, allow="x-wing,ml-kem-768")
    join(new_host("pi"), token)
    hub.pqkx("peer", "add", "a", "--fingerprint", "a" * 64)
    (hub.dir / "peers/b.toml").write_text(f'fingerprint = "{"b" * 64}"')
    hub.pqkx("peer", "remove", "a")
    wait_until(lambda: peers_of(hub) == ["b", "pi"], "the changes")
    assert hub.json("status")["schemes"] == ["x-wing"]
    assert "only after a reload" in problems(hub)
    Client(hub.socket).reload()
    assert "ml-kem-768" in hub.json("status")["schemes"]


def test_a_daemon_that_starts_during_a_join_takes_the_identity_that_joined(hub, new_host):
    pi = new_host("pi")
    provisional = pi.json("init", "--provisional")["fingerprint"]
    lock = pi.folder / f"{pi.socket}.lock"
    lock.touch()
    with lock.open() as leased:  # The daemon's open of it waits until the lease ends.
        fcntl.fcntl(leased, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        daemon = pi.spawn(PQKXD, "--listen", "off")
        wait_until(lambda: fcntl.fcntl(leased, fcntl.F_GETLEASE) == fcntl.F_UNLCK, "the daemon")
        join(pi, invite(hub)["token"])
    daemon.wait_for("listening on")
    assert pi.json("status")["fingerprint"] == pi.json("id")["fingerprint"] != provisional


@pytest.mark.parametrize("folder", ["state", "invitations"])
def test_the_loss_of_a_folder_fails_the_check_after_a_restart_too(hub, new_host, folder):
    token = invite(hub)["token"]
    join(new_host("pi"), token)
    hub.daemon.stop()
    (hub.dir / folder).rename(hub.folder / "away")
    assert f"{hub.dir / folder}" in check(hub.start(), 1)
    assert "cannot read or write its files" in join(new_host("late"), token, status=1).stderr

    hub.daemon.stop()
    shutil.rmtree(hub.dir / folder, ignore_errors=True)
    (hub.folder / "away").rename(hub.dir / folder)
    assert "is missing" not in problems(hub.start())
    assert "is spent" in join(new_host("later"), token, status=1).stderr


def test_a_remembered_list_that_cannot_be_written_or_read_fails_the_check(hub, pi):
    remembered = hub.dir / "state/remembered"
    wait_until(remembered.exists, "the list")
    remembered.chmod(0)
    assert f"cannot read {remembered}" in check(hub, 1)
    remembered.chmod(0o444)
    remembered.parent.chmod(0o550)
    hub.pqkx("peer", "add", "a", "--fingerprint", "a" * 64)
    wait_until(lambda: f"cannot write {remembered}" in problems(hub), "the report")
    remembered.parent.chmod(0o750)
    hub.daemon.stop()

    remembered.chmod(0o644)
    remembered.write_text("?")
    for _ in range(2):
        assert f"delete {remembered}.damaged" in check(hub.start(), 1)
        hub.daemon.stop()
    remembered.with_suffix(".damaged").unlink()
    check(hub.start(), 0)

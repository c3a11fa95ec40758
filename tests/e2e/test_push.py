"""pqkx peer push, and a new identity from the hub alone. tests/simulation has the faults."""

import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from etcds import Hub, common_key, needs_etcd
from fleet import claims, invite, join, new_key, peer_status, wait_for_key
from harness import Host, wait_until
from relays import TcpRelay


def new_sensor(new_host, hub, name, *flags, endpoint=None):
    sensor = new_host(name).start(listen="off")
    token = hub.json("invite", "--endpoint", endpoint or hub.address, "--rotate", "1h")["token"]
    sensor.pqkx("join", "--name", name, *flags, input=token)
    wait_until(lambda: peer_status(hub, name)["release"], "its first report")
    return sensor


def push(hub, *words, status=0):
    """By state, the reason of each peer."""
    answers = hub.json("peer", "push", *words, "--wait", "50s", status=status)
    return {
        state: {peer["name"]: peer["reason"] for peer in peers}
        for state, peers in answers.items()
        if peers
    }


def restart(host):
    host.daemon.stop(signal.SIGKILL)
    return host.start(listen=host.address or "off")


@pytest.fixture
def hub(new_host):
    return new_host("hub").start()


@pytest.fixture
def pi(new_host, hub):
    return new_sensor(new_host, hub, "pi")


def test_a_sensor_follows_the_hub_to_a_new_address_and_scheme(new_host, hub):
    with TcpRelay(hub.port) as old:
        pi = new_sensor(new_host, hub, "pi", endpoint=old.address)
        file = (pi.dir / "peers/hub.toml").read_text()
        assert push(hub, "pi", "--endpoint", hub.address) == {"taken": {"pi": None}}
    push(hub, "pi", "--scheme", "ML-KEM-768", "--rotate", "2h")

    pushed = f"endpoint={hub.address} rotate=7200s scheme=ml-kem-768"
    before = wait_for_key(hub, pi)
    wait_for_key(hub, restart(pi), unlike=before)
    assert claims(hub, pi, new_key(pi, hub))
    assert (pi.dir / "peers/hub.toml").read_text() == file
    assert peer_status(pi, "hub")["received"] == peer_status(hub, "pi")["pushed"] == pushed
    for words in ["peer", "list"], ["status"], ["check", "--strict"]:
        assert pushed in pi.pqkx(*words).stdout
    pi.pqkx("handshake", "--peer", "hub")
    hub.pqkx("check")

    pi.daemon.stop()
    [listed] = pi.json("peer", "list")["peers"]
    assert (listed["endpoint"], listed["pushed"]) == (hub.address, pushed)
    account = peer_status(restart(hub), "pi")
    assert (account["push_state"], account["scheme"]) == ("taken", "ml-kem-768")


def test_a_bad_push_is_rejected_with_its_reason_and_sinks_no_later_one(new_host, hub, pi):
    other = new_host("other").start()
    assert "fingerprint" in push(hub, "pi", "--endpoint", other.address, status=1)["rejected"]["pi"]
    assert "wrong fingerprint" in hub.pqkx("status").stdout
    assert push(hub, "pi", "--claim-window", "1h", status=1)["rejected"]["pi"].startswith(
        "claim_window needs instant"
    )
    push(hub, "pi", "--instant")
    assert peer_status(pi, "hub")["received"] == "instant=true"
    push(hub, "pi", "--unset", "instant")
    assert not peer_status(pi, "hub")["received"]
    hub.pqkx("status", "--check")


def test_patterns_choose_who_gets_it_and_an_unmanaged_sensor_ignores_it(new_host, hub):
    sensors = [new_sensor(new_host, hub, name) for name in ("north-1", "south-1")]
    sensors.append(new_sensor(new_host, hub, "north-2", "--unmanaged"))
    assert list(push(hub, "north-2", status=1)) == ["ignored"]
    answers = push(hub, "north-*", "--rotate", "2h", status=1)
    assert list(answers["taken"]) == ["north-1"]
    assert "managed = true" in answers["ignored"]["north-2"]
    assert "managed = true" in hub.pqkx("status").stdout
    assert [peer_status(each, "hub")["rotate_seconds"] for each in sensors] == [7200, 3600, 3600]
    sensors[2].pqkx("peer", "set", "hub", "--managed")
    wait_until(lambda: peer_status(hub, "north-2")["push_state"] == "taken")


def test_the_sensors_own_file_has_the_last_word(hub, pi):
    push(hub, "pi", "--rotate", "2h", "--keepalive", "20s", "--instant", "--scheme", "ml-kem-768")
    for words in ["--rotate", "1h"], ["--unset", "instant"]:  # As the file has them already.
        assert pi.json("peer", "set", "hub", *words)["changed"]
        assert not pi.json("peer", "set", "hub", *words)["changed"]
    assert peer_status(pi, "hub")["rotate_seconds"] == 3600
    pi.pqkx("peer", "set", "hub", "--keepalive", "30s")
    assert peer_status(pi, "hub")["received"] == "scheme=ml-kem-768"
    wait_until(lambda: "rotate" in (peer_status(hub, "pi")["push_reason"] or ""))
    pi.pqkx("peer", "set", "hub", "--unset", "managed")
    assert not peer_status(pi, "hub")["received"]
    wait_until(lambda: peer_status(hub, "pi")["push_state"] == "ignored")


@pytest.mark.parametrize("hub_is_down", [False, True])
def test_a_push_waits_for_a_sensor_and_goes_with_its_removal(hub, pi, hub_is_down):
    pi.daemon.stop()
    late = hub.pqkx("peer", "push", "pi", "--rotate", "2h", "--wait", "200ms", status=1)
    assert "pending: pi" in late.stderr
    restart(hub)
    pi.start(listen="off")
    wait_until(lambda: peer_status(hub, "pi")["push_state"] == "taken")

    if hub_is_down:
        hub.daemon.stop()
    hub.pqkx("peer", "remove", "pi")
    if hub_is_down:
        hub.start()
    pi.pqkx("peer", "remove", "hub")
    join(pi, invite(hub)["token"])
    wait_for_key(hub, pi)
    assert not peer_status(hub, "pi")["pushed"]
    assert peer_status(pi, "hub")["rotate_seconds"] == 120


def test_a_sensor_whose_state_is_in_memory_is_not_managed(hub):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        pi = Host("pi", Path(folder) / "pi")
        try:
            pi.start(listen="off").add_peer(hub, "--rotate", "1h", "--managed")
            hub.add_peer(pi)
            wait_for_key(hub, pi)
            assert "outlive a boot" in push(hub, "pi", "--instant", status=1)["ignored"]["pi"]
        finally:
            pi.close()


def test_wrong_commands_push_nothing(hub, pi):
    for words, status, why in [
        (["pi", "--rotate", "0s"], 2, "1s to 7d"),
        (["pi", "--endpoint", "a b"], 2, "--endpoint"),
        (["pi", "--unset", "managed"], 2, "expected endpoint"),
        (["pi", "--rotate", "1h", "--unset", "rotate"], 2, "choose one"),
        (["pi", "--instant", "--no-instant"], 2, "choose"),
        (["pi", "po", "--rotate", "2h"], 1, "'po'"),
    ]:
        assert why in hub.pqkx("peer", "push", *words, status=status).stderr
    hub.daemon.stop()
    hub.start("--allow", "x-wing")
    assert "allow" in hub.pqkx("peer", "push", "pi", "--scheme", "ml-kem-768", status=1).stderr
    assert not peer_status(hub, "pi")["pushed"]


def test_a_scheme_that_is_set_on_one_side_points_to_push(hub, pi):
    said = hub.pqkx("peer", "set", "pi", "--scheme", "ml-kem-768").stderr
    assert "the pair will break" in said
    assert "pqkx peer push pi --scheme ml-kem-768" in said
    assert "break" not in hub.pqkx("peer", "set", "pi", "--instant").stderr


def identities_known_to(sensor):
    hub = peer_status(sensor, "hub")
    return hub["fingerprint"], hub["next_fingerprint"]


def test_the_hub_changes_its_identity_with_no_command_on_a_sensor(new_host, hub, pi):
    new_sensor(new_host, hub, "own", "--unmanaged")
    key = new_key(pi, hub)
    old, new = hub.fingerprint, hub.json("init", "--next")["fingerprint"]
    assert "fingerprint: own" in hub.pqkx("init", "--switch").stderr
    hub.pqkx("peer", "rotate", "pi")
    wait_until(lambda: peer_status(pi, "hub")["switched"])
    assert identities_known_to(pi) == (old, new)
    (hub.dir / f"identity.old-{old[:8]}.pem").unlink()
    wait_until(lambda: identities_known_to(pi) == (new, None))

    before = wait_for_key(hub, pi)
    wait_for_key(hub, restart(pi), unlike=before)
    assert claims(hub, pi, key)

    # A start without its file only suspends the hub, though that file names the old identity.
    pi.pqkx("peer", "set", "hub", "--instant")
    wait_until(lambda: peer_status(hub, "pi")["keys"] == "lasting", "instant keys")
    key, file = new_key(hub, pi), pi.dir / "peers/hub.toml"
    pi.daemon.stop()
    away = file.rename(pi.folder / "away")
    assert pi.start(listen="off").json("status")["suspended"]
    away.rename(file)
    wait_until(lambda: claims(pi, hub, key), "the claim")

    # Without the record of the push, the keys of the new identity are only withheld.
    key, state = new_key(hub, pi), pi.dir / "state"
    pi.daemon.stop()
    state.rename(away)
    assert not claims(pi.start(listen="off"), hub, key)
    pi.daemon.stop()
    shutil.rmtree(state)
    away.rename(state)
    assert claims(pi.start(listen="off"), hub, key)
    join(pi, invite(hub)["token"])


@pytest.mark.slow
def test_a_switch_waits_for_a_managed_sensor_unless_it_is_forced(hub, pi):
    pi.daemon.stop()
    old, new = hub.fingerprint, hub.json("init", "--next")["fingerprint"]
    assert "1 managed peer: pi" in hub.pqkx("init", "--switch", status=1).stderr
    hub.daemon.stop()
    assert "1 managed peer: pi" in hub.pqkx("init", "--switch", status=1).stderr
    assert hub.fingerprint == old
    assert hub.json("init", "--switch", "--force")["fingerprint"] == new


@pytest.mark.slow
@needs_etcd
def test_replicas_share_one_account_which_an_export_keeps(new_host, etcd):
    hub = Hub(new_host, etcd.urls, 2).start()
    pi = new_sensor(new_host, hub[0], "pi")
    push(hub[1], "pi", "--endpoint", hub[1].address + "," + hub[0].address)
    push(hub[0], "pi", "--scheme", "ml-kem-768")

    new = hub[0].json("init", "--next")["fingerprint"]
    shutil.copy(hub[0].dir / "identity.next.pem", hub[1].dir)
    for replica in hub:
        replica.pqkx("init", "--switch")
    for replica in hub:
        next(replica.dir.glob("identity.old-*.pem")).unlink()
    wait_until(lambda: identities_known_to(pi) == (new, None))
    for replica in hub:
        wait_until(lambda at=replica: peer_status(at, "pi")["push_state"] == "taken")
    before = common_key(hub, pi)

    for each in pi, *hub:
        each.daemon.stop()
    alone = hub[-1]
    alone.pqkx("replica", "export")
    alone.etcd = None
    account = peer_status(alone.start(), "pi")
    assert (account["push_state"], account["scheme"]) == ("taken", "ml-kem-768")
    common_key([alone], pi.start(listen="off"), unlike=before)

"""A right that is taken away is gone, and nothing reports health while keys are wrong."""

import os
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import wire
from harness import wait_until
from relays import TcpRelay, add_peer_via
from wire import Client, Code, Http2, grpc, refusal

METRICS = "--metrics", "127.0.0.1:0"


def complaint(host):
    done = host.pqkx("status", "--check", status=None)
    return done.returncode == 1 and done.stderr


def test_a_broken_file_costs_only_its_own_peer(pair, new_host):
    alice, bob = pair
    carol = new_host("carol").start()
    carol.add_peer(bob)
    bob.add_peer(carol)
    (bob.dir / "peers/bad.toml").write_text('fingerprint = "abc"\n')
    (bob.dir / "pqkxd.toml").write_text("nonsense")
    bob.pqkx("peer", "remove", "alice", status=None)
    assert refusal(Client(alice.socket).create, "bob")[0] == Code.PERMISSION_DENIED
    assert "pqkxd.toml" in complaint(bob)

    (bob.dir / "pqkxd.toml").unlink()
    bob.daemon.stop()
    bob.start(*METRICS)
    assert Client(carol.socket).create("bob").id
    assert "bad.toml" in complaint(bob)
    assert wire.read_metrics(bob)["pqkx_reload_failed"] == 1
    (bob.dir / "peers/bad.toml").unlink()
    wait_until(lambda: not complaint(bob), "the daemon to notice")
    assert wire.read_metrics(bob)["pqkx_reload_failed"] == 0


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_fingerprint_edited_behind_a_link_takes_effect_at_once(pair, new_host, link):
    alice, bob = pair
    file = bob.dir / "peers/alice.toml"
    target = file.rename(bob.folder / "elsewhere.toml")
    link(target, file)
    assert Client(alice.socket).create("bob").id
    target.write_text(target.read_text().replace(alice.fingerprint, new_host("carol").fingerprint))
    assert refusal(Client(alice.socket).create, "bob")[0] == Code.PERMISSION_DENIED


def test_two_copies_of_one_folder_fail_every_check(new_host):
    hub, sensor, copy = new_host("hub").start(*METRICS), new_host("sensor"), new_host("copy")
    hub.add_peer(sensor)
    sensor.add_peer(hub, "--rotate", "1h")
    shutil.copytree(sensor.dir, copy.dir)
    sensor.start()
    wait_until(lambda: not complaint(sensor), "a first key")
    copy.start()
    for host in hub, sensor, copy:
        host.daemon.wait_for("warning: .*identity")
        assert "identity" in complaint(host)
        assert "identity" in host.pqkx("check", status=1).stdout
    assert wire.read_metrics(hub)['pqkx_peer_cloned{peer="sensor"}'] == 1


def test_a_sensor_that_changes_address_is_no_clone(new_host):
    hub, sensor = new_host("hub").start(), new_host("sensor")
    hub.add_peer(sensor)
    sensor.start()
    keys = {""}
    for source in "127.0.0.2", "127.0.0.3", "127.0.0.2":
        with TcpRelay(hub.port, source) as relay:
            add_peer_via(sensor, hub, relay.address, "--rotate", "1h", "--replace")
            keys |= wait_until(lambda seen=keys: {Client(hub.socket).peer("sensor").key.id} - seen)
            wait_until(lambda: not complaint(sensor), "the sensor to hold it too")
            assert not complaint(hub)


def test_a_restarted_hub_is_not_healthy_until_an_expected_peer_has_a_key(new_host):
    hub, sensor = new_host("hub").start(*METRICS), new_host("sensor")
    hub.add_peer(sensor, "--expect-rotation")
    assert "no rotating key" in complaint(hub)
    before = wire.read_metrics(hub)
    assert before['pqkx_key_missing{peer="sensor"}'] == 1
    assert before['pqkx_peer_failures_total{peer="sensor"}'] == 0
    assert before['pqkx_handshakes_total{result="failed",role="responder",scheme="x-wing"}'] == 0
    assert any(series.startswith("pqkx_build_info{") for series in before)

    sensor.start().add_peer(hub, "--rotate", "1h", "--scheme", "ml-kem-512")
    wait_until(lambda: wire.read_metrics(hub)['pqkx_peer_failures_total{peer="sensor"}'])
    sensor.pqkx("peer", "set", "hub", "--scheme", "x-wing")
    wait_until(lambda: not complaint(hub), "a key")
    after = wire.read_metrics(hub)
    assert after['pqkx_key_missing{peer="sensor"}'] == 0
    assert 3500 < after['pqkx_key_expires_in_seconds{peer="sensor"}'] <= 3660
    assert 0 < after['pqkx_peer_last_seen_seconds{peer="sensor"}'] < 160


def test_a_reload_with_another_identity_is_not_called_a_success(server, new_host):
    other = new_host("other")
    new_fingerprint = other.fingerprint
    shutil.copy(other.dir / "identity.pem", server.dir / "identity.pem")
    server.daemon.send(signal.SIGHUP)
    assert new_fingerprint in wait_until(lambda: complaint(server))
    assert "restarted" in server.daemon.stderr
    assert "reloaded" not in server.daemon.stderr


def test_a_limit_that_turns_a_peer_away_is_named_at_both_ends(new_host):
    hub = wire.write_settings(new_host("hub"), {"connections": 1}).start()
    sensor = new_host("sensor").start()
    hub.add_peer(sensor)
    sensor.add_peer(hub)
    with Http2(hub.port) as holder:
        holder.next_of(Http2.SETTINGS)
        assert "limits.connections" in refusal(Client(sensor.socket).create, "hub")[1]
    assert "limits.connections (1)" in complaint(hub)


def test_a_watcher_that_pauses_can_tell_how_old_each_key_is(pair):
    alice, bob = pair
    alice.pqkx("peer", "set", "bob", "--rotate", "1s")
    paused, prompt = (Client(bob.socket).watch("alice") for _ in range(2))
    next(state for state in paused if state.HasField("key"))
    keys = (state for state in prompt if state.HasField("key"))
    for _ in range(6):
        next(keys)
    key = next(paused).key
    by_boot = key.expires_at_boottime.ToNanoseconds() / 1e9 - time.clock_gettime(
        time.CLOCK_BOOTTIME
    )
    by_wall = key.expires_at.ToNanoseconds() / 1e9 - time.time()
    assert key.expires_in.seconds >= 59
    assert 0 < by_boot <= 61
    assert by_wall == pytest.approx(by_boot, abs=1)
    waited = key.expires_in.ToNanoseconds() / 1e9 - by_boot
    assert waited > 1


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="needs a time namespace")
def test_lifetimes_go_by_the_clock_that_counts_suspend(new_host):
    slept = 1_000_000
    alice = new_host("alice", prefix=["unshare", "--time", f"--boottime={slept}"]).start()
    bob = new_host("bob").start()
    alice.add_peer(bob)
    bob.add_peer(alice)
    end = Client(alice.socket).create("bob").expires_at_boottime.seconds
    assert end - time.clock_gettime(time.CLOCK_BOOTTIME) == pytest.approx(slept + 300, abs=100)


def test_an_application_may_ping_as_often_as_it_likes(server):
    with socket.socket(socket.AF_UNIX) as local:
        local.settimeout(60)
        local.connect(str(server.socket))
        local.sendall(Http2.PREFACE + Http2.frame(Http2.SETTINGS, 0, 0))
        received = b""
        for number in range(10):  # gRPC's default hangs up at the fourth.
            payload = b"ping %3d" % number
            local.sendall(Http2.frame(Http2.PING, 0, 0, payload))
            while payload not in received:
                more = local.recv(4096)
                assert more, received
                received += more
    assert b"too_many_pings" not in received


def test_cancelled_calls_leave_no_keys_behind(pair):
    alice, bob = pair
    client = Client(alice.socket)
    client.create("bob")

    def give_up(_):
        with suppress(grpc.RpcError):
            client.create("bob", timeout=0.2)

    request = wire.message("CreateKeyRequest")(peer="bob", label="test").SerializeToString()
    bob.daemon.send(signal.SIGSTOP)
    try:
        create = client.channel.unary_unary("/pqkx.v1.KeyService/CreateKey")
        calls = [create.future(request) for _ in range(300)]
        with ThreadPoolExecutor(4) as pool:  # These queue behind them, so all have arrived.
            list(pool.map(give_up, range(4)))
        for call in calls:
            call.cancel()
        client.status()
    finally:
        bob.daemon.send(signal.SIGCONT)
    client.create("bob")
    assert Client(bob.socket).peer("alice").stored_keys == 2


def test_stored_keys_fill_their_own_budget_and_nobody_is_cut_off(new_host):
    alice = new_host("alice").start()
    bob = wire.write_settings(new_host("bob"), {"memory_mib": 16, "keys": 20}).start(*METRICS)
    alice.add_peer(bob)
    bob.add_peer(alice)
    client = Client(alice.socket)
    made = [client.create("bob") for _ in range(20)]
    code, text = refusal(client.create, "bob")
    assert (code, "limits.keys;" in text) == (Code.RESOURCE_EXHAUSTED, True)
    assert "limits.keys;" in complaint(bob)
    Client(bob.socket).claim("alice", made[0].id)
    client.create("bob")
    assert not complaint(bob)
    assert "closed its connections" not in bob.daemon.stderr

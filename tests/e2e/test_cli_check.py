"""`pqkx check` against what the daemon really holds, and its strict form."""

import signal
import socket
from contextlib import ExitStack

import pytest
from harness import wait_until

WG_KEY = "A" * 43 + "="


def failures(host, *flags):
    result = host.pqkx("check", *flags, status=None)
    lines = [line for line in result.stdout.splitlines() if line.startswith("failed")]
    assert result.returncode == (1 if lines else 0), result.stderr
    # This machine may have swap, which is no fault of the test's hosts.
    return "\n".join(line for line in lines if "swap" not in line)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("remove pi", "the daemon has it, but its file is missing"),
        (f"add new --fingerprint {'b' * 64}", "the daemon does not have it"),
        (f"set pi --fingerprint {'b' * 64}", f"fingerprint {'a' * 64}, but the file has bbb"),
        ("set pi --endpoint 127.0.0.1:1", "endpoint none, but the file has 127.0.0.1:1"),
        ("set pi --scheme ml-kem-768", "scheme x-wing, but the file has ml-kem-768"),
        ("set pi --expect-rotation", "expect_rotation none, but the file has true"),
        (f"set pi --wireguard wg9:{WG_KEY}", "wireguard none, but the file has wg9"),
    ],
)
def test_check_fails_when_the_daemon_and_the_files_differ(server, line, message):
    server.pqkx("peer", "add", "pi", "--fingerprint", "a" * 64)
    server.run("cp", "-a", server.dir, "copy")
    assert failures(server, "--dir", "copy") == ""
    server.pqkx("peer", *line.split(), "--dir", "copy", status=int(line == "remove pi"))
    assert message in failures(server, "--dir", "copy")


def test_check_compares_the_times_too(pair):
    alice, _ = pair
    alice.pqkx("peer", "set", "bob", "--rotate", "1h", "--keepalive", "off")
    alice.run("cp", "-a", alice.dir, "copy")
    assert failures(alice, "--dir", "copy") == ""
    alice.pqkx("peer", "set", "bob", "--unset", "keepalive", "--dir", "copy")
    assert "keepalive off, but the file has none" in failures(alice, "--dir", "copy")
    alice.pqkx("peer", "set", "bob", "--rotate", "2h", "--dir", "copy")
    assert "rotate 3600s, but the file has 7200s" in failures(alice, "--dir", "copy")


def test_a_host_that_only_calls_passes_through_its_second_endpoint(new_host, closed_address):
    hub, sensor = new_host("hub").start(), new_host("sensor")
    hub.add_peer(sensor)
    sensor.add_peer(hub)
    sensor.pqkx("peer", "set", "hub", "--endpoint", f"{closed_address},{hub.address}")
    (sensor.dir / "pqkxd.toml").write_text('listen = "off"\n')
    assert failures(sensor) == ""
    assert failures(sensor.start(listen="off"), "--strict") == ""
    sensor.pqkx("peer", "set", "hub", "--unset", "endpoint")
    assert "neither host can call" in failures(sensor)


def test_check_fails_on_a_cloned_identity(new_host):
    hub, sensor, copy = new_host("hub").start(), new_host("sensor"), new_host("copy")
    hub.add_peer(sensor)
    sensor.add_peer(hub, "--rotate", "1s")
    copy.run("cp", "-a", sensor.dir, copy.dir)
    sensor.start()
    copy.start()
    wait_until(lambda: "share its identity" in failures(hub), "the hub's check to fail", pause=0.2)


def test_check_fails_while_a_limit_refuses_callers(host):
    host.pqkx("init")
    (host.dir / "pqkxd.toml").write_text("[limits]\nconnections = 2\n")
    host.start()
    with ExitStack() as callers:
        for _ in range(4):
            callers.enter_context(socket.create_connection(("127.0.0.1", host.port)))
        problem = wait_until(lambda: host.json("status")["problems"], "a problem")[0]
        assert problem in failures(host)


def test_a_removal_takes_effect_beside_a_broken_file(pair):
    alice, bob = pair
    (bob.dir / "peers/bad.toml").write_text('fingerprint = "abc"\n')
    assert "needs mending" in bob.pqkx("peer", "remove", "alice").stderr
    assert alice.fingerprint in failures(alice, "--strict")
    bob.add_peer(alice)
    assert failures(alice, "--strict") == ""


def test_strict_passes_once_the_peer_accepts_this_host_and_the_key_is_in_force(new_host):
    hub, sensor = new_host("hub").start(), new_host("sensor")
    sensor.pqkx("init")
    sensor.add_peer(hub)
    assert "daemon" in failures(sensor, "--strict")

    sensor.start()
    assert failures(sensor) == ""
    assert sensor.fingerprint in failures(sensor, "--strict")

    hub.add_peer(sensor, "--scheme", "ml-kem-768")
    assert "ml-kem-768" in failures(sensor, "--strict")

    hub.pqkx("peer", "set", "sensor", "--unset", "scheme")
    sensor.pqkx("peer", "set", "hub", "--rotate", "1h")
    assert failures(sensor, "--strict") == ""
    assert sensor.json("status")["peers"][0]["key_id"]


def test_strict_fails_without_a_key_that_should_be_in_force(pair):
    alice, _ = pair
    alice.pqkx("peer", "set", "bob", "--wireguard", f"wg9:{WG_KEY}")
    assert "no rotating key in force" in failures(alice, "--strict", "--timeout", "2s")


def test_settings_that_the_daemon_has_not_taken_up_fail_the_check(server):
    settings = server.dir / "pqkxd.toml"
    settings.write_text('allow = "x-wing"')
    assert "`allow` takes effect only after a reload" in server.pqkx("check", status=1).stdout
    server.daemon.send(signal.SIGHUP)
    server.daemon.wait_for("reloaded")
    server.pqkx("check")

    settings.write_text('allow = "x-wing"\n[limits]\nstreams = 9')
    assert "`limits` takes effect only after a restart" in server.pqkx("check", status=1).stdout
    server.daemon.stop()
    server.start().pqkx("check")

    settings.write_text("alow = 'all'")
    assert "alow" in server.pqkx("status", "--check", status=1).stderr

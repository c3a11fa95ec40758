"""`pqkx check` against what the daemon really holds, and its strict form."""

import pytest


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
    ],
)
def test_check_fails_when_the_daemon_and_the_files_differ(server, line, message):
    server.pqkx("peer", "add", "pi", "--fingerprint", "a" * 64)
    server.run("cp", "-a", server.dir, "copy")
    assert failures(server, "--dir", "copy") == ""
    server.pqkx("peer", *line.split(), "--dir", "copy")
    assert message in failures(server, "--dir", "copy")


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
    alice.pqkx("peer", "set", "bob", "--wireguard", f"wg9:{'A' * 43}=")
    assert "no rotating key in force" in failures(alice, "--strict", "--timeout", "2s")

"""`pqkx status` and `pqkx check`."""

import re

from harness import wait_until


def findings(host, result, status):
    checks = host.json("check", status=status)["checks"]
    return {check["subject"]: check["detail"] for check in checks if check["result"] == result}


def test_status_shows_each_peer_and_check_follows_its_health(pair):
    alice, bob = pair
    alice.add_peer(bob, "--rotate", "1h", "--replace")
    key_id = wait_until(lambda: alice.json("status")["peers"][0]["key_id"])
    assert re.search(rf"bob +x-wing +initiator +{key_id} +\d+s", alice.pqkx("status").stdout)
    status = bob.json("status", "--check")
    assert [status["fingerprint"], status["listen"]] == [bob.fingerprint, bob.address]
    assert [status["peers"][0][field] for field in ["role", "key_id"]] == ["responder", key_id]

    bob.daemon.stop()
    wait_until(lambda: not alice.json("status")["healthy"])
    assert "peer 'bob'" in alice.pqkx("status", "--check", status=1).stderr
    bob.pqkx("status", "--check", status=1)


def test_two_hosts_that_both_rotate_are_healthy(pair):
    for host, other in [pair, reversed(pair)]:
        host.add_peer(other, "--rotate", "1h", "--replace")

    def settled():
        statuses = [host.json("status") for host in pair]
        roles = {status["peers"][0]["role"] for status in statuses}
        return roles == {"initiator", "follower"} and all(status["healthy"] for status in statuses)

    wait_until(settled)


def test_a_refused_reload_shows_in_status_and_check(pair):
    alice, _ = pair
    alice.pqkx("peer", "add", "carol", "--fingerprint", "c" * 64)
    (alice.dir / "peers/bob.toml").write_text("version = 1\nfingerprint = oops\n")
    assert "needs mending" in alice.pqkx("peer", "remove", "carol").stderr
    assert "bob.toml line 2" in alice.pqkx("status", "--check", status=1).stderr
    assert set(findings(alice, "failed", status=1)) == {"peers", "daemon"}
    assert "carol" not in [peer["name"] for peer in alice.json("status")["peers"]]


def test_check_passes_on_a_working_pair(pair):
    alice, _ = pair
    subjects = ["identity", "settings", "peers", "modes", "daemon", "port", "peer bob"]
    assert list(findings(alice, "ok", status=0)) == subjects
    assert [line.split()[0] for line in alice.pqkx("check").stdout.splitlines()] == ["ok"] * 7


def test_check_names_an_unreachable_peer_and_a_wrong_fingerprint(pair, closed_address):
    alice, bob = pair
    alice.pqkx("peer", "add", "off", "--fingerprint", "a" * 64, "--endpoint", closed_address)
    alice.pqkx("peer", "add", "other", "--fingerprint", "b" * 64, "--endpoint", bob.address)
    failed = findings(alice, "failed", status=1)
    assert set(failed) == {"peer off", "peer other"}
    assert closed_address in failed["peer off"]
    assert bob.fingerprint in failed["peer other"]


def test_check_works_before_the_first_start(host, silent_address):
    host.pqkx("init")
    settings = host.dir / "pqkxd.toml"
    settings.write_text('listen = "127.0.0.1:0"\n')
    assert list(findings(host, "warning", status=0)) == ["daemon"]

    settings.write_text(f'listen = "{silent_address}"\n')
    assert "already in use" in findings(host, "failed", status=1)["port"]

    settings.write_text('listen = "127.0.0.1:0"\nallow = "standrad"\n')
    assert "line 2" in findings(host, "failed", status=1)["settings"]

    settings.write_text("lisen = 1\n")
    settings.chmod(0o666)
    (host.dir / "identity.pem").chmod(0o644)
    failed = findings(host, "failed", status=1)
    assert "did you mean 'listen'" in failed["settings"]
    assert "chmod 600" in failed["identity"]
    assert f"chmod o-w {settings}" in failed["modes"]


def test_check_warns_of_a_port_that_callers_cannot_reach(server):
    server.pqkx("peer", "add", "caller", "--fingerprint", "a" * 64)
    assert "0.0.0.0" in findings(server, "warning", status=0)["port"]


def test_check_notices_a_daemon_with_another_identity(server):
    (server.dir / "identity.pem").unlink()
    server.pqkx("init")
    assert "restart it" in findings(server, "failed", status=1)["daemon"]


def test_check_warns_of_a_peer_file_with_the_wrong_ending(server):
    (server.dir / "peers").mkdir(exist_ok=True)
    (server.dir / "peers/pi.toml.txt").touch()
    assert "'pi.toml.txt' is ignored" in findings(server, "warning", status=0)["peers"]


def test_check_warns_that_a_peer_has_not_added_this_host(new_host):
    alice, bob = new_host("alice").start(), new_host("bob").start()
    alice.add_peer(bob)
    alice.pqkx("key", "new", "--peer", "bob", "--label", "test", status=1)
    assert "pqkx peer add" in findings(alice, "warning", status=0)["peer bob"]


def test_check_names_a_caller_whose_scheme_is_not_allowed(host):
    host.start("--allow", "standard")
    host.pqkx("peer", "add", "pi", "--fingerprint", "a" * 64, "--scheme", "saber")
    assert "`allow` includes saber" in findings(host, "failed", status=1)["peer pi"]


def test_a_tunnel_whose_peer_has_not_rotated_is_unhealthy(server):
    server.pqkx("peer", "add", "pi", "--fingerprint", "a" * 64, "--wireguard", f"wg0:{'A' * 43}=")
    assert "no rotating key in force" in server.pqkx("status", "--check", status=1).stderr

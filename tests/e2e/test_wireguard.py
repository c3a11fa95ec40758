"""`pqkx wireguard`, with a stand-in for WireGuard."""

import base64
import hmac
import os
import re
import shutil
import signal
import time
from contextlib import closing
from pathlib import Path

import pytest
from harness import PQKX, wait_until
from mock_wireguard import PUBLIC_KEY, MockWireGuard


def wait_for_key(wg, key):
    wait_until(lambda: wg.key == key.secret, "the key to be set")


def add_tunnel(host, public_key=PUBLIC_KEY, interface="wg0", name="hub"):
    (host.dir / "peers").mkdir(parents=True, exist_ok=True)
    staged = host.dir / "hub.toml"
    fingerprint = name.encode().hex().ljust(64, "a")
    staged.write_text(f'fingerprint = "{fingerprint}"\nwireguard = "{interface}:{public_key}"\n')
    staged.rename(host.dir / f"peers/{name}.toml")


def check(host, *flags, status):
    (peer,) = host.json("wireguard", "--check", *flags, status=status)["peers"]
    return peer


def context_switches(process):
    """How often each of its threads has gone to sleep."""
    counts = {}
    for task in Path(f"/proc/{process.popen.pid}/task").iterdir():
        status = (task / "status").read_text()
        counts[int(task.name)] = int(re.search(r"(?m)^voluntary_ctxt_switches:\s*(\d+)", status)[1])
    return counts


def wait_until_asleep(process):
    """Until its main thread sleeps for longer than any pause that it repeats."""

    def slept():
        before = context_switches(process)[process.popen.pid]
        time.sleep(2.5)
        return context_switches(process)[process.popen.pid] == before

    wait_until(slept, "it to sleep")


@pytest.fixture
def wg(host):
    add_tunnel(host)
    with closing(MockWireGuard(host)) as mock:
        yield mock


def test_each_key_is_set_and_never_shown(host, wg, fake_daemon):
    keeper = host.spawn(PQKX, "wireguard")
    # Between them, these two hold every digit of base64.
    alphabet = base64.b64decode("".join(map(chr, range(43, 123))).replace("=", ""))
    for secret in [alphabet[:32], alphabet[16:]]:
        key = fake_daemon.rotate(secret)
        wait_for_key(wg, key)
        keeper.wait_for(f"key {key.id} is in place")
        assert check(host, status=0)["key_id"] == key.id
        shown = keeper.stdout + keeper.stderr
        assert base64.b64encode(secret).decode() not in shown
        assert secret.hex() not in shown
    assert {(r.label, r.length) for r in fake_daemon.requests} == {("wireguard", 32)}


def test_with_no_daemon_at_start_the_key_is_random(host, wg):
    keys = set()
    for _ in range(2):
        keeper = host.spawn(PQKX, "wireguard")
        keeper.wait_for("a random key closes the tunnel")
        keys.add(wg.key)
        keeper.stop()
    assert [len(key) for key in keys] == [32, 32]
    assert str(host.socket) in check(host, status=1)["problem"]


@pytest.mark.parametrize(
    "cause", ["withdrawn", "expired", "stale", "daemon gone", "removed", "stopped"]
)
def test_the_tunnel_fails_closed(host, wg, fake_daemon, cause):
    keeper = host.spawn(PQKX, "wireguard", "--interval", "1h")
    key = fake_daemon.rotate()
    wait_for_key(wg, key)
    {
        "withdrawn": fake_daemon.withdraw,
        "expired": lambda: fake_daemon.rotate(key.secret, seconds=0.2),
        "stale": lambda: fake_daemon.rotate(key.secret, waited=3601),
        "daemon gone": fake_daemon.stop,
        "removed": (host.dir / "peers/hub.toml").unlink,
        "stopped": keeper.stop,
    }[cause]()
    wait_until(lambda: wg.key != key.secret)
    assert len(wg.key) == 32
    assert any(wg.key)
    assert keeper.stop() == 0


@pytest.mark.parametrize("damage", [b"", b"x" * 32])
def test_a_cleared_or_changed_key_fails_the_check_and_heals(host, wg, fake_daemon, damage):
    key = fake_daemon.rotate()
    wg.keys[PUBLIC_KEY] = damage
    assert "another pre-shared key" in check(host, status=1)["problem"]
    assert wg.key == damage

    host.spawn(PQKX, "wireguard", "--interval", "100ms").wait_for(f"key {key.id} is in place")
    wg.keys[PUBLIC_KEY] = damage
    wait_for_key(wg, key)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("fails", "Operation not permitted"),
        ("hangs", "wg0 did not answer within 500ms"),
        ("hangs on set", "wg0 did not answer within 500ms"),
        ("hangs up", "Connection reset"),
        ("does nothing", "another pre-shared key"),
        ("talks nonsense", "Protocol error"),
    ],
)
def test_a_faulty_wireguard_is_unhealthy_and_is_tried_again(host, wg, fake_daemon, fault, message):
    key = fake_daemon.rotate()
    wg.fault = fault
    keeper = host.spawn(PQKX, "wireguard", "--interval", "1h", "--timeout", "500ms")
    keeper.wait_for(f"cannot set its key: .*{message}")
    assert not check(host, "--timeout", "300ms", status=1)["in_place"]
    assert "in place" not in keeper.stderr

    wg.fault = None
    wait_for_key(wg, key)
    check(host, status=0)
    assert key.secret.hex() not in keeper.stderr


def test_a_peer_that_goes_just_before_the_write_is_not_created(host, wg, fake_daemon):
    wg.before_set = wg.keys.clear
    host.spawn(PQKX, "wireguard").wait_for("wg0 has no WireGuard peer")
    assert "set" in wg.requests
    assert wg.keys == {}


@pytest.mark.parametrize(
    ("fingerprint", "problem"), [("b" * 64, "another host by this name"), ("", "restart it")]
)
def test_a_tunnel_never_gets_the_key_of_another_host(host, wg, fake_daemon, fingerprint, problem):
    keeper = host.spawn(PQKX, "wireguard")
    wait_for_key(wg, fake_daemon.rotate())
    fake_daemon.fingerprint = fingerprint
    key = fake_daemon.rotate()
    keeper.wait_for(f"a random key closes the tunnel on wg0: .*{problem}")
    assert problem in check(host, status=1)["problem"]
    assert key.secret not in wg.history


def test_a_mistyped_peer_is_not_created_and_can_be_corrected(host, wg, fake_daemon):
    key = fake_daemon.rotate()
    add_tunnel(host, public_key="B" * 42 + "A=")
    keeper = host.spawn(PQKX, "wireguard", "--interval", "1h")
    keeper.wait_for("wg0 has no WireGuard peer BBB")
    assert list(wg.keys) == [PUBLIC_KEY]
    add_tunnel(host)
    wait_for_key(wg, key)


def test_a_broken_file_keeps_its_tunnel_while_it_names_the_same_host(host, wg, fake_daemon):
    keeper = host.spawn(PQKX, "wireguard", "--interval", "100ms")
    wait_for_key(wg, fake_daemon.rotate())
    with (host.dir / "peers/hub.toml").open("a") as file:
        file.write('rotate = "oops"\n')
    keeper.wait_for("hub.toml line 3")
    wait_for_key(wg, fake_daemon.rotate())
    assert keeper.stderr.count("hub.toml line 3") == 1


def test_a_bad_file_stops_neither_the_start_nor_a_removal(host, wg, fake_daemon):
    (host.dir / "peers/bad.toml").write_text('fingerprint = "abc"\n')
    key = fake_daemon.rotate()
    keeper = host.spawn(PQKX, "wireguard", "--interval", "1h")
    keeper.wait_for("bad.toml line 1")
    wait_for_key(wg, key)
    assert check(host, status=1)["in_place"]
    assert "bad.toml line 1" in host.pqkx("wireguard", "--check", status=1).stderr

    (host.dir / "peers/hub.toml").unlink()
    keeper.wait_for("a random key closes the tunnel on wg0: its key is no longer followed")
    assert wg.key != key.secret


def test_a_tunnel_costs_no_thread_and_no_write_of_its_own(host, wg):
    for number in range(1, 61):
        public_key = base64.b64encode(number.to_bytes(32)).decode()
        wg.keys[public_key] = b""
        add_tunnel(host, public_key, name=f"p{number}")
    host.start()
    keeper = host.spawn(PQKX, "wireguard", "--interval", "100ms", "--timeout", "60s")
    wait_until(lambda: keeper.stderr.count("no rotating key is in force") == 61)
    assert len(context_switches(keeper)) < 30 + os.cpu_count()  # gRPC has one for each core.
    assert wg.requests.count("set") == 1


@pytest.mark.parametrize("end", ["stopped", "killed", "folder removed"])
def test_it_sleeps_with_the_daemon_up_or_down_and_notices_its_return(pair, end):
    alice, bob = pair
    wg = MockWireGuard(alice)
    alice.daemon.stop()
    alice.socket = alice.folder / "run/api.sock"
    alice.socket.parent.mkdir()
    alice.env["PQKX_SOCKET"] = str(alice.socket)
    alice.add_peer(bob, "--replace", "--wireguard", f"wg0:{PUBLIC_KEY}", "--rotate", "1h")
    keeper = alice.spawn(PQKX, "wireguard", "--interval", "1h")
    alice.start()
    keeper.wait_for("is in place")
    key = wg.key
    wait_until_asleep(keeper)

    alice.daemon.stop(signal.SIGKILL if end == "killed" else signal.SIGTERM)
    wait_until(lambda: wg.key != key)
    if end == "folder removed":
        shutil.rmtree(alice.socket.parent)
    wait_until_asleep(keeper)
    alice.socket.parent.mkdir(exist_ok=True)
    alice.start()
    wait_until(lambda: keeper.stderr.count("is in place") >= 2)


def test_a_static_key_is_mixed_in_and_a_bad_one_closes_the_tunnel(host, wg, fake_daemon):
    key = fake_daemon.rotate()
    file = host.dir / "wireguard/hub.psk"
    file.parent.mkdir()
    keeper = host.spawn(PQKX, "wireguard", "--interval", "100ms")
    wait_for_key(wg, key)
    assert not check(host, status=0)["mixed"]

    file.touch(mode=0o640)
    alphabet = base64.b64decode("".join(map(chr, range(43, 123))).replace("=", ""))
    for static, before, after in [(alphabet[:32], "", "\n"), (alphabet[16:], "\ufeff", " \r\n")]:
        text = base64.b64encode(static).decode()
        file.write_text(before + text + after)
        mixed = hmac.digest(static, key.secret, "sha256")
        wait_until(lambda m=mixed: wg.key == m, "the mixed key")
        assert check(host, status=0)["mixed"]

    def spoil_with(action, message):
        action()
        keeper.wait_for(f"a random key closes the tunnel on wg0: .*{message}")
        assert wg.key not in (mixed, key.secret)
        assert message in check(host, status=1)["problem"]

    spoil_with(lambda: file.chmod(0o644), "open to every user")
    file.write_text(text.replace("+", "-").replace("a", "*"))
    spoil_with(lambda: file.chmod(0o640), "must hold one key")
    link = file.with_name("link")
    link.symlink_to("nowhere")
    spoil_with(lambda: link.rename(file), "No such file")
    assert text[:20] not in keeper.stderr


def test_the_metric_is_1_only_while_the_key_is_in_place(host, wg, fake_daemon):
    file = host.folder / "keys.prom"

    def wait_for_value(value):
        line = f'\npqkx_wireguard_key_in_place{{peer="hub",interface="wg0"}} {value}\n'
        wait_until(lambda: file.exists() and file.read_text().endswith(line), line)

    keeper = host.spawn(PQKX, "wireguard", "--interval", "100ms", "--metrics-file", file)
    wait_for_value(0)
    key = fake_daemon.rotate()
    wait_for_value(1)
    assert wg.key == key.secret
    wg.fault = "fails"
    wait_for_value(0)
    wg.fault = None
    wait_for_value(1)
    assert keeper.stop() == 0
    wait_for_value(0)

    peer_file = host.dir / "peers/hub.toml"
    refusal = host.pqkx("wireguard", "--metrics-file", peer_file, status=2).stderr
    assert "does not hold these metrics" in refusal
    assert "fingerprint" in peer_file.read_text()
    (host.folder / "link").symlink_to(file)
    refusal = host.pqkx("wireguard", "--metrics-file", host.folder / "link", status=2).stderr
    assert f"name its target, {file}" in refusal


def test_keys_go_on_when_the_metrics_cannot_be_written(host, wg, fake_daemon):
    file = host.folder / "metrics/keys.prom"
    file.parent.mkdir()
    keeper = host.spawn(PQKX, "wireguard", "--metrics-file", file, "--interval", "1h")
    wait_until(file.exists)
    file.parent.rename(host.folder / "gone")
    for _ in range(2):
        wait_for_key(wg, fake_daemon.rotate())
    assert keeper.stop() == 0
    # The folder may go between the first write and its sync, which is then what fails.
    assert len(re.findall("cannot (write|sync)", keeper.stderr)) == 1


def test_stopping_is_a_failure_if_a_key_could_not_be_withdrawn(host, wg, fake_daemon):
    key = fake_daemon.rotate()
    keeper = host.spawn(PQKX, "wireguard")
    keeper.wait_for(f"key {key.id} is in place")
    wg.fault = "fails"
    assert keeper.stop() == 1


def test_check_names_what_is_missing(host, fake_daemon):
    fake_daemon.rotate()
    assert "--wireguard" in host.pqkx("wireguard", "--check", status=1).stderr
    add_tunnel(host, interface="wg9")
    assert "no interface wg9" in check(host, "--timeout", "30s", status=1)["problem"]
    left_behind = MockWireGuard(host)
    left_behind.close()
    left_behind.socket.rename(host.folder / "wg9.sock")
    assert "no interface wg9" in check(host, "--timeout", "30s", status=1)["problem"]


def test_two_real_daemons_give_both_ends_the_same_key(pair):
    ends = [MockWireGuard(host) for host in pair]
    alice, bob = pair
    tunnel = ["--replace", "--wireguard", f"wg0:{PUBLIC_KEY}"]
    keepers = [host.spawn(PQKX, "wireguard") for host in pair]
    bob.add_peer(alice, *tunnel)
    alice.add_peer(bob, *tunnel, "--rotate", "1h")
    for keeper in keepers:
        keeper.wait_for("is in place")
    assert ends[0].key == ends[1].key
    assert "in place" in bob.pqkx("wireguard", "--check").stdout

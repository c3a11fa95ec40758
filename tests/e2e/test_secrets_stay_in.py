"""Keys reach neither swap nor a library's log."""

import base64
import json
import os
import re
import resource
from pathlib import Path

import pytest
from harness import PQKX, ROOT

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="reads another process's memory")
WITH_A_LIMIT = ["setpriv", "--bounding-set=-ipc_lock", "prlimit", f"--memlock={8 << 20}"]


def regions(process):
    """The bounds of each writable region of a process, and whether it is locked."""
    text = Path(f"/proc/{process.popen.pid}/smaps").read_text()
    found = re.findall(r"(?ms)^(\w+)-(\w+) (\S+) .*?^VmFlags:(.*?)$", text)
    return [
        (int(start, 16), int(end, 16), "lo" in flags.split())
        for start, end, mode, flags in found
        if mode.startswith("rw")
    ]


def copies(process, secret):
    """For each region that holds the secret, whether it is locked."""
    with open(f"/proc/{process.popen.pid}/mem", "rb", buffering=0) as memory:
        return [
            locked
            for start, end, locked in regions(process)
            if secret in os.pread(memory.fileno(), end - start, start)
        ]


def skip_under_a_sanitizer():
    if re.search(b"__[at]san_init", PQKX.read_bytes()):
        pytest.skip("a sanitizer ignores locks, and maps terabytes")


@needs_root
def test_a_program_that_may_lock_is_locked_whole(pair):
    skip_under_a_sanitizer()
    alice, bob = pair
    alice.add_peer(bob, "--rotate", "1h", "--replace")
    watch = alice.spawn(PQKX, "key", "watch", "--peer", "bob", "--label", "a", "--json")
    watch.wait_for("secret")
    for process in alice.daemon, watch:
        assert {locked for _, _, locked in regions(process)} == {True}


@needs_root
def test_under_a_limit_the_identity_and_the_waiting_keys_are_locked(new_host):
    skip_under_a_sanitizer()
    alice, bob = new_host("alice").start(), new_host("bob", prefix=WITH_A_LIMIT).start()
    alice.add_peer(bob)
    bob.add_peer(alice)
    key = alice.json("key", "new", "--peer", "bob", "--label", "a")
    assert {locked for _, _, locked in regions(bob.daemon)} == {True, False}
    assert resource.prlimit(bob.daemon.popen.pid, resource.RLIMIT_MEMLOCK)[0] == 8 << 20
    for secret in bytes.fromhex(key["secret"]), seed_of(bob):
        assert set(copies(bob.daemon, secret)) == {True}


def seed_of(host):
    return base64.b64decode("".join((host.dir / "identity.pem").read_text().splitlines()[1:-1]))[
        :32
    ]


@pytest.mark.parametrize(
    "unit", sorted((ROOT / "deploy/systemd").glob("*.service")), ids=lambda unit: unit.name
)
def test_each_unit_lets_its_program_lock_itself_whole(unit):
    assert "LimitMEMLOCK=infinity" in unit.read_text().splitlines()


def test_grpc_trace_is_ignored(new_host):
    alice, bob = new_host("alice"), new_host("bob").start()
    alice.env |= {"GRPC_TRACE": "all", "GRPC_VERBOSITY": "DEBUG"}
    alice.start()
    alice.add_peer(bob)
    bob.add_peer(alice)
    made = alice.pqkx("key", "new", "--peer", "bob", "--label", "a", "--json")
    start = bytes.fromhex(json.loads(made.stdout)["secret"])[:8]
    for log in made.stderr, alice.daemon.stderr:
        assert start.hex(" ") not in log
        assert "grpc_call_start_batch" not in log

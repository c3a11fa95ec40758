"""Classic McEliece used to be `research`, so stored peers may have it."""

import re

import pytest
from fleet import claims, new_key

SCHEME = "mceliece-348864"


@pytest.fixture(autouse=True)
def needs_historic_schemes(host):
    if SCHEME not in host.pqkx("schemes").stdout:
        pytest.skip("built without the historic schemes")


def test_it_is_insecure_by_conjecture_and_cannot_be_chosen(host):
    assert re.search(r"(?s)insecure.*conjectured", host.pqkx("schemes", SCHEME).stdout)
    for scheme in SCHEME, f"x25519+{SCHEME}":
        add = ["peer", "add", "pi", "--fingerprint", "ab" * 32, "--scheme", scheme]
        assert "only for measurement" in host.pqkx(*add, status=2).stderr


def test_a_stored_peer_works_and_names_the_command_that_mends_it(new_host):
    alice, bob = new_host("alice"), new_host("bob")
    for one, other in (bob, alice), (alice, bob):
        one.add_peer(other)
        path = one.dir / f"peers/{other.name}.toml"
        path.write_text(path.read_text().replace("x-wing", SCHEME))
        (one.dir / "pqkxd.toml").write_text(f'allow = ["standard", "{SCHEME}"]\n')
        one.start()
    assert claims(bob, alice, new_key(alice, bob))

    command = "pqkx peer set alice --scheme x-wing"
    assert command in bob.daemon.stderr
    assert command in bob.pqkx("peer", "list").stderr
    assert command in bob.pqkx("check", status=None).stdout
    bob.pqkx("peer", "set", "alice", "--expect-rotation")
    bob.pqkx(*command.split()[1:])
    assert bob.pqkx("peer", "list").stderr == ""

"""Classic McEliece used to be `research`, so stored peers may have it."""

import hashlib
import re

import pytest
from fleet import claims, invite, join, new_key, peer_status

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


def with_scheme(token, old, new):
    """A token is its size, then what it says, then a checksum, all in hex."""
    start, digits = re.fullmatch(r"(.*[^0-9a-f])([0-9a-f]+)", token).groups()
    body = bytes.fromhex(digits)[2:-4].replace(old.encode(), new.encode())
    checked = (len(body) + 6).to_bytes(2, "big") + body
    return start + (checked + hashlib.sha256(checked).digest()[:4]).hex()


def test_a_stored_invitation_and_its_token_still_let_a_host_join(new_host):
    hub, pi = new_host("hub"), new_host("pi")
    hub.pqkx("init")
    (hub.dir / "pqkxd.toml").write_text(f'allow = ["standard", "{SCHEME}"]\n')
    hub.start()
    token = invite(hub, "--scheme", "ml-kem-768")["token"]
    [file] = (hub.dir / "invitations").glob("*.toml")
    file.write_text(file.read_text().replace("ml-kem-768", SCHEME))
    assert file.stem in hub.pqkx("invite", "list").stdout

    join(pi, with_scheme(token, "ml-kem-768", SCHEME))
    pi.start(listen="off")
    assert claims(hub, pi, new_key(pi, hub))
    for one, other in (hub, pi), (pi, hub):
        assert peer_status(one, other.name)["scheme"] == SCHEME
        assert f"pqkx peer set {other.name} --scheme x-wing" in one.pqkx("peer", "list").stderr

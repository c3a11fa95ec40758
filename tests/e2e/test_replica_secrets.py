"""What someone gets who has etcd's files, or can write to it."""

import base64
import hmac
import re
import shutil
import signal

import pytest
from etcds import Etcd, Hub, needs_etcd
from fleet import claims, new_key, peer_status
from harness import wait_until
from wire import Client

pytestmark = [pytest.mark.slow, needs_etcd]


def expand(key, info):
    return hmac.digest(key, info + b"\x01", "sha256")


def windows(data):
    """Every 32 bytes that could be a secret, which is random and so no text and no run of zeros."""
    runs = re.split(rb"\x00{4,}|[ -~]{32,}", data)
    found = {run[at : at + 32] for run in runs for at in range(len(run) - 31)}
    return {window for window in found if len(set(window)) > 20}


def is_rotating_secret(candidate, key_id):
    return expand(candidate, b"pqkx/1 id")[:16].hex() == key_id


def is_above_first_leaf(node, key_ids):
    """Whether it is any node from a root down to the leaf of one of these keys."""
    for _ in range(25):
        if expand(node, b"pqkx/1 check \x20test")[:8].hex() in key_ids:
            return True
        node = expand(node, b"pqkx/1 node 0")
    return False


def test_the_searches_find_what_they_look_for():
    secret = leaf = bytes(range(128, 160))
    for _ in range(24):
        leaf = expand(leaf, b"pqkx/1 node 0")
    found = windows(b"name\x00\x00\x00\x00\x12" + secret + b"\x18")
    assert (
        sum(is_rotating_secret(each, expand(secret, b"pqkx/1 id")[:16].hex()) for each in found)
        == 1
    )
    check = expand(leaf, b"pqkx/1 check \x20test")[:8].hex()
    assert sum(is_above_first_leaf(each, {check}) for each in found) == 1


def test_etcds_files_hold_no_secret_and_the_identity_opens_none(new_host, tmp_path):
    with Etcd(tmp_path / "real") as etcd:
        hub, pi = Hub(new_host, etcd.urls), new_host("pi").start(listen="off")
        thief = hub.replicas.pop()
        hub.start().add_peer(pi)
        thief.add_peer(pi)
        pi.add_peer(hub, "--rotate", "1h", "--instant")
        rotating = wait_until(lambda: peer_status(pi, "hub")["key_id"])
        maker, replica = Client(pi.socket), Client(hub[1].socket)
        instant = [maker.create("hub"), replica.create("pi")]
        waiting, repeatable = (maker.create("hub", fresh=True) for _ in range(2))
        replica.claim("pi", repeatable.id, request_id="job")
        keys = [*instant, waiting, repeatable, next(replica.watch("pi")).key]

        [member] = etcd.members
        member.process.send(signal.SIGSTOP)
        shutil.copytree(member.data, tmp_path / "stolen" / member.name)
        member.process.send(signal.SIGCONT)

        files = [path for path in (tmp_path / "stolen").rglob("*") if path.is_file()]
        data = b"\0\0\0\0".join(path.read_bytes().rstrip(b"\0") for path in files)
        assert waiting.id.encode() in data
        for key in keys:
            for form in key.secret, key.secret.hex().encode(), base64.b64encode(key.secret)[:40]:
                assert form not in data
        assert all(key.id[8:14] == "000000" for key in instant)
        candidates, checks = windows(data), {key.id[16:] for key in instant}
        assert len(candidates) > 1000
        assert not any(is_rotating_secret(each, rotating) for each in candidates)
        assert not any(is_above_first_leaf(each, checks) for each in candidates)

        with Etcd(tmp_path / "stolen", flags=["--force-new-cluster"]) as stolen:
            assert stolen.records(waiting.id) == etcd.records(waiting.id) != {}
            thief.etcd = stolen.urls
            thief.start()
            wait_until(lambda: thief.json("status")["etcd"]["serving"], "the thief's daemon")
            wanted = [{"id": key.id, "secret": key.secret.hex()} for key in (instant[0], waiting)]
            assert peer_status(thief, "pi")["key_id"] is None
            assert not any(claims(thief, pi, key) for key in wanted)
            thief.daemon.stop()

        shutil.rmtree(thief.dir / "spool")  # It would take the live etcd for a backup of the copy.
        thief.etcd = etcd.urls  # With live replicas to ask, the same steps do open them.
        assert peer_status(thief.start(), "pi")["key_id"] == rotating
        assert all(claims(thief, pi, key) for key in wanted)


def test_a_record_that_was_altered_or_moved_is_worth_nothing(new_host, etcd):
    hub, pi = Hub(new_host, etcd.urls, size=1).start(), new_host("pi").start(listen="off")
    hub.add_peer(pi)
    pi.add_peer(hub)
    keys = [new_key(pi, hub) for _ in range(3)]
    (first, value), (second, _) = (next(iter(etcd.records(key["id"]).items())) for key in keys[:2])
    etcd.put(second, value)
    etcd.put(first, value[:-1] + bytes([value[-1] ^ 1]))
    fleet = first.partition("live/")[0] + "live/fleet/"
    etcd.put(fleet + "joined/intruder", (hub[0].dir / "peers/pi.toml").read_bytes())
    etcd.put(fleet + f"uses/../{pi.fingerprint}.used", b"")
    assert claims(hub[0], pi, new_key(pi, hub))
    for key in keys[:2]:
        words = ["--peer", "pi", "--label", "test", "--id", key["id"]]
        assert "there is no key" in hub[0].pqkx("key", "claim", *words, status=None).stderr
    assert claims(hub[0], pi, keys[2])
    assert [peer["name"] for peer in hub[0].json("status")["peers"]] == ["pi"]
    assert list((hub[0].dir / "state").rglob("*.used")) == []

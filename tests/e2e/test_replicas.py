"""pqkxd --etcd: daemons that give out keys as one host. test_replica_faults.py adds load."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from etcds import Hub, common_key, needs_etcd, new_caller
from fleet import claims, invite, join, new_key, peers_of, problems
from harness import wait_until
from relays import TcpRelay, add_peer_via
from wire import Client, Code, grpc, read_metrics, refusal

pytestmark = [pytest.mark.slow, needs_etcd]

SERVING, NOT_SERVING = 1, 2


@pytest.fixture
def hub(new_host, etcd):
    return Hub(new_host, etcd.urls).start()


@pytest.fixture
def pi(new_host, hub):
    return new_caller(new_host, hub)


@pytest.mark.parametrize("fresh", [True, False], ids=["handshake", "instant"])
def test_a_key_is_claimed_at_any_replica_and_at_only_one(hub, pi, fresh):
    maker, replicas = Client(pi.socket), [Client(each.socket) for each in hub]

    def claim(replica, key):
        with suppress(grpc.RpcError):
            return replica.claim("pi", key.id).secret

    with ThreadPoolExecutor(3) as pool:
        for n in range(20):
            key = maker.create("hub", fresh=fresh)
            assert claim(replicas[n % 3], key) == key.secret
            key = maker.create("hub", fresh=fresh)
            assert [got for got in pool.map(claim, replicas, [key] * 3) if got] == [key.secret]

    key = maker.create("hub", fresh=fresh)
    assert {each.claim("pi", key.id, request_id="job").secret for each in replicas} == {key.secret}
    assert refusal(replicas[1].claim, "pi", key.id, request_id="other")[0] == Code.NOT_FOUND


@pytest.mark.parametrize("fresh", [True, False], ids=["handshake", "instant"])
def test_the_largest_batch_is_claimed_whole_or_not_at_all(hub, pi, fresh):
    made = [each.key for each in Client(pi.socket).create_all("hub", 128, fresh=fresh)]
    ids, spent = [key.id for key in made], Client(pi.socket).create("hub", fresh=fresh).id
    Client(hub[0].socket).claim("pi", spent)
    assert refusal(Client(hub[1].socket).claim_all, "pi", [*ids[1:], spent])[0] == Code.NOT_FOUND
    claimed = Client(hub[2].socket).claim_all("pi", ids)
    assert [key.secret for key in claimed] == [key.secret for key in made]


def test_every_replica_makes_instant_keys_and_none_twice(hub, pi):
    replicas, claimer = [Client(each.socket) for each in hub], Client(pi.socket)
    keys = [each.key for _ in range(33) for each in replicas[0].create_all("pi", 128)]
    keys += [replicas[n % 3].create("pi") for n in range(30)]
    assert len({key.id[:14] for key in keys}) == len(keys)  # The rotation, and the leaf.
    for key in keys[::97] + keys[-30:]:
        assert claimer.claim("hub", key.id).secret == key.secret


def test_one_replica_starts_the_rotations_and_another_takes_over(hub, new_host):
    pi = new_host("pi").start()
    pi.add_peer(hub)
    hub.add_peer(pi, "--rotate", "1h")
    first = common_key(hub, pi)
    watch = Client(hub[2].socket).watch("pi")
    assert next(watch).key.secret == next(Client(pi.socket).watch("hub")).key.secret
    assert [each["starts_rotations"] for each in hub[1].json("status")["replicas"]] == [1, 0, 0]

    hub[0].daemon.stop()
    second = common_key(hub[1:], pi, unlike=first)
    assert next(watch).key.id == second
    assert common_key([hub[0].start()], pi) == second
    for host in *hub, pi:
        wait_until(lambda host=host: not problems(host), "health")

    pi.daemon.stop()
    for replica in hub:
        wait_until(lambda replica=replica: "cannot connect" in problems(replica), "the error")


def test_copies_of_a_peer_are_reported_though_they_call_different_replicas(hub, new_host):
    twins = new_host("pi"), new_host("copy")
    hub.add_peer(twins[0])
    shutil.copytree(twins[0].dir, twins[1].dir)
    for twin, replica in zip(twins, hub, strict=False):
        add_peer_via(twin.start(listen="off"), hub, replica.address, "--rotate", "1h")
    for replica in hub:
        wait_until(lambda replica=replica: "two hosts share" in problems(replica), "the alarm")


def test_restarting_the_replicas_one_by_one_loses_no_key(hub, pi):
    first = common_key(hub, pi)
    pi.pqkx("peer", "set", "hub", "--keepalive", "off")  # So no restart makes it rotate.
    rotating = common_key(hub, pi, unlike=first)
    keys = [new_key(pi, hub), new_key(pi, hub, "--fresh")]
    made = {new_key(each, pi)["id"] for each in hub}
    for replica in hub:
        replica.daemon.stop()
        replica.start()
    assert common_key(hub, pi) == rotating
    assert all(claims(hub[n], pi, key) for n, key in enumerate(keys))
    assert len(made | {new_key(each, pi)["id"] for each in hub}) == 6


def test_a_replica_that_is_cut_off_says_so_and_recovers(new_host, etcd):
    with TcpRelay(etcd.members[0].port) as link:
        hub = Hub(new_host, [f"http://{link.address}", etcd.urls], size=2)
        hub.start("--metrics", "127.0.0.1:0")
        pi, other = new_host("pi").start(listen="off"), new_host("other")
        hub.add_peer(pi)
        hub.add_peer(other)
        pi.add_peer(hub, "--rotate", "1h", "--instant")
        rotating, cut_off = common_key(hub, pi), Client(hub[0].socket)
        key = new_key(pi, hub, "--fresh")
        health = cut_off.watch_health()
        assert next(health).status == SERVING
        assert read_metrics(hub[0])["pqkx_replica_serving"] == 1

        link.cut()
        assert next(health).status == NOT_SERVING == cut_off.health()
        assert refusal(cut_off.create, "pi")[0] == Code.UNAVAILABLE
        assert refusal(cut_off.claim, "pi", key["id"])[0] == Code.UNAVAILABLE
        assert next(cut_off.watch("pi")).key.id == rotating
        assert "etcd" in hub[0].pqkx("check", status=1).stdout
        assert read_metrics(hub[0])["pqkx_replica_serving"] == 0
        assert claims(hub[1], pi, new_key(pi, hub, "--fresh"))
        assert "cut off from etcd" in hub[0].pqkx("peer", "remove", "other", status=1).stderr
        wait_until(lambda: read_metrics(hub[1])["pqkx_replicas"] == 1, "the end of its lease")

        link.heal()
        assert next(health).status == SERVING
        assert claims(hub[0], pi, key)
        assert [peers_of(each) for each in hub] == [["other", "pi"]] * 2


def test_an_oldest_replica_that_cannot_serve_holds_nobody_up(new_host, etcd):
    hub, pi = Hub(new_host, etcd.urls, size=2), new_host("pi").start()
    join(new_host("joined"), invite(hub[0].start())["token"])
    (hub[1].dir / "state/uses/0123456789abcdef").mkdir(parents=True)
    (hub[1].dir / f"state/uses/0123456789abcdef/{'a' * 64}.used").touch()
    assert "etcd has another registry" in problems(hub[1].start())
    hub[0].daemon.stop()
    hub[0].start().pqkx("peer", "remove", "joined")
    pi.add_peer(hub)
    hub[0].add_peer(pi, "--rotate", "1h")
    common_key(hub[:1], pi)

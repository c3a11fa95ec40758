"""pqkxd --etcd: daemons that act as one host. test_replica_faults.py has them under load."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from etcds import Etcd, Hub, make_certificates, needs_etcd
from fleet import claims, invite, join, new_key, peer_status
from harness import PQKXD, wait_until
from relays import TcpRelay, add_peer_via
from wire import Client, Code, grpc, read_metrics, refusal

pytestmark = [pytest.mark.slow, needs_etcd]

SERVING, NOT_SERVING = 1, 2


@pytest.fixture
def hub(new_host, etcd):
    return Hub(new_host, etcd.urls).start()


@pytest.fixture
def pi(new_host, hub):
    """It rotates with the hub once, and has instant keys."""
    pi = new_host("pi").start(listen="off")
    hub.add_peer(pi)
    pi.add_peer(hub, "--rotate", "1h", "--instant")
    common_key(hub, pi)
    return pi


def common_key(replicas, peer, unlike=None):
    def agreed():
        ids = {peer_status(each, peer.name)["key_id"] for each in replicas}
        key_id = peer_status(peer, "hub")["key_id"]
        return ids == {key_id} and key_id != unlike and key_id

    return wait_until(agreed, "a rotating key at every replica")


def problems(host):
    return "\n".join(host.json("status")["problems"])


def peers_of(host):
    return [peer["name"] for peer in host.json("status")["peers"]]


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
        assert "have not been told" in hub[0].pqkx("peer", "remove", "other", status=1).stderr
        assert read_metrics(hub[1])["pqkx_replicas"] == 1

        link.heal()
        assert next(health).status == SERVING
        assert claims(hub[0], pi, key)
        wait_until(lambda: peers_of(hub[1]) == ["pi"], "the removal")


def test_a_removal_at_one_replica_holds_at_all_until_the_peer_is_added_again(hub, pi):
    key = new_key(pi, hub, "--fresh")
    hub[0].pqkx("peer", "remove", "pi")
    assert [peers_of(each) for each in hub] == [[], [], []]
    assert "'pi' was removed at another replica" in problems(hub[1])
    hub[1].daemon.stop()
    assert peers_of(hub[1].start()) == []
    pi.pqkx("key", "new", "--peer", "hub", "--label", "test", "--fresh", status=1)

    hub[0].add_peer(pi)
    assert [peers_of(each) for each in hub] == [["pi"]] * 3
    assert not any(claims(each, pi, key) for each in hub)
    assert claims(hub[2], pi, new_key(pi, hub, "--fresh"))

    hub[2].daemon.stop()
    assert "have not been told" in hub[2].pqkx("peer", "remove", "pi", status=1).stderr
    hub[2].start()
    wait_until(lambda: "has other peers" in problems(hub[0]), "the difference")


def test_a_name_that_means_another_host_after_a_restart_inherits_no_key(hub, pi, new_host):
    key = new_key(pi, hub, "--fresh")
    hub[1].daemon.stop()
    hub[1].pqkx("peer", "set", "pi", "--fingerprint", new_host("other").fingerprint)
    assert peer_status(hub[1].start(), "pi")["key_id"] is None
    assert not claims(hub[1], pi, key)
    assert claims(hub[0], pi, key)


def test_wiping_a_replicas_folder_takes_nothing_from_the_others(hub, pi):
    key = new_key(pi, hub, "--fresh")
    (hub[0].dir / "identity.pem").unlink()
    shutil.rmtree(hub[0].dir / "peers")
    wait_until(lambda: not peers_of(hub[0]) and "identity's file is gone" in problems(hub[0]))
    assert claims(hub[1], pi, key)


def test_an_invitation_works_at_every_replica_and_its_uses_are_counted_once(hub, new_host):
    made = hub[0].json("invite", "--endpoint", hub[1].address, "--uses", "2", "--instant")
    pis = [new_host(f"pi-{n}").start(listen="off") for n in range(3)]
    with ThreadPoolExecutor(3) as pool:
        statuses = list(pool.map(lambda pi: join(pi, made["token"], status=None).returncode, pis))
    assert sorted(statuses) == [0, 0, 1]
    joined = [pi for pi, status in zip(pis, statuses, strict=True) if status == 0]
    for replica in hub:
        assert [each["name"] for each in replica.json("peer", "list")["peers"]] == [
            pi.name for pi in joined
        ]
        assert replica.json("invite", "list")["invitations"][0]["state"] == "spent"
    common_key(hub, joined[0])
    assert claims(joined[0], hub, new_key(hub[2], joined[0]))

    hub[0].daemon.stop()
    hub[2].pqkx("peer", "remove", joined[0].name)
    assert peers_of(hub[1]) == peers_of(hub[0].start()) == [joined[1].name]
    assert "was removed" in join(joined[0], made["token"], status=1).stderr
    again = invite(hub[1])
    join(joined[0], again["token"])
    common_key(hub, joined[0])

    withdrawn = invite(hub[0])
    hub[2].pqkx("invite", "revoke", withdrawn["id"])
    assert "withdrawn" in join(new_host("late"), withdrawn["token"], status=1).stderr
    for replica in hub:
        wait_until(lambda replica=replica: not problems(replica), "health")


def test_a_hub_becomes_replicas_with_the_peers_that_joined_it(new_host, etcd):
    hub, pi = Hub(new_host, etcd.urls, size=2), new_host("pi").start(listen="off")
    hub[0].etcd = None
    made = invite(hub[0].start())
    join(pi, made["token"])
    hub[0].daemon.stop()
    hub[0].etcd = etcd.urls
    hub.start()
    wait_until(lambda: peers_of(hub[1]) == ["pi"], "the peer")
    common_key(hub, pi)
    assert hub[1].json("invite", "list") == hub[0].json("invite", "list")


def test_the_identity_changes_replica_by_replica_and_loses_nothing(hub, new_host):
    pi = new_host("pi").start(listen="off")
    join(pi, invite(hub[0], "--rotate", "1s", "--instant")["token"])
    pi.pqkx("peer", "set", "hub", "--endpoint", hub.address)
    spare = invite(hub[1])
    common_key(hub, pi)
    keys = [new_key(pi, hub), new_key(pi, hub, "--fresh")]

    new = hub[0].json("init", "--next")["fingerprint"]
    pi.pqkx("peer", "set", "hub", "--next-fingerprint", new)
    for replica in hub[1:]:
        shutil.copy(hub[0].dir / "identity.next.pem", replica.dir)
    hub[0].pqkx("init", "--switch")
    wait_until(lambda: "uses another identity" in problems(hub[2]), "the difference")
    assert claims(hub[2], pi, new_key(pi, hub, "--fresh"))
    for replica in hub[1:]:
        replica.pqkx("init", "--switch")
    pi.pqkx("peer", "set", "hub", "--fingerprint", new)

    for replica in hub:
        replica.daemon.stop()
        next(replica.dir.glob("identity.old-*.pem")).unlink()
        shutil.rmtree(replica.dir / "state")
        replica.start()
    common_key(hub, pi, unlike=common_key(hub, pi))
    assert all(claims(hub[n], pi, key) for n, key in enumerate(keys))
    assert spare["id"] in hub[2].pqkx("invite", "list").stdout


def test_a_daemon_that_has_only_the_dropped_identity_gets_no_sealing_key(new_host, etcd):
    hub = Hub(new_host, etcd.urls, size=2)
    hub[0].start().pqkx("init", "--next")
    hub[0].pqkx("init", "--switch")
    next(hub[0].dir.glob("identity.old-*.pem")).unlink()
    Client(hub[0].socket).reload()
    assert "no identity in common" in problems(hub[1].start())
    assert not hub[1].json("status")["etcd"]["serving"]
    wait_until(lambda: "no identity in common" in problems(hub[0]), "the alarm")
    assert hub[0].json("status")["etcd"]["serving"]


def test_replicas_may_share_a_folder(new_host, etcd):
    hub, pi = Hub(new_host, etcd.urls, size=2), new_host("pi").start(listen="off")
    hub[1].env["PQKX_DIR"] = str(hub[0].dir)
    join(pi, invite(hub.start()[1], "--rotate", "1s")["token"])
    common_key(hub, pi)
    new = hub[0].json("init", "--next")["fingerprint"]
    pi.pqkx("peer", "set", "hub", "--next-fingerprint", new)
    hub[0].pqkx("init", "--switch")
    wait_until(lambda: hub[1].json("status")["fingerprint"] == new, "the switch")
    hub[0].pqkx("peer", "remove", "pi")
    assert peers_of(hub[1]) == []


def test_an_etcd_from_a_backup_brings_back_no_key_and_no_peer(new_host, tmp_path):
    with Etcd(tmp_path) as etcd:
        hub, pi = Hub(new_host, etcd.urls, size=2).start(), new_host("pi").start(listen="off")
        for host in pi, new_host("removed"):
            join(host, invite(hub[0])["token"])
        common_key(hub, pi)
        key, [member] = new_key(pi, hub), etcd.members
        member.process.stop(signal.SIGKILL)
        shutil.copytree(member.data, tmp_path / "backup")
        etcd.start(member)
        wait_until(lambda: claims(hub[1], pi, key), "the claim")
        hub[1].daemon.stop()
        hub[1].start().pqkx("peer", "remove", "removed")
        rotating = common_key(hub, pi)

        member.process.stop(signal.SIGKILL)
        shutil.rmtree(member.data)
        (tmp_path / "backup").rename(member.data)
        for replica in hub:
            replica.daemon.send(signal.SIGSTOP)
        etcd.start(member)
        for _ in range(200):  # So that no revision is lower than before.
            etcd.put("another program's", b"")
        for replica in hub:
            replica.daemon.send(signal.SIGCONT)
            replica.daemon.wait_for("gone back to an earlier state")
        common_key(hub, pi, unlike=rotating)
        assert not any(claims(each, pi, key) for each in hub)
        assert [peers_of(each) for each in hub] == [["pi"], ["pi"]]
        wait_until(lambda: etcd.records("/removed/removed/"), "the removal's record")


def test_a_rotation_on_its_way_to_etcd_never_becomes_another_hosts(new_host, etcd):
    with TcpRelay(etcd.members[0].port) as link:
        [replica] = hub = Hub(new_host, f"http://{link.address}", size=1).start()
        pi, other = new_host("pi").start(listen="off"), new_host("other").fingerprint
        hub.add_peer(pi)
        link.cut()
        pi.add_peer(hub, "--rotate", "1h")
        wait_until(lambda: peer_status(replica, "pi")["last_seen_seconds"] is not None, "Confirm")
        (replica.dir / "peers/pi.toml").write_text(f'fingerprint = "{other}"')
        wait_until(lambda: peer_status(replica, "pi")["fingerprint"] == other, "the new host")
        link.heal()
        wait_until(lambda: "configured peer" in (peer_status(pi, "hub")["last_error"] or ""))
        assert peer_status(replica, "pi")["key_id"] is None


def test_a_peers_keys_outlast_its_new_identity_and_a_restart_of_each_replica(hub, pi):
    keys = [new_key(pi, hub), new_key(pi, hub, "--fresh")]
    new = pi.json("init", "--next")["fingerprint"]
    for replica in hub:
        assert "same at each" in replica.pqkx("peer", "set", "pi", "--next-fingerprint", new).stderr
    pi.pqkx("init", "--switch")
    for replica in hub:
        replica.pqkx("peer", "set", "pi", "--fingerprint", new)
        replica.daemon.stop()
        replica.start()
    assert all(claims(hub[n], pi, key) for n, key in enumerate(keys))


@pytest.mark.parametrize(
    "damage", [shutil.rmtree, lambda state: (state / "peers/pi.toml").write_text("")]
)
def test_damage_to_a_state_folder_is_mended_and_removes_nobody(new_host, etcd, damage):
    hub, pi = Hub(new_host, etcd.urls, size=2).start(), new_host("pi").start(listen="off")
    join(pi, invite(hub[1])["token"])
    key, copy = new_key(pi, hub), hub[0].dir / "state/peers/pi.toml"
    text = copy.read_text()
    damage(hub[0].dir / "state")
    wait_until(lambda: copy.exists() and copy.read_text() == text, "a new copy")
    assert peers_of(hub[1]) == ["pi"]
    assert claims(hub[0], pi, key)


def test_an_oldest_replica_that_cannot_serve_holds_nobody_up(new_host, etcd):
    hub, pi = Hub(new_host, etcd.urls, size=2), new_host("pi").start()
    join(new_host("joined"), invite(hub[0].start())["token"])
    (hub[1].dir / "state").mkdir()
    (hub[1].dir / "state/uses").write_text("")
    assert "cannot keep its copy" in problems(hub[1].start())
    hub[0].daemon.stop()
    hub[0].start().pqkx("peer", "remove", "joined")
    pi.add_peer(hub)
    hub[0].add_peer(pi, "--rotate", "1h")
    common_key(hub[:1], pi)


def test_a_replica_that_was_cut_off_undoes_no_later_removal(new_host, etcd):
    with TcpRelay(etcd.members[0].port) as link:
        hub = Hub(new_host, [f"http://{link.address}", etcd.urls], size=2).start()
        hub.add_peer(new_host("pi"))
        link.cut()
        file = hub[0].dir / "peers/pi.toml"
        file.rename(file.with_suffix(".away"))
        wait_until(lambda: not peers_of(hub[0]), "the removal")
        file.with_suffix(".away").rename(file)
        wait_until(lambda: peers_of(hub[0]), "its return")
        hub[1].pqkx("peer", "remove", "pi")
        link.heal()
        wait_until(lambda: hub[0].json("status")["etcd"]["serving"], "recovery")
        Client(hub[0].socket).reload()  # It returns once all that was waiting has been sent.
        assert peers_of(hub[0]) == []


def test_what_is_withdrawn_stays_so_across_a_stop(new_host, etcd):
    [replica] = Hub(new_host, etcd.urls, size=1).start()
    made = invite(replica)
    replica.daemon.stop()
    (replica.dir / f"invitations/{made['id']}.toml").unlink()
    assert "needs --etcd" in replica.run(PQKXD, "--listen", "off", status=1).stderr
    replica.start()
    assert "withdrawn" in join(new_host("late"), made["token"], status=1).stderr


def test_tls_needs_the_right_authority_and_a_client_certificate(new_host, tmp_path):
    right, wrong = make_certificates(tmp_path / "right"), make_certificates(tmp_path / "wrong")
    with Etcd(tmp_path, certificates=right) as etcd:
        [host] = Hub(new_host, etcd.urls, size=1)
        folder = host.dir / "etcd"

        def install(**sources):
            folder.mkdir(exist_ok=True)
            for name, source in sources.items():
                shutil.copy(source / f"{name}.pem", folder)

        def refusal_to_start():
            return host.run(PQKXD, "--listen", "off", "--etcd", etcd.urls, status=1).stderr

        assert f"{folder}/ca.pem" in refusal_to_start()
        install(ca=right, cert=right, key=wrong)
        assert "is not the key of" in refusal_to_start()
        for sources in {"ca": wrong, "key": right}, {"ca": right, "cert": wrong, "key": wrong}:
            install(**sources)
            assert f"cannot use etcd at {etcd.urls}" in problems(host.start(listen="off"))
            host.daemon.stop()

        host.start(listen="off")
        install(cert=right, key=right)
        wait_until(lambda: host.json("status")["etcd"]["version"], "the new certificate")
        assert problems(host) == ""


@pytest.mark.parametrize(
    ("urls", "message"),
    [
        ("", "expected the URLs"),
        ("127.0.0.1:2379", "expected a URL such as https://"),
        ("https://127.0.0.1:1,http://127.0.0.1:2", "https for all"),
        ("https://me:hunter2@127.0.0.1:1", "may name no user"),
    ],
)
def test_a_wrong_url_is_explained(host, urls, message):
    said = host.run(PQKXD, "--etcd", urls, status=2).stderr
    assert message in said
    assert "hunter2" not in said


def test_a_replica_never_makes_an_identity_of_its_own(host, closed_address):
    said = host.run(PQKXD, "--etcd", f"http://{closed_address}", status=1).stderr
    assert "copy it from another replica" in said

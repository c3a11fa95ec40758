"""What a replica is given: the host's identity, a folder, and etcd's address and certificates."""

import shutil

import pytest
from etcds import Etcd, Hub, common_key, make_certificates, needs_etcd
from fleet import claims, invite, join, new_key, peers_of, problems
from harness import PQKXD, wait_until
from wire import Client

pytestmark = [pytest.mark.slow, needs_etcd]


@pytest.fixture
def hub(new_host, etcd):
    return Hub(new_host, etcd.urls).start()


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

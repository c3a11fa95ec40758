"""Applications' own sockets: who gets which keys, how a right is taken away, and the audit log."""

import json
import os
import re
import shutil
import socket
import sys
from contextlib import ExitStack

import grpc
import pqkx
import pytest
from harness import PQKX, ROOT, wait_until

ME = str(os.geteuid())
BILLING, ORDERS = 61001, 61002
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="switches users")


def add(host, name, *flags, user=ME):
    who = [] if "--group" in flags else ["--user", user]
    return host.json("app", "add", name, *who, "--label", f"{name}*", *flags)["socket"]


def in_force(watch):
    return next(change for change in watch if change)


@pytest.fixture
def rotating(pair):
    pair[0].add_peer(pair[1], "--rotate", "1h", "--replace")
    return pair


def test_an_application_gets_its_own_keys_and_nothing_else(rotating):
    alice, bob = rotating
    alice.pqkx("peer", "add", "vault", "--fingerprint", "a" * 64)
    path = add(alice, "billing", "--peer", "b*")
    assert path == str(alice.dir / "sockets/billing/api.sock")
    with pqkx.Client(path) as here, pqkx.Client(add(bob, "billing")) as there:
        key = here.create_key("bob", "billing.eu")
        assert there.claim_key("alice", "billing.eu", key.id).secret == key.secret
        assert [peer.name for peer in here.list_peers()] == ["bob"]
        assert in_force(here.watch_key("bob", "billing"))
        for peer, label in ("bob", "wireguard"), ("vault", "billing"):
            with pytest.raises(pqkx.PermissionDeniedError, match="may not use"):
                next(here.watch_key(peer, label))

    with grpc.insecure_channel(f"unix:{path}") as channel:
        for method in [
            "/pqkx.v1.AdminService/GetStatus",
            "/pqkx.v1.AdminService/Reload",
            "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
        ]:
            with pytest.raises(grpc.RpcError) as refusal:
                channel.unary_unary(method)(b"", timeout=30)
            assert refusal.value.code() == grpc.StatusCode.UNIMPLEMENTED


EVERY_CALL = """import pqkx, sys
client, label, key_id = pqkx.Client(sys.argv[1]), *sys.argv[2:]
for call in [
    lambda: client.create_key("alice", label),
    lambda: client.claim_key("alice", label, key_id),
    lambda: next(filter(None, client.watch_key("alice", label))),
    lambda: next(client.watch_keys(label)),
    lambda: client.list_peers(label=label),
]:
    try:
        print(call() and "ok")
    except pqkx.Error as error:
        print(type(error).__name__)
"""


@needs_root
def test_two_users_each_get_their_own_keys_and_the_audit_log_says_so(rotating):
    alice, bob = rotating
    bob.daemon.stop()
    bob.start("--audit", "--log-level", "error", umask=0o077)
    for folder in bob.folder.parent, bob.folder:
        folder.chmod(0o755)
    shutil.copytree(ROOT / "client/python/src/pqkx", bob.folder / "pqkx")
    sockets = {
        "billing": add(bob, "billing", user=BILLING),
        "orders": add(bob, "orders", "--group", "61020"),
    }
    users = {
        "billing": {"user": BILLING, "group": BILLING, "extra_groups": []},
        "orders": {"user": ORDERS, "group": ORDERS, "extra_groups": [61020]},
    }
    keys = {name: alice.json("key", "new", "--peer", "bob", "--label", name) for name in users}

    def outcomes(user, path, label):
        command = [sys.executable, "-c", EVERY_CALL, path, label, keys[label]["id"]]
        return bob.run(*command, **users.get(user, {})).stdout.split()

    denied = ["PermissionDeniedError"] * 5
    for one, other in ("billing", "orders"), ("orders", "billing"):
        assert outcomes(one, sockets[one], other) == denied
        assert outcomes(one, sockets[other], other) == denied
    assert outcomes("billing", bob.socket, "billing") == denied
    assert outcomes("root", sockets["billing"], "billing") == denied
    for name in users:
        assert outcomes(name, sockets[name], name) == ["ok"] * 5

    made = bob.json("key", "new", "--peer", "alice", "--label", "main")
    rotating_id, key_id = bob.json("status")["peers"][0]["key_id"], keys["billing"]["id"]
    lines = re.findall(r"audit: (.*)", bob.daemon.stderr)
    for line in [
        f"claim denied app=orders uid={ORDERS} key={key_id} peer=alice label=billing",
        f"claim denied app=billing uid={ORDERS} key={key_id} peer=alice label=billing",
        f"claim ok app=billing uid={BILLING} key={key_id} peer=alice label=billing",
        f"watch ok app=orders uid={ORDERS} key={rotating_id} peer=alice label=orders",
        f"create ok app=- uid=0 key={made['id']} peer=alice label=main",
    ]:
        assert line in lines
    assert not [key for key in [made, *keys.values()] if key["secret"] in bob.daemon.stderr]
    assert "audit" not in alice.daemon.stderr


def narrow(host, *flags):
    host.pqkx("app", "add", "billing", "--replace", *flags)


def file_of(host):
    return host.dir / "apps/billing.toml"


def through_a_link(host):
    os.link(file_of(host), host.folder / "link")
    (host.folder / "link").write_text(file_of(host).read_text().replace("billing*", "other"))


NARROWINGS = {
    "remove": lambda host: host.pqkx("app", "remove", "billing"),
    "label": lambda host: narrow(host, "--user", ME, "--label", "other"),
    "peer": lambda host: narrow(host, "--user", ME, "--label", "billing", "--peer", "other"),
    "user": lambda host: narrow(host, "--user", "61003", "--label", "billing"),
    "file removed": lambda host: file_of(host).unlink(),
    "file broken": lambda host: file_of(host).write_text(file_of(host).read_text() + "pears = 1"),
    "file emptied": lambda host: file_of(host).write_text(""),
    "folder moved": lambda host: (host.dir / "apps").rename(host.dir / "old"),
    "another name": through_a_link,
}


@pytest.mark.parametrize("narrowing", NARROWINGS)
def test_taking_a_right_away_ends_its_watches_whatever_else_is_broken(rotating, narrowing):
    alice, _ = rotating
    with pqkx.Client(add(alice, "billing")) as billing, pqkx.Client(add(alice, "orders")) as orders:
        watches = [billing.watch_key("bob", "billing"), billing.watch_keys("billing")]
        others = orders.watch_key("bob", "orders")
        first = in_force(others)
        for watch in watches:
            in_force(watch)
        for broken in "apps/a.toml", "peers/a.toml", "pqkxd.toml":
            (alice.dir / broken).write_text("= broken")

        NARROWINGS[narrowing](alice)
        with pytest.raises((pqkx.PermissionDeniedError, pqkx.UnavailableError)):
            billing.create_key("bob", "billing")
        for watch in watches:
            with pytest.raises(pqkx.PermissionDeniedError):
                list(watch)
        if narrowing != "folder moved":
            alice.pqkx("peer", "set", "bob", "--rotate", "1s")
            assert in_force(others).id != first.id


def test_a_watch_ends_though_nobody_calls_and_the_socket_comes_back_in_its_folder(rotating):
    alice, _ = rotating
    path = add(alice, "billing")
    folder = os.stat(os.path.dirname(path)).st_ino
    text, key_file = file_of(alice).read_text(), alice.folder / "key"
    flags = ["--socket", path, "--peer", "bob", "--label", "billing", "--out", key_file]
    alice.spawn(PQKX, "key", "watch", *flags)
    wait_until(key_file.exists)

    file_of(alice).write_text(text.replace("peers", "pears"))
    wait_until(lambda: not key_file.exists() and not os.path.exists(path))
    fault = "billing.toml line 3: unknown setting 'pears'"
    assert fault in alice.pqkx("status", "--check", status=1).stderr
    assert fault in alice.pqkx("check", status=1).stdout
    assert fault in alice.pqkx("app", "list", status=1).stderr

    file_of(alice).write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    wait_until(key_file.exists)
    alice.daemon.stop()
    assert not os.path.exists(path)
    wait_until(lambda: not key_file.exists())
    alice.start()
    wait_until(key_file.exists)
    assert os.stat(os.path.dirname(path)).st_ino == folder


def test_an_application_at_its_limits_holds_up_no_other(host, silent_address):
    host.pqkx("init")
    (host.dir / "pqkxd.toml").write_text("[limits]\napp_watches = 3\n")
    host.start().pqkx("peer", "add", "hub", "--fingerprint", "a" * 64, "--endpoint", silent_address)
    greedy = add(host, "billing")
    with ExitStack() as held, pqkx.Client(add(host, "orders")) as orders:
        billing = held.enter_context(pqkx.Client(greedy))
        watches = [billing.watch_key("hub", "billing") for _ in range(4)]
        assert [next(watch) for watch in watches[:3]] == [None] * 3
        with pytest.raises(pqkx.ResourceExhaustedError, match=r"limits\.app_watches"):
            next(watches[3])
        for _ in range(140):
            held.enter_context(socket.socket(socket.AF_UNIX)).connect(greedy)
        host.daemon.wait_for("billing: refused a connection")
        assert next(orders.watch_key("hub", "orders")) is None
    with pqkx.Client(greedy) as billing:
        assert billing.list_peers()


@needs_root
def test_users_who_come_and_go_are_refused_and_leave_the_application_served(server):
    path = add(server, "billing")
    for folder in server.folder.parent, server.folder:
        folder.chmod(0o755)
    shutil.copy(PQKX, server.folder)
    command = ["./pqkx", "key", "new", "--socket", path, "--peer", "a", "--label", "billing"]
    for user in range(61001, 61011):
        assert "runs as another user" in server.run(*command, status=1, user=user).stderr
    assert "there is no peer" in server.run(*command, status=1).stderr


def test_applications_are_added_listed_and_removed_with_no_daemon(host):
    flags = ["--user", "root", "--label", "a*, b", "--label", "c"]
    added = host.json("app", "add", "web", *flags)
    assert added.pop("changed")
    assert added == {
        "name": "web",
        "user": "root",
        "group": None,
        "labels": ["a*", "b", "c"],
        "peers": ["*"],
        "socket": str(host.dir / "sockets/web/api.sock"),
    }
    assert not host.json("app", "add", "web", *flags)["changed"]
    assert "--replace" in host.pqkx("app", "add", "web", *flags, "--peer", "x", status=1).stderr
    assert host.json("app", "list") == {"apps": [added], "problems": []}
    host.start()
    assert os.path.exists(added["socket"])
    assert host.json("app", "remove", "web")["changed"]
    assert not os.path.exists(added["socket"])
    host.pqkx("app", "remove", "web", status=1)
    assert not host.json("app", "remove", "web", "--if-exists")["changed"]


def test_a_socket_that_cannot_be_opened_is_a_failure_until_it_is_mended(server):
    (server.dir / "sockets").write_text("in the way")
    done = server.pqkx("app", "add", "web", "--user", ME, "--label", "a", status=1)
    assert "has not taken it up" in done.stderr
    assert not json.loads(server.pqkx("status", "--json").stdout)["healthy"]
    (server.dir / "sockets").unlink()
    wait_until((server.dir / "sockets/web/api.sock").exists)


def test_a_folder_with_other_things_in_it_is_not_opened_to_other_users(host):
    host.pqkx("init")
    (host.dir / "diary").touch()
    (host.dir / "diary").chmod(0o644)
    done = host.pqkx("app", "add", "web", "--user", ME, "--label", "a")
    assert f"chmod o+x {host.dir}\n" in done.stderr
    assert host.dir.stat().st_mode & 0o007 == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["web", "--label", "a"], "either --user or --group"),
        (["web", "--user", "0", "--group", "0", "--label", "a"], "either"),
        (["web", "--user", "0"], "--label is required"),
        (["web", "--user", "no-such-user", "--label", "a"], "no user named"),
        (["web", "--user", "", "--label", "a"], "no user named"),
        (["web", "--user", "0", "--label", "a?"], "with * for any text"),
        (["web", "--user", "0", "--label", "web *"], "commas between patterns"),
        (["web", "--user", "0", "--label", "a", "--peer", ""], "name one"),
        (["../web", "--user", "0", "--label", "a"], "cannot name an application"),
    ],
)
def test_wrong_usage_says_why(host, flags, message):
    assert message in host.pqkx("app", "add", *flags, status=2).stderr
    assert not host.dir.exists()

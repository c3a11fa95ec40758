"""Batches, ListPeers and the watch over all peers, from both Python clients and from the CLI."""

import asyncio
import inspect
import itertools
import sys
from contextlib import aclosing

import grpc
import pqkx
import pytest
from harness import PQKX, ROOT, wait_until
from pqkx.v1 import keys_pb2, keys_pb2_grpc


def test_a_batch_is_claimed_whole_or_not_at_all(pair):
    with pqkx.Client(pair[0].socket) as alice, pqkx.Client(pair[1].socket) as bob:
        keys = alice.create_keys("bob", "test", 128, length=16)
        ids = [key.id for key in keys]
        assert len({key.secret for key in keys if len(key.secret) == 16}) == 128
        with pytest.raises(pqkx.NotFoundError, match="0" * 32):
            bob.claim_keys("alice", "test", [*ids[:-1], "0" * 32])
        assert [key.secret for key in bob.claim_keys("alice", "test", ids)] == [
            key.secret for key in keys
        ]
        for wrong in [], ids[0], [*ids, ids[0]], ids[:1] * 2:
            with pytest.raises(pqkx.InvalidArgumentError):
                bob.claim_keys("alice", "test", wrong)


def test_the_stubs_list_the_peers(pair):
    alice, bob = pair
    alice.pqkx("peer", "add", "attic", "--fingerprint", "a" * 64)
    with grpc.insecure_channel(f"unix:{alice.socket}") as channel:
        stub = keys_pb2_grpc.KeyServiceStub(channel)
        listed = stub.ListPeers(keys_pb2.ListPeersRequest(), timeout=30).peers
    assert [(peer.name, peer.fingerprint, peer.can_create) for peer in listed] == [
        ("attic", "a" * 64, False),
        ("bob", bob.fingerprint, True),
    ]
    methods = keys_pb2.DESCRIPTOR.services_by_name["KeyService"].methods
    assert set(vars(stub)) == {method.name for method in methods}


def test_ten_thousand_peers_come_on_one_stream_and_changes_follow(new_host):
    hub, pi = new_host("hub"), new_host("pi")
    hub.add_peer(pi)
    names = {f"sensor-{number}" for number in range(9_999)}
    for number, name in enumerate(names, 1):
        (hub.dir / f"peers/{name}.toml").write_text(f'fingerprint = "{number:064x}"\n')
    hub.start()
    with pqkx.Client(hub.socket) as client:
        assert len(client.list_peers()) == 10_000
        assert len(client.list_peers(peers="sensor-999*")) == 10
        watch = client.watch_keys("test")
        assert {change.peer for change in itertools.islice(watch, 10_000)} == {*names, "pi"}

        pi.add_peer(hub, "--rotate", "1h")
        pi.start(listen="off")
        change = next(watch)
        with pqkx.Client(pi.socket) as own:
            key = next(filter(None, own.watch_key("hub", "test")))
        assert (change.peer, change.key.secret) == ("pi", key.secret)
        (hub.dir / "peers/sensor-7.toml").rename(hub.dir / "peers/attic.toml")
        assert {next(watch), next(watch)} == {
            pqkx.PeerKey("sensor-7", None, removed=True),
            pqkx.PeerKey("attic", None),
        }


def test_a_reader_that_is_behind_still_hears_that_a_name_has_another_host(server):
    server.pqkx("peer", "add", "pi", "--fingerprint", "a" * 64)
    with pqkx.Client(server.socket) as client:
        watch = client.watch_keys("test")
        assert next(watch) == pqkx.PeerKey("pi", None)
        server.pqkx("peer", "set", "pi", "--fingerprint", "b" * 64)
        server.pqkx("peer", "add", "later", "--fingerprint", "c" * 64)
        assert next(watch) == pqkx.PeerKey("pi", None, removed=True)
        assert {next(watch), next(watch)} == {pqkx.PeerKey(name, None) for name in ("pi", "later")}


def test_key_watch_keeps_one_list_for_all_the_peers_that_match(new_host):
    hub = new_host("hub").start()
    file = hub.folder / "keys"
    flags = ["--peer", "pi-*", "--label", "test", "--template", "{peer} {hex}", "--out", file]
    hub.spawn(PQKX, "key", "watch", *flags)
    wait_until(file.exists)
    lines = []
    for name in "other", "pi-1", "pi-2":
        pi = new_host(name)
        hub.add_peer(pi)
        pi.add_peer(hub, "--rotate", "1h")
        with pqkx.Client(pi.start(listen="off").socket) as client:
            key = next(filter(None, client.watch_key("hub", "test")))
        lines.append(f"{name} {key.secret.hex()}\n")
    wait_until(lambda: file.read_text() == lines[1] + lines[2])
    hub.pqkx("peer", "remove", "pi-1")
    wait_until(lambda: file.read_text() == lines[2])
    hub.daemon.stop()
    wait_until(lambda: file.read_text() == "")


def test_the_two_clients_take_the_same_arguments():
    def calls(client):
        return {
            name: inspect.signature(method).parameters
            for name, method in inspect.getmembers(client, inspect.isfunction)
            if name == "__init__" or not name.startswith("_")
        }

    assert calls(pqkx.aio.Client) == calls(pqkx.Client)


def test_the_asyncio_client_makes_every_call(pair):
    pair[0].add_peer(pair[1], "--rotate", "1h", "--replace")

    async def main():
        async with pqkx.aio.Client(pair[0].socket) as alice, pqkx.aio.Client(pair[1].socket) as bob:
            one, several = await asyncio.gather(
                alice.create_key("bob", "test"), alice.create_keys("bob", "test", 3)
            )
            assert (await bob.claim_key("alice", "test", one.id)).secret == one.secret
            claimed = await bob.claim_keys("alice", "test", [key.id for key in several])
            assert [key.secret for key in claimed] == [key.secret for key in several]
            with pytest.raises(pqkx.NotFoundError):
                await bob.claim_key("alice", "test", one.id)

            here = await anext(key async for key in alice.watch_key("bob", "test") if key)
            async with aclosing(bob.watch_keys("test")) as watch:
                assert (await anext(watch)).key.secret == here.secret
                assert [peer.has_rotating_key for peer in await bob.list_peers()] == [True]
                pair[1].daemon.stop()
                with pytest.raises(pqkx.UnavailableError):
                    [change async for change in watch]
            pair[1].start()
            assert await bob.list_peers()

    asyncio.run(main())


def test_cancelling_a_task_ends_its_work_in_the_daemon(host, silent_address):
    host.pqkx("peer", "add", "hub", "--fingerprint", "a" * 64, "--endpoint", silent_address)
    (host.dir / "pqkxd.toml").write_text("[limits]\napp_calls = 1\napp_watches = 1\n")
    owner = host.dir.stat().st_uid
    socket = host.start().json("app", "add", "a", "--user", owner, "--label", "a")["socket"]

    async def is_full(call):
        try:
            await call
        except pqkx.Error as error:
            return isinstance(error, pqkx.ResourceExhaustedError)
        return False

    async def main():
        client = pqkx.aio.Client(socket)

        def claim():
            return client.claim_key("hub", "a", "0" * 32)

        creating = asyncio.create_task(client.create_key("hub", "a"))
        while not await is_full(claim()):
            assert not creating.done()
        watch = client.watch_key("hub", "a")
        assert await anext(watch) is None
        watching = asyncio.ensure_future(anext(watch))
        assert await is_full(anext(client.watch_keys("a")))

        for task in creating, watching:
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
        assert not await is_full(claim())
        watch = client.watch_keys("a")
        assert await anext(watch)

        waiting = [asyncio.ensure_future(c) for c in (client.create_key("hub", "a"), anext(watch))]
        await asyncio.sleep(0.1)
        await client.close()
        for task in waiting:
            with pytest.raises(pqkx.FailedPreconditionError, match="closed"):
                await task

    asyncio.run(asyncio.wait_for(main(), 60))


def test_an_asyncio_watch_times_the_expiry_itself(host, fake_daemon):
    async def main():
        async with pqkx.aio.Client(host.socket) as client:
            key = fake_daemon.rotate()
            watch = client.watch_key("hub", "test")
            assert (await anext(watch)).id == key.id
            fake_daemon.rotate(seconds=0.2)
            assert await anext(key async for key in watch if not key) is None

    asyncio.run(asyncio.wait_for(main(), 60))


def test_the_example_follows_the_fleet(server):
    server.env["PYTHONPATH"] = str(ROOT / "client/python/src")
    follower = server.spawn(sys.executable, ROOT / "examples/python/follow_fleet.py")
    server.pqkx("peer", "add", "attic", "--fingerprint", "a" * 64)
    follower.wait_for("attic no key")
    server.pqkx("peer", "remove", "attic")
    follower.wait_for("attic removed")

"""A daemon of the first release gives no boot time for a key, and may outlive an upgrade."""

import asyncio
from contextlib import closing

import pqkx
import pqkx.aio
import pytest

ADVICE = "pqkxd is older than this client"


@pytest.fixture(autouse=True)
def old_key(fake_daemon):
    fake_daemon.gives_boot_time = False
    fake_daemon.rotate()


def test_python_says_to_restart_it(host):
    with pqkx.Client(host.socket) as client, closing(client.watch_key("hub", "a")) as watch:
        with pytest.raises(pqkx.FailedPreconditionError, match=ADVICE):
            next(watch)
        with pytest.raises(pqkx.FailedPreconditionError, match=ADVICE):
            client.create_key("hub", "a")


def test_so_does_asyncio(host):
    async def watch():
        async with pqkx.aio.Client(host.socket) as client:
            await anext(client.watch_key("hub", "a"))

    with pytest.raises(pqkx.FailedPreconditionError, match=ADVICE):
        asyncio.run(watch())


@pytest.mark.parametrize("command", ["new", "watch"])
def test_so_does_a_command(host, command):
    assert ADVICE in host.pqkx("key", command, "--peer", "hub", "--label", "a", status=1).stderr

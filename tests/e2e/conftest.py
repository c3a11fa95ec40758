"""Fixtures for the end-to-end tests, which use the programs in $PQKX_BUILD/bin."""

import os
import shutil
import socket
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from etcds import Etcd, needs_etcd
from harness import ROOT, Host, wait_until

sys.path.insert(0, str(ROOT / "client/python/src"))


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes long, or needs root, namespaces or PyPI")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """For `-n auto`. The tests mostly wait, so a core has time for several."""
    return min(3 * len(os.sched_getaffinity(0)), 16)


def remove_when_quiet(folder):
    """The child of a killed program, such as a mock `wg`, may still be writing there."""

    def removed():
        shutil.rmtree(folder, ignore_errors=True)
        return not folder.exists()

    wait_until(removed, f"{folder} to be removed")


@pytest.fixture(scope="session")
def etcd(tmp_path_factory):
    """Tests share it, since each host's records are apart."""
    with Etcd(tmp_path_factory.mktemp("etcd"), flags=["--unsafe-no-fsync"]) as running:
        yield running


@pytest.fixture(params=["memory", pytest.param("etcd", marks=[pytest.mark.slow, needs_etcd])])
def store(request):
    """A test that uses it runs twice. The second time, each daemon is its host's only replica."""
    return request.getfixturevalue("etcd").urls if request.param == "etcd" else None


@pytest.fixture
def new_host(request):
    """`new_host(name)` makes a Host with no daemon yet."""
    urls = request.getfixturevalue("store") if "store" in request.fixturenames else None
    with ExitStack() as cleanup:
        # A socket's path must fit in 107 bytes, which pytest's own folders may not. /tmp may be
        # in memory, where a host refuses to join unattended.
        folder = Path(tempfile.mkdtemp(prefix="pqkx-", dir="/var/tmp"))
        cleanup.callback(remove_when_quiet, folder)

        def make(name, **options):
            host = Host(name, folder / name, **options)
            host.etcd = urls
            cleanup.callback(host.close)
            return host

        yield make


@pytest.fixture
def host(new_host):
    """A host with an empty folder and no daemon."""
    return new_host("host")


@pytest.fixture
def server(new_host):
    """A host whose daemon runs with its defaults."""
    return new_host("server").start()


@pytest.fixture
def pair(new_host):
    """Alice and Bob: two running daemons, each the other's peer."""
    alice, bob = new_host("alice").start(), new_host("bob").start()
    alice.add_peer(bob)
    bob.add_peer(alice)
    return alice, bob


@pytest.fixture
def fake_daemon(host):
    """Serves WatchKey on the socket of `host`."""
    from fake_daemon import FakeDaemon  # Needs the path above.

    daemon = FakeDaemon(host.socket)
    yield daemon
    daemon.stop()


@pytest.fixture
def closed_address():
    """HOST:PORT where nothing listens, and nothing else can start to."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def silent_address():
    """HOST:PORT of a server that accepts connections and says nothing."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"

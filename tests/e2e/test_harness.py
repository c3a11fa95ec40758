"""The checks that end every test can fail."""

import signal

import pytest
from harness import wait_until


def test_a_daemon_that_died_unasked_fails_the_test(server):
    server.daemon.popen.kill()
    wait_until(lambda: not server.daemon.running)
    with pytest.raises(AssertionError, match=f"daemon died: -{signal.SIGKILL}"):
        server.close()


def test_a_daemon_that_stops_uncleanly_fails_the_test(host):
    script = "trap 'exit 3' TERM; echo listening on nowhere:1; while :; do sleep 0.1; done"
    host.prefix = ["sh", "-c", script]
    host.start()
    with pytest.raises(AssertionError, match="exited with 3"):
        host.close()

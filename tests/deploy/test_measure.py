import json
import signal
import subprocess

import pytest
from engine import ARCHITECTURES, NATIVE, ROOT, docker, run, wait_until

MEASURE = ROOT / "deploy/measure"


def clients():
    return [line for line in docker("ps", "--no-trunc").splitlines() if "bench handshake" in line]


@pytest.fixture(autouse=True)
def leaves_nothing_behind():
    def everything():
        return [
            set(docker(*kind).split())
            for kind in (("ps", "-aq"), ("network", "ls", "-q"), ("volume", "ls", "-q"))
        ]

    before = everything()
    yield
    assert [now - then for now, then in zip(everything(), before, strict=True)] == [set()] * 3


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_daemon_serves_within_64_mib_and_a_quarter_of_a_core(tmp_path, arch):
    matrix = (f"--arch={arch}", "--limit=0.25:64m", "--link=direct,lan", "--count=3")
    printed = run(MEASURE, *matrix, "-o", tmp_path)

    result = json.loads((tmp_path / f"{arch}-0.25-64m.json").read_text())
    for side in (result, result["daemon_container"]):
        assert side["environment"]["limits"] == {"cpu_cores": 0.25, "memory_bytes": 64 << 20}
        assert bool(side["environment"]["emulation"]) == (arch != NATIVE)
    assert ("(emulated)" in printed) == (arch != NATIVE)
    assert {row["link"]["name"] for row in result["results"]} == {"direct", "lan"}
    assert {row["pattern"] for row in result["results"]} == {"IK"}
    assert {"x-wing", "x25519"} <= {row["scheme"] for row in result["results"]}
    assert f"{arch}, quota of 0.25 CPU, 64 MiB" in (tmp_path / "report.html").read_text()


def test_a_lossy_link_works_in_a_container(tmp_path):
    matrix = (f"--arch={NATIVE}", "--limit=none", "--link=wifi-lossy", "--count=3")
    assert "IP bytes a handshake, counted" in run(MEASURE, *matrix, "-o", tmp_path)


def test_ctrl_c_keeps_what_was_measured(tmp_path):
    matrix = (f"--arch={NATIVE}", "--limit=none,1:256m", "--link=lte", "--count=1000")
    with subprocess.Popen([MEASURE, *matrix, "-o", tmp_path]) as measuring:
        try:
            wait_until(clients, "the client runs")
            client = clients()[0].split()[0]
            connected = lambda: " 01 " in docker("exec", client, "cat", "/proc/net/tcp")  # noqa: E731
            wait_until(connected, "the client has connected")
        finally:
            measuring.send_signal(signal.SIGINT)
        assert measuring.wait(120) == 1

    assert {file.name for file in tmp_path.iterdir()} == {f"{NATIVE}-none.json", "report.html"}
    assert json.loads((tmp_path / f"{NATIVE}-none.json").read_text())["interrupted"]


@pytest.mark.parametrize(
    ("flag", "status", "message"),
    [
        ("--limit=64m", 2, "CORES:MEMORY"),
        ("--arch=sparc", 2, "choose among"),
        ("--scheme=x-wong", 1, "x-wing"),
    ],
)
def test_mistake_is_explained(tmp_path, flag, status, message):
    command = [MEASURE, f"--arch={NATIVE}", "--limit=none", flag, "-o", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, list(tmp_path.iterdir())) == (status, [])
    assert message in done.stderr

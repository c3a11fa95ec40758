"""pqkx bench handshake on links that carry packets, and what pqkx report makes of real runs."""

import json
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import PQKX, run

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to be sure of namespaces")

AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


def measure(server, flags):
    """The last row, which is that of the last scheme."""
    return server.json("bench", "handshake", server.address, *flags.split())["results"][-1]


def total(traffic):
    return traffic["sent"] + traffic["received"]


@needs_root
def test_packets_have_headers_and_a_smaller_mtu_takes_more_of_them(server):
    flags = "--pattern ik --scheme x-wing --connection warm --count 10 --rtt 50ms --mtu "
    large, small = (measure(server, flags + mtu) for mtu in ("1500", "576"))
    assert large["packets"]["lost"] == small["packets"]["lost"] == 0
    assert min(row["latency_us"]["min"] for row in (large, small)) > 2 * 50_000
    for row, segment in ((large, 1448), (small, 524)):
        headers = total(row["ip_bytes"]) - total(row["wire_bytes"])
        # On a busy machine TCP may also resend a segment or two that were only late.
        assert -10 < headers - 52 * row["packets"]["sent"] / 10 < 0.1 * total(row["wire_bytes"])
        assert row["packets"]["sent"] / 10 > total(row["wire_bytes"]) / segment
    assert small["packets"]["sent"] > large["packets"]["sent"]


@needs_root
def test_tcp_resends_what_the_link_loses(server):
    flags = "--scheme frodokem-640-aes --connection warm --count 10 --loss 5% --seed 7"
    row = measure(server, flags)
    assert (row["failures"], row["link"]["packets"]["seed"]) == (0, 7)
    assert 0 < row["packets"]["lost"] < 0.15 * row["packets"]["sent"]
    resent = 10 * (total(row["ip_bytes"]) - total(row["wire_bytes"])) - 52 * row["packets"]["sent"]
    assert resent > 1448


@needs_root
@pytest.mark.parametrize("connection", ["warm", "cold"])
def test_estimated_ip_bytes_are_near_the_counted_ones(server, connection):
    flags = f"--pattern ik --scheme x-wing --connection {connection} --count 10 --rtt 50ms"
    reported = []
    for link in ("", " --loss 0"):
        measure(server, flags + link + " -o run.json")
        reported.append(server.json("report", "run.json")["fastest"][0]["recommended"]["ip_bytes"])
    assert reported[0] == pytest.approx(reported[1], rel=0.08)


@pytest.fixture
def lossy_command(server):
    """With a program and a working folder that every user may reach."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        program = shutil.copy(PQKX.with_name("pqkx-lab"), folder)
        flags = ("--scheme=x-wing", "--count=1", "--link=wifi-lossy", "-o", f"{folder}/run.json")
        yield program, "bench", "handshake", server.address, *flags


@needs_root
def test_a_lossy_link_needs_no_root(lossy_command):
    if run(*AS_NOBODY, "unshare", "--user", "--net", "true", status=None).returncode != 0:
        pytest.skip("this system allows no user namespaces")
    run(*AS_NOBODY, *lossy_command)
    saved = Path(lossy_command[-1])
    assert saved.stat().st_uid == 65534
    assert all(row["packets"]["sent"] > 0 for row in json.loads(saved.read_text())["results"])


@needs_root
def test_without_user_namespaces_it_says_what_is_needed(lossy_command):
    # The limit is that of a user namespace of the test's own, in which the capability is dropped.
    forbid = 'echo 0 >/proc/sys/user/max_user_namespaces && exec setpriv --bounding-set=-all "$@"'
    done = run("unshare", "--map-root-user", "sh", "-c", forbid, "sh", *lossy_command, status=1)
    assert "user.max_user_namespaces is reached" in done.stderr
    assert "Run this with sudo, or allow user namespaces" in done.stderr
    assert not Path(lossy_command[-1]).exists()


def test_two_runs_of_one_scheme_tie_and_a_much_larger_scheme_does_not(server):
    """The runs go at once, so the machine's load reaches all. Frodo's bytes add over 0.6 s."""
    flags = "--connection warm --count 8 --rtt 150ms --rate 200kbit --scheme "
    schemes = ("ml-kem-768", "ml-kem-768", "frodokem-640-aes")

    def one_run(scheme):
        return server.json("bench", "handshake", server.address, *(flags + scheme).split())

    with ThreadPoolExecutor(len(schemes)) as pool:
        first, second, large = pool.map(one_run, schemes)

    def recommended(rival):
        merged = first | {"results": [*first["results"], rival]}
        (server.folder / "both.json").write_text(json.dumps(merged))
        return server.json("report", "both.json", "--tier", "research")["fastest"][0]["recommended"]

    tie = recommended(second["results"][-1] | {"scheme": "again"})
    assert {tie["scheme"], *tie["ties_with"]} == {"ml-kem-768", "again"}
    assert tie["interval_us"]["low"] <= tie["median_us"] <= tie["interval_us"]["high"]
    win = recommended(large["results"][-1])
    assert (win["scheme"], win["ties_with"], win["count"]) == ("ml-kem-768", [], 8)
    assert "clearly the fastest" in win["reason"]


def test_retries_are_counted_beside_the_computed_rate(new_host):
    """One exchange in 1,024 fails, so most runs have a retry."""
    server = new_host("server").start("--allow", "vs-512-bin")
    flags = "--scheme vs-512-bin --connection warm --count 1000 -o run.json"
    row = next(row for row in (measure(server, flags) for _ in range(20)) if row["retries"] > 0)
    cost = row["retry_cost"]
    assert (cost["computed_rate"], row["failures"]) == ("2^-10", 0)
    assert row["retries"] < 15
    rate = cost["per_million_interval"]
    assert rate["low"] < 1e6 * row["retries"] / row["attempts"] < rate["high"]
    assert cost["retried_us"]["min"] > cost["first_try_us"]["min"]
    server.pqkx("report", "run.json")
    page = (server.folder / "report.html").read_text()
    assert f">{row['retries']} of {row['attempts']}<" in page
    assert ">0.0977%<" in page

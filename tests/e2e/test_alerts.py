"""The alert rules that are shipped for Prometheus."""

import os
import re
import shutil

import pytest
from harness import PQKX, ROOT, run, wait_until
from wire import read_metrics

RULES = (ROOT / "deploy/prometheus/alerts.yml").read_text()
CASES = ROOT / "tests/e2e/alert_cases.yml"


@pytest.mark.skipif(
    not shutil.which("promtool") and "CI" not in os.environ, reason="needs promtool"
)
def test_each_alert_fires_for_its_fault_alone():
    assert re.findall(r"alertname: (\w+)", CASES.read_text()) == re.findall(r"alert: (\w+)", RULES)
    run("promtool", "test", "rules", CASES)


def test_the_rules_name_only_what_is_served(host):
    tunnel = "absent0:" + "A" * 43 + "="
    host.pqkx("peer", "add", "pi", "--fingerprint", "a" * 64, "--wireguard", tunnel, "--instant")
    host.start("--metrics", "127.0.0.1:0")
    file = host.folder / "keys.prom"
    host.spawn(PQKX, "wireguard", "--metrics-file", file, env={**host.env, "PATH": host.folder})
    wait_until(lambda: file.exists() and "{" in file.read_text(), "the tunnel's metrics")
    served = "\n".join([*read_metrics(host), file.read_text()])

    names = set(re.findall(r"\bpqkx_\w+", RULES))
    assert names
    assert names <= set(re.findall(r"(?m)^\w+", served))
    labels = set(re.findall(r"\$labels\.(\w+)", RULES)) - {"instance"}  # That one is Prometheus's.
    assert labels <= set(re.findall(r'(\w+)="', served))
    for reason in re.search(r'reason=~"(.*?)"', RULES)[1].split("|"):
        assert f'pqkx_refusals_total{{reason="{reason}"}}' in served

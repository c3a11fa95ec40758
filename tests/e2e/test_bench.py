"""pqkx bench kem, arith and papers, and pqkx report."""

import csv
import io
import json
import os
import pty
import shutil
import signal
import subprocess
from html.parser import HTMLParser

import pytest
from harness import PQKX

QUICK = ("bench", "kem", "--scheme", "ml-kem-768,rlwe-fmma-1024", "--count", "3")


def test_only_the_lab_replaces_the_allocators(host):
    def replaced(program):
        symbols = host.run("nm", "--dynamic", "--demangle", program).stdout
        return " T operator new(" in symbols, " U CRYPTO_set_mem_functions" in symbols

    assert replaced(PQKX.with_name("pqkx-lab")) == (True, True)
    assert replaced(PQKX) == (False, False)


def test_the_lab_is_found_beside_the_program_itself(host):
    link = host.folder / "link"
    link.symlink_to(PQKX)
    assert "ml-kem-768" in host.run(link, *QUICK).stdout

    alone = shutil.copy(PQKX, host.folder)
    assert f"cannot start {host.folder}/pqkx-lab" in host.run(alone, *QUICK, status=1).stderr
    assert "--scheme" in host.run(alone, "bench", "kem", "--help").stdout


def test_kem_measures_each_step_and_records_the_machine(host):
    run = host.json(*QUICK, "--label", "kitchen")
    standard, single_use = run["results"]
    assert (standard["scheme"], standard["count"], standard["failures"]) == ("ml-kem-768", 3, 0)
    assert (standard["public_key_bytes"], standard["ciphertext_bytes"]) == (1184, 1088)
    assert standard["random_bytes"] == 96
    for step in ("keygen_us", "encaps_us", "decaps_us"):
        assert 0 < standard[step] < standard["exchange_us"]
    assert standard["reused_key"]["decaps_us"] > 0
    assert single_use["reused_key"] is None
    assert (run["label"], run["interrupted"]) == ("kitchen", False)
    assert run["environment"]["host"] == os.uname().nodename
    assert run["environment"]["cores"] == len(os.sched_getaffinity(0))
    assert run["environment"]["version"] in host.pqkx("--version").stdout


def test_the_back_end_and_declared_emulation_are_recorded(host):
    portable = {**host.env, "PQKX_BACKEND": "portable"}
    run = host.json(*QUICK, "--emulated", "qemu -cpu cortex-a53", env=portable)
    assert run["environment"]["backend"] == run["results"][0]["backend"] == "portable"
    assert run["emulated"]
    assert "qemu -cpu cortex-a53" in run["environment"]["emulation"]


def test_a_tier_names_its_schemes(host):
    standard = [s["name"] for s in host.json("schemes")["schemes"] if s["tier"] == "standard"]
    run = host.json("bench", "kem", "--scheme", "Standard,x-wing", "--count", "1")
    assert [row["scheme"] for row in run["results"]] == standard


def test_csv_holds_the_figures_of_the_saved_file_and_no_formula(host):
    label = '=HYPERLINK("x"), second\nline'
    text = host.pqkx(*QUICK, "--csv", "--label", label, "-o", "run.json").stdout
    saved = json.loads((host.folder / "run.json").read_text())
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["label"] for row in rows] == ["'" + label] * 2
    assert saved["label"] == label
    for row, exact in zip(rows, saved["results"], strict=True):
        assert float(row["exchange_us"]) == pytest.approx(exact["exchange_us"], abs=0.002)


def test_there_is_no_progress_bar_without_a_terminal(host):
    done = host.pqkx(*QUICK)
    assert "ml-kem-768" in done.stdout
    assert "\r" not in done.stdout + done.stderr


def test_a_terminal_shows_progress_and_ctrl_c_keeps_the_samples(host):
    screen, terminal = pty.openpty()
    command = [PQKX, "bench", "kem", "--scheme", "ml-kem-512,x25519", "--count", "100000", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"% x25519" not in shown:
            shown += os.read(screen, 1024)
        process.send_signal(signal.SIGINT)
        run = json.load(process.stdout)
    os.close(screen)
    assert process.returncode == 1
    assert run["interrupted"]
    assert 0 < run["results"][0]["count"] < 100000


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--scheme", "ml-kem-786"], 2, "ml-kem-768"),
        (["--scheme", ""], 2, "name a scheme"),
        (["--count", "0"], 2, "--count"),
        (["--json", "--csv"], 2, "not both"),
        (["--label", "x" * 201], 2, "at most 200"),
        (["-o", "."], 2, "not an ordinary file"),
        (["-o", "absent/run.json"], 1, "cannot write absent/run.json"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_measured(host, flags, status, message):
    done = host.pqkx("bench", "kem", *flags, status=status)
    assert message in done.stderr
    assert done.stdout == ""


def test_arith_has_every_method_on_every_back_end(host):
    run = host.json("bench", "arith", "--count", "6")
    methods = {"FMMA", "Montgomery, one reduction", "Montgomery, two reductions", "Barrett"}
    methods |= {"Longa-Naehrig", "NTT", "Toom-Cook, then Karatsuba", "Karatsuba", "schoolbook"}
    backends = {"portable", run["environment"]["backend"].replace("avx512", "avx2")}
    assert {row["backend"] for row in run["results"]} == backends
    for backend in backends:
        assert {row["method"] for row in run["results"] if row["backend"] == backend} == methods
    assert sum("63215^95876795" in row["experiment"] for row in run["results"]) == 4
    for row in run["results"]:
        assert 0 < row["interval_ns"]["low"] <= row["time_ns"] <= row["interval_ns"]["high"]
        assert row["count"] == 6


def test_papers_measures_every_claim_and_says_when_one_is_false(host):
    table = host.pqkx("bench", "papers", "--count", "1", "-o", "papers.json").stdout
    findings = json.loads((host.folder / "papers.json").read_text())["results"]
    assert [row["claim"] for row in findings if row["measured"] is None] == []
    [size] = [row for row in findings if row["claim"] == "mlwr-p3 public key"]
    assert (size["published"], size["measured"], size["verdict"]) == (1040, 1696, "does not hold")
    assert "does not hold" in table

    host.pqkx("report", "papers.json")
    assert "mlwr-p3 public key" in Page(host.folder / "report.html").text


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def test_the_report_compares_devices_and_links_and_fetches_nothing(server):
    for device in ("pi", "laptop"):
        server.pqkx(*QUICK, "--label", device, "-o", f"{device}-kem.json")
        server.pqkx(
            *("bench", "handshake", server.address, "--scheme", "ml-kem-512,ml-kem-1024"),
            *("--link", "direct,lan", "--count", "2", "--label", device, "-o", f"{device}.json"),
        )
    files = ("pi.json", "pi-kem.json", "laptop.json", "laptop-kem.json")
    fastest = server.json("report", *files, "--bits", "250", "-o", "page.html")["fastest"]
    assert len(fastest) == 10
    assert {(row["connection"], row["scheme"]) for row in fastest} == {
        ("warm", "ml-kem-1024"),
        ("cold", "ml-kem-1024"),
        ("", None),
    }

    page = Page(server.folder / "page.html")
    for part in ("Devices side by side", "Links side by side", "above the floor of"):
        assert part in page.text
    for part in ("Share of each phase", "against bytes and security", "rlwe-fmma-1024 †"):
        assert part in page.text
    assert not {"script", "link", "img"} & set(page.tags)
    assert not {"src", "href"} & page.attributes


def test_every_text_in_a_result_file_stays_text_in_the_page(server):
    markup = "</title></svg><script x='\" onload='1'>&amp;"

    def marked_up(value, key=None):
        if isinstance(value, dict):
            return {name: marked_up(inner, name) for name, inner in value.items()}
        if isinstance(value, list):
            return [marked_up(item) for item in value]
        return value + markup if isinstance(value, str) and key not in ("format", "kind") else value

    handshake = ("bench", "handshake", server.address, "--scheme", "x-wing", "--count", "1")
    for name, command in (("a.json", QUICK), ("b.json", handshake)):
        (server.folder / name).write_text(json.dumps(marked_up(server.json(*command))))
    server.pqkx("report", "a.json", "b.json", "a.json", "b.json")
    page = Page(server.folder / "report.html")
    assert markup in page.text
    assert "script" not in page.tags
    assert "onload" not in page.attributes


def test_the_report_names_a_bad_file_and_destroys_nothing(host):
    host.pqkx(*QUICK, "-o", "good.json")
    good = (host.folder / "good.json").read_text()
    (host.folder / "cut.json").write_text(good[:300])
    (host.folder / "new.json").write_text(json.dumps({**json.loads(good), "format_version": 9}))
    for name, message in (("cut", "is cut short"), ("new", "version 9"), ("none", "No such file")):
        error = host.pqkx("report", "good.json", f"{name}.json", status=1).stderr
        assert f"{name}.json" in error
        assert message in error
    assert not (host.folder / "report.html").exists()

    assert "holds results" in host.pqkx("report", "good.json", "-o", "good.json", status=2).stderr
    assert (host.folder / "good.json").read_text() == good


def test_the_report_takes_the_widest_json_that_fits_its_size_limit(host):
    run = host.json(*QUICK)
    for unknown in [{f"{i:x}": 0 for i in range(300_000)}, [{}] * 1_000_000]:
        (host.folder / "wide.json").write_text(json.dumps({**run, "new": unknown}))
        assert "Wrote" in host.pqkx("report", "wide.json").stdout

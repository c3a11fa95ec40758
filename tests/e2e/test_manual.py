"""The manual as a whole: its length, its links, the messages that it quotes and its first steps."""

import os
import re
import shutil
import signal
import socket
from contextlib import suppress

import pytest
from harness import PQKX, ROOT
from pages import bash

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WORD_LIMIT = 38_000


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def links(page):
    return re.findall(r"\]\((?!https://)([^)]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def sources(*folders):
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.is_file()]
    return [file for file in files if file.suffix != ".pyc"]


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in PAGES) <= WORD_LIMIT


def test_the_index_lists_every_page():
    listed = set(links(ROOT / "docs/README.md"))
    assert {page.name for page in PAGES} - listed == {"README.md"}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md", *ROOT.glob("tests/*/README.md")]:
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_pages_and_headings_that_the_code_names_exist():
    broken = []
    for file in sources("client", "common", "core", "deploy", "proto", "server", "tests/bench"):
        text = file.read_text(errors="replace")
        for path, heading in re.findall(r'(docs/[\w-]+\.md)(?:, "([^"\n]+)")?', text):
            page = ROOT / path
            if not page.exists() or (heading and f"# {heading}\n" not in page.read_text()):
                broken.append(f"{file.name}: {path} {heading}")
    assert broken == []


def test_the_programs_still_have_each_message_that_troubleshooting_quotes():
    files = [file for file in sources("client", "common", "core", "server") if file.suffix == ".cc"]
    code = re.sub(r"(?m)^\s*//.*", "", "\n".join(file.read_text() for file in files))
    code = re.sub(r'"\s*\n\s*"', "", code)  # Joins the pieces of long literals.
    cells = re.findall(r"(?m)^\| (`.*?`) \|", (ROOT / "docs/troubleshooting.md").read_text())
    messages = re.findall("`(.*?)`", "".join(cells))
    assert len(messages) > 20
    assert [message for message in messages if message not in code] == []


def test_monitoring_names_every_metric_of_the_daemon():
    code = "".join(file.read_text() for file in sources("server"))
    table = "".join(re.findall(r"(?m)^\|.*\|(.*)\|$", (ROOT / "docs/monitoring.md").read_text()))
    named = set(re.findall(r"(?<!by )`(\w+)`", table))
    assert named == set(re.findall(r'"pqkx_(\w+)"', code))


def test_testing_lists_every_part_of_the_full_check():
    parts = re.search(r"(?ms)^parts=\((.*?)\)", (ROOT / ".ci/full").read_text())[1].split()
    cells = re.findall(r"(?m)^\| (`.*?`) \|", (ROOT / "docs/testing.md").read_text())
    assert sorted(re.findall("`(.*?)`", "".join(cells))) == sorted(parts)


def run_page(host, page):
    """Runs a page's commands in one shell, and returns what they print.

    Only the port and the folder differ. The commands that build and test are tests/deploy/bare's.
    """
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", page.read_text()))
    script = re.sub(r"(?m)^(deploy/quickstart|tests/run)\b.*", "", script)
    script = script.replace("/var/tmp", str(host.folder))
    (host.folder / "build").mkdir()
    (host.folder / "build/release").symlink_to(PQKX.parents[1])
    env = {name: value for name, value in os.environ.items() if not name.startswith("PQKX_")}
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        script = script.replace(":7449", f":{reserved.getsockname()[1]}")
        shell = host.spawn(
            *("bash", "-eu", "-o", "pipefail", "-c", script),
            env=env,
            start_new_session=True,
        )
        try:
            assert shell.wait() == 0, shell.stderr
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.popen.pid, signal.SIGKILL)
    return shell.stdout


@pytest.mark.parametrize("page", ["README.md", "docs/first-message.md"])
def test_a_reader_gets_a_first_message(host, page):
    printed = run_page(host, ROOT / page)
    assert "hello" in printed.splitlines()
    if page != "README.md":
        made, claimed = re.findall(r"(?m)^secret +(\w{64})$", printed)
        assert made == claimed


def test_the_raspberry_pi_page_pairs_two_hosts(new_host):
    """The commands that install the package are tests/deploy's."""
    hosts = {"pi": new_host("pi").start(), "laptop": new_host("laptop").start(listen="off")}
    pi = hosts["pi"]
    shutil.copy(ROOT / "deploy/debian/pqkxd.toml", pi.dir)
    words = {f"{name.upper()}_FINGERPRINT": host.fingerprint for name, host in hosts.items()}
    words |= {"sudo ": "", "pi.local": pi.address, "/etc/pqkx/": f"{pi.dir}/"}
    words |= {" && systemctl restart pqkxd": ""}
    printed = []
    page = (ROOT / "docs/raspberry-pi.md").read_text()
    for name, line in re.findall(r"(?m)^(pi|laptop)\$ +(?! |sudo apt)(.*)", page):
        script = line
        for word, replacement in words.items():
            script = script.replace(word, replacement)
        printed.append(bash(hosts[name], script).stdout)
        if "key new" in line:
            words["--id ID"] = f"--id {printed[-1].split()[1]}"
    assert '\nlisten = "[::]:7448"' in (pi.dir / "pqkxd.toml").read_text()
    assert "secret" in printed[-1]
    assert printed[-1] == printed[-2]

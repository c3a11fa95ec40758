"""Lists, addresses and paths as people really write them, and what reaches the terminal."""

import json
import os
import signal
import sys

import pytest
from harness import wait_until

A, B, C = "a" * 64, "b" * 64, "c" * 64
PADDED = "127.000.000.010"


def load(host, text, **options):
    (host.folder / "list").write_bytes(text if isinstance(text, bytes) else text.encode())
    return host.pqkx("peer", "import", "list", **options)


def peers(host):
    return {peer["name"]: peer["fingerprint"] for peer in host.json("peer", "list")["peers"]}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    "text",
    [
        f"name,fingerprint\ns01,{A}\u00a0\n",
        f"name,fingerprint\n\u00a0s01,{A}\u00a0\n".encode("cp1252"),
        f"name\u00a0,fingerprint\ns01\u200b,{A}\n",
        f"\ufeffname,fingerprint\n\ufeffname,fingerprint\ns01,{A}\n",
        f"[Greenhouse] sensors\nname,fingerprint\ns01,{A}\n",
        f'{{Draft}}\n"North" sensors\nname,fingerprint,note\ns01,{A},4" pipe\n# The end\n',
        f'[\n  // The barn\n  {{"name": "s01", /* new */ "fingerprint": "{A}"}}\n]\n',
        f'// Sensors\n{{"peers": [{{"name": "s01", "fingerprint": "{A}"}}]}}',
    ],
    ids=range(8),
)
def test_a_list_gives_its_peer_whatever_surrounds_it(host, text):
    load(host, text)
    assert peers(host) == {"s01": A}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"place,name,fingerprint\nbarn,s01,{A}\n# 2 shed,s02,{B}\n", "line 3: it may be a peer"),
        (f'name,note,fingerprint\ns01,"4 in,{A}\ns02,5",{B}\n', "line 2: a quote runs on"),
        (f'[{{"name": 1.10, "fingerprint": "{A}"}}]', "peer 1: 'name': put it in quotes"),
        (f'[{{"name": "a", "fingerprint": "{A}", "name": "b", "fingerprint": "{B}"}}]', "twice"),
        (f"name,fingerprint,endpoint,rotate_seconds\ns01,{A},pi,18.000\n", "may mark thousands"),
        (f"```csv\nname,fingerprint\ns01,{A}\n```\n", "backticks"),
    ],
    ids=range(6),
)
def test_a_list_that_can_be_read_in_two_ways_is_refused(host, text, message):
    assert message in load(host, text, status=1).stderr
    assert peers(host) == {}


def test_a_peer_that_is_left_out_is_named_by_its_line(host):
    notes = load(host, f"a,{A}\r\nname,fingerprint\r\n# b,{B}\r\nc,{C}\r\n").stderr
    assert "line 1, which is above the header" in notes
    assert "line 3, which is a comment" in notes
    assert peers(host) == {"c": C}


def test_a_long_whole_number_keeps_its_digits_as_a_name(host):
    load(host, f'[{{"name": 8944500102198304826, "fingerprint": "{A}"}}]')
    assert peers(host) == {"8944500102198304826": A}


def filled(start, piece, end):
    return start + piece * (((16 << 20) - len(start + end)) // len(piece)) + end


PEER = f'{{"name":"s01","fingerprint":"{A}"'
WIDE_PEER = PEER + "".join(f',"c{n:020}":{{}}' for n in range(100)) + "}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (("[", "{},", "{}]"), "peer 1: the name is missing"),
        (("[" + PEER + ',"tags":[', "{},", "{}]}]"), "limit of 100000 values"),
        (("[" + PEER + ',"endpoint":"', "a,", '"}]'), "limit of"),
        (("[" + PEER + ',"note":"', "x", ""), "limit of 1 MiB"),
        (("[", "\n", "x"), "limit of 1 MiB"),
        (("[", WIDE_PEER + ",", WIDE_PEER + "]"), "peers saved"),
    ],
    ids=range(6),
)
def test_the_largest_list_takes_at_most_128_mib(host, parts, message):
    if b"__asan_init" in (host.bin / "pqkx").read_bytes():
        pytest.skip("a sanitizer's memory is no measure")
    (host.folder / "list").write_text(filled(*parts))
    # A child starts with its parent's peak, so a small parent stands between.
    measure = """import resource, subprocess, sys
subprocess.run(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
    done = host.run(sys.executable, "-c", measure, host.bin / "pqkx", "peer", "import", "list")
    print("peak KiB", done.stdout)
    assert message in done.stderr
    assert int(done.stdout) <= 128 << 10


def interrupt_an_import(host, signal_number):
    """Sends the signal while there are drafts, and returns what is then in the folder."""
    folder = host.dir / "peers"
    folder.mkdir(parents=True)
    rows = "".join(f"s{n},{n:064x}\n" for n in range(3000))
    (host.folder / "list").write_text("name,fingerprint\n" + rows)
    importer = host.spawn(host.bin / "pqkx", "peer", "import", "list")
    wait_until(lambda: os.listdir(folder), "a draft", pause=0.001)
    importer.stop(signal_number)
    return os.listdir(folder)


def test_an_import_that_is_told_to_stop_saves_the_whole_list(host):
    left = interrupt_an_import(host, signal.SIGTERM)
    assert sorted(left) == sorted(f"s{n}.toml" for n in range(3000))


def test_the_next_change_clears_the_drafts_of_a_killed_import(host):
    interrupt_an_import(host, signal.SIGKILL)
    write(host.dir / "peers/.pqkx-Ab12Cd", "")  # In case the import was too quick to be caught.
    host.pqkx("peer", "add", "pi", "--fingerprint", A)
    assert list(host.dir.glob("peers/.*")) == []


@pytest.mark.parametrize(
    "line",
    [
        f"pqkx peer add pi --fingerprint {A} --endpoint {PADDED}:24010",
        f"pqkx handshake {PADDED}:24010",
        f"pqkxd --listen {PADDED}:0",
        f"pqkxd --listen off --metrics {PADDED}:0",
        f"pqkxd --listen off --trusted-proxies {PADDED}/32",
        f"pqkxd --listen off --etcd http://{PADDED}:24010",
    ],
    ids=range(6),
)
def test_an_address_that_could_be_octal_is_refused_with_its_plain_form(host, line):
    program, *words = line.split()
    assert "write 127.0.0.10\n" in host.run(host.bin / program, *words, status=2, timeout=20).stderr


@pytest.mark.parametrize(
    ("endpoint", "message"),
    [(PADDED, "write 127.0.0.10"), ("127.0.1", "all four"), ("0x7f.0.0.1", "all four")],
)
def test_a_stored_address_that_is_ambiguous_says_how_to_mend_it(host, endpoint, message):
    write(host.dir / "peers/pi.toml", f'fingerprint = "{A}"\nendpoint = "{endpoint}:24010"\n')
    (problem,) = host.json("peer", "list", status=1)["problems"]
    assert "pi.toml line 2" in problem
    assert message in problem


@pytest.mark.parametrize(
    ("text", "message"), [("{}\r{}\r", "end each line with LF"), ("```\n{}\n```", "backticks")]
)
def test_a_pasted_or_oddly_saved_file_says_how_to_mend_it(host, text, message):
    write(host.dir / "peers/pi.toml", text.format(f'fingerprint = "{A}"', "instant = true"))
    assert message in host.pqkx("peer", "list", status=1).stderr


def test_zeros_that_cannot_change_an_address_are_dropped(host):
    write(host.dir / "peers/pi.toml", f'fingerprint = "{A}"\nendpoint = "127.000.000.007"\n')
    host.start("--trusted-proxies", "127.000.001.000/24")
    assert host.json("peer", "list")["peers"][0]["endpoint"] == "127.0.0.7:7448"
    assert host.json("status")["trusted_proxies"] == ["127.0.1.0/24"]


def test_an_empty_list_of_schemes_is_refused(host):
    assert (
        "allows no scheme"
        in host.run(host.bin / "pqkxd", "--listen=off", "--allow", "", status=2, timeout=20).stderr
    )
    write(host.dir / "pqkxd.toml", 'allow = ""\n')
    assert "pqkxd.toml line 1: allow: " in host.pqkx("check", status=1).stdout


@pytest.mark.parametrize(
    "line",
    [
        "pqkx init --dir=~/pq",
        "pqkxd --listen=off --dir=~/pq",
        "pqkxd --listen=off --socket=~/api.sock",
        "pqkx kem keygen --public-key=~/a --secret-key=~root/b",
        "pqkx peer import ~/list.csv",
    ],
)
def test_a_tilde_that_no_shell_expanded_is_refused(host, line):
    program, *words = line.split()
    assert "expanded the ~" in host.run(host.bin / program, *words, status=None, timeout=20).stderr
    assert os.listdir(host.folder) == []


def test_a_tilde_in_the_environment_is_refused_and_a_folder_of_that_name_still_opens(host):
    made = host.pqkx("init", "--dir=./~/pq").stdout
    assert "./" in host.pqkx("id", env={**host.env, "PQKX_DIR": "~/pq"}, status=1).stderr
    assert host.pqkx("id", "--dir=./~/pq").stdout == made


def test_a_mistyped_folder_is_refused_and_is_not_made(server):
    (server.folder / "other").mkdir()
    lines = [
        f"invite --endpoint {server.address} --dir other",
        f"invite --endpoint {server.address} --dir typo",
        f"peer add pi --fingerprint {A} --dir typo",
        "app remove billing --if-exists --dir typo",
    ]
    commands = [server.spawn(server.bin / "pqkx", *line.split()) for line in lines]
    for command in commands:
        assert command.wait() == 1
        assert "does not exist; check --dir" in command.stderr
    assert not (server.folder / "typo").exists()
    assert os.listdir(server.folder / "other") == []


def test_invite_waits_for_a_daemon_that_is_starting(host):
    invite = host.spawn(host.bin / "pqkx", "invite", "--endpoint", "hub", "--dir", host.dir)
    assert "fingerprint" in host.start().daemon.stdout
    assert invite.wait() == 0


STEERING = "\x1b\x07\x9b\u202e"


def test_no_control_character_of_a_file_reaches_a_terminal_or_a_log(host):
    write(host.dir / f"peers/{STEERING}.toml/x", "")
    write(host.dir / "peers/pi.toml", "\x9b2J")
    write(host.dir / f"apps/{STEERING}.toml", "")
    host.start()
    outputs = [host.daemon.stderr]
    for line in ["peer list", "peer list --json", "app list", "check", "check --json", "status"]:
        done = host.pqkx(*line.split(), status=None)
        outputs.append(done.stdout + done.stderr)
    host.daemon.stop()
    key = json.dumps("a" + STEERING)
    write(host.dir / "pqkxd.toml", f'"limits.{key[1:]} = 1\nlimits.{key} = 2\n\x9b')
    outputs.append(host.run(host.bin / "pqkxd", status=1).stderr)
    for output in outputs:
        assert ".toml" in output
        assert not set(output) & set(STEERING)

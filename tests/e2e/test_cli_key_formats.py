"""`pqkx key watch` for programs that know nothing of pqkx: formats, owners and --exec."""

import base64
import os
import shlex
import signal
import stat
from pathlib import Path

import pytest
from harness import PQKX, wait_until

WATCH = ["key", "watch", "--peer", "hub", "--label", "test"]


def watch(host, *flags):
    return host.spawn(PQKX, *WATCH, *flags)


def contents(file):
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return None


def psk_lines(*keys):
    return "".join(f"{key.id}:{key.secret.hex()}\n" for key in keys).encode()


FORMATS = {
    "--format raw": (lambda key: key.secret, None),
    "--format HEX": (lambda key: key.secret.hex().encode() + b"\n", None),
    "--format base64": (lambda key: base64.b64encode(key.secret) + b"\n", None),
    "--format psk": (psk_lines, b""),
    "--template '{peer} { [*]' --template '{id} {base64} }'": (
        lambda key: f"hub {{ [*]\n{key.id} {base64.b64encode(key.secret).decode()} }}\n".encode(),
        b"",
    ),
}


@pytest.mark.parametrize("flags", FORMATS)
def test_a_format_replaces_what_a_killed_run_left_but_no_other_file(host, fake_daemon, flags):
    text, without_a_key = FORMATS[flags]
    file, key = host.folder / "key", fake_daemon.rotate(bytes(range(32)))
    flags = [*shlex.split(flags), "--out", file]
    killed = watch(host, *flags)
    wait_until(lambda: contents(file) == text(key))
    killed.stop(signal.SIGKILL)

    key = fake_daemon.rotate()
    watcher = watch(host, *flags)
    wait_until(lambda: contents(file) == text(key))
    assert watcher.stop() == 0
    assert contents(file) == without_a_key

    file.write_text("door:00112233\n")
    assert "is not a key file" in host.pqkx(*WATCH, *flags, status=1).stderr
    assert file.read_text() == "door:00112233\n"


@pytest.mark.parametrize(
    "text",
    [
        f"# Notes\n\nSee {'a' * 64}\n",
        f"pi {'a b ' * 16}\n",
        f"pi {'a' * 64}\nand a line of the user's\n",
        f" {'a' * 64}\n",
    ],
    ids=["a key further down", "as wide as a key", "a key and more", "no name"],
)
def test_a_peers_name_in_the_template_does_not_make_any_file_a_key_file(host, text):
    file = host.folder / "notes"
    file.write_text(text)
    said = host.pqkx(*WATCH, "--template", "{peer} {hex}", "--out", file, status=1).stderr
    assert "is not a key file" in said
    assert file.read_text() == text


def test_a_list_that_was_left_behind_is_replaced_whatever_its_names(host, fake_daemon):
    file, key = host.folder / "keys", fake_daemon.rotate()
    file.write_text("".join(f"[{name}]\n{name}-{'a' * 64}\n" for name in ["a", "pi-1", "x" * 64]))
    watch(host, "--template", "[{peer}]", "--template", "{peer}-{hex}", "--out", file)
    wait_until(lambda: key.secret.hex() in file.read_text())


def test_on_standard_output_an_empty_line_means_no_key(host, fake_daemon):
    key = fake_daemon.rotate()
    watcher = watch(host, "--format", "hex")
    watcher.wait_for("\n")
    fake_daemon.withdraw()
    wait_until(lambda: watcher.stdout == f"{key.secret.hex()}\n\n")


@pytest.mark.parametrize("ending", ["overlap", "expiry", "withdrawal"])
def test_the_previous_key_stays_only_for_a_while(host, fake_daemon, ending):
    log = host.folder / "log"
    flags = ["--overlap", "0.5s" if ending == "overlap" else "1h"]
    watch(host, "--format", "psk", *flags, "--exec", "cat >>log; echo - >>log")
    wait_until(lambda: contents(log) == b"-\n")
    old = fake_daemon.rotate(seconds=3 if ending == "expiry" else 3600)
    wait_until(lambda: psk_lines(old) in contents(log))
    new = fake_daemon.rotate()
    both = psk_lines(new, old) + b"-\n"
    wait_until(lambda: both in contents(log))
    if ending == "withdrawal":
        fake_daemon.withdraw()
    left = b"" if ending == "withdrawal" else psk_lines(new)
    wait_until(lambda: contents(log).endswith(both + left + b"-\n"))


def test_a_withdrawal_ends_the_overlap_however_soon_the_next_key_comes(pair, new_host):
    alice, _ = pair
    carol = new_host("carol").start()
    carol.add_peer(alice)
    alice.pqkx("peer", "set", "bob", "--rotate", "1h")
    file = alice.folder / "keys"
    flags = "--label", "test", "--format", "psk", "--overlap", "1h", "--out", file
    alice.spawn(PQKX, "key", "watch", "--peer", "*", *flags)
    old = wait_until(lambda: contents(file))
    replacement = "--fingerprint", carol.fingerprint, "--endpoint", carol.address
    alice.pqkx("peer", "set", "bob", *replacement)
    assert old not in wait_until(lambda: contents(file) != old and contents(file))


def test_a_delay_holds_back_a_new_key_but_not_past_the_old_ones_end(host, fake_daemon):
    file = host.folder / "key"
    watch(host, "--format", "raw", "--out", file, "--delay", "1h")
    wait_until(lambda: fake_daemon.requests)
    old = fake_daemon.rotate(seconds=3)
    wait_until(lambda: contents(file) == old.secret)
    new = fake_daemon.rotate()
    wait_until(lambda: contents(file) == new.secret)
    assert float(Path("/proc/uptime").read_text().split()[0]) > old.expires_at_boottime.seconds - 1
    fake_daemon.withdraw()
    wait_until(lambda: not file.exists())


@pytest.mark.skipif(os.geteuid() != 0, reason="gives a file away")
@pytest.mark.parametrize(
    ("owner", "ids"), [("nobody", (65534, 0)), ("61001:61002", (61001, 61002)), (":7", (0, 7))]
)
def test_the_file_has_the_owner_and_mode_that_were_asked_for(host, fake_daemon, owner, ids):
    file = host.folder / "key"
    fake_daemon.rotate()
    watch(host, "--out", file, "--owner", owner, "--mode", "640")
    wait_until(file.exists)
    status = file.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (*ids, 0o640)


def test_a_command_gets_the_key_on_standard_input_alone_once_the_file_has_it(host, fake_daemon):
    key, seen = fake_daemon.rotate(), host.folder / "seen"
    hook = "cat /proc/$$/cmdline /proc/$$/environ >>around; cat - key >>seen 2>&-; echo . >>seen"
    watcher = watch(host, "--format", "hex", "--out", "key", "--exec", hook)
    first = f"{key.secret.hex()}\n{key.secret.hex()}\n.\n".encode()
    wait_until(lambda: contents(seen) == first)
    assert watcher.stop() == 0
    assert contents(seen) == first + b".\n"
    assert key.secret.hex().encode() not in contents(host.folder / "around")
    assert watcher.stdout + watcher.stderr == ""


@pytest.mark.parametrize(
    ("fault", "report"),
    [
        ("echo no such unit >&2; exit 3", "failed: no such unit; trying again"),
        ("cut -c 40-70 >&2; exit 3", "withheld"),
        ("sleep 1d", "did not finish within 2s; trying again"),
    ],
)
def test_a_command_that_fails_or_hangs_is_reported_and_retried(host, fake_daemon, fault, report):
    key = fake_daemon.rotate()
    hook = f"if mkdir tried 2>&-; then {fault}; fi; cat >seen"
    watcher = watch(host, "--format", "psk", "--exec", hook, "--timeout", "2s")
    watcher.wait_for("works again")
    assert report in watcher.stderr
    assert contents(host.folder / "seen") == psk_lines(key)
    assert key.secret.hex()[10:26] not in watcher.stdout + watcher.stderr


def test_a_command_that_hangs_does_not_keep_a_key_in_the_file(host, fake_daemon):
    fake_daemon.rotate()
    hook = "touch started; while [ -e started ]; do sleep 0.05; done"
    watch(host, "--out", "key", "--exec", hook, "--timeout", "1h")
    wait_until((host.folder / "started").exists)
    fake_daemon.withdraw()
    wait_until(lambda: not (host.folder / "key").exists())


def test_a_command_may_leave_a_program_running(host, fake_daemon):
    fake_daemon.rotate()
    hook = "touch started; (while [ -e started ]; do sleep 0.05; done) &"
    watcher = watch(host, "--exec", hook)
    wait_until((host.folder / "started").exists)
    assert (watcher.stop(), watcher.stderr) == (0, "")


@pytest.mark.parametrize("stream", [1, 2])
def test_a_service_that_a_command_starts_can_write_for_ever(host, fake_daemon, stream):
    """Each round writes more than a pipe holds. The second comes after `key watch` has ended."""
    fake_daemon.rotate()
    service = (
        "for round in 1 2; do until [ -e go$round ]; do [ -e started ] || exit; sleep 0.05; done; "
        f"head -c 200000 /dev/zero >&{stream}; echo $? >>statuses; done"
    )
    hook = f"if mkdir started 2>&-; then ({service}) & fi; echo >>runs"
    watcher = watch(host, "--exec", hook)
    wait_until(lambda: contents(host.folder / "runs"))
    fake_daemon.rotate()
    wait_until(lambda: contents(host.folder / "runs") == b"\n\n")
    (host.folder / "go1").touch()
    assert wait_until(lambda: contents(host.folder / "statuses")) == b"0\n"
    assert (watcher.stop(), watcher.stderr) == (0, "")
    (host.folder / "go2").touch()
    wait_until(lambda: contents(host.folder / "statuses").count(b"\n") == 2)
    assert contents(host.folder / "statuses") == b"0\n0\n"


def test_a_command_may_write_any_amount(host, fake_daemon):
    fake_daemon.rotate()
    flood = "head -c 20000000 /dev/zero"
    watcher = watch(host, "--exec", f"{flood} && {flood} >&2; echo $? >>status")
    assert wait_until(lambda: contents(host.folder / "status")) == b"0\n"
    assert watcher.stop() == 0


@pytest.mark.parametrize("target_exists", [True, False])
def test_a_link_is_kept_and_its_target_is_named(host, target_exists):
    link, target = host.folder / "link", host.folder / "key"
    link.symlink_to("key")
    if target_exists:
        target.touch()
    said = host.pqkx(*WATCH, "--out", link, status=1).stderr
    assert f"is a symbolic link; keep it, and name its target, {target}" in said
    assert (link.is_symlink(), target.exists()) == (True, target_exists)


@pytest.mark.parametrize(("make", "message"), [(os.mkdir, "a folder"), (os.mkfifo, "a pipe")])
def test_nobody_is_told_to_remove_what_is_not_a_file(host, make, message):
    make(host.folder / "key")
    assert f"key is {message}" in host.pqkx(*WATCH, "--out", "key", status=1).stderr


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="mounts a file")
def test_a_file_that_is_mounted_by_itself_is_refused(host, fake_daemon):
    fake_daemon.rotate()
    mount = 'touch outside key && mount --bind outside key && exec "$@"'
    host.prefix = ["unshare", "--mount", "sh", "-c", mount, "sh"]
    said = host.pqkx(*WATCH, "--out", "key", status=1).stderr
    assert "key is mounted by itself, so it cannot be replaced; mount its folder" in said


def test_a_key_that_could_not_be_withdrawn_is_a_failure(host, fake_daemon):
    fake_daemon.rotate()
    watcher = watch(host, "--format", "hex", "--exec", "read key && touch loaded")
    wait_until((host.folder / "loaded").exists)
    assert watcher.stop() == 1
    assert "may still hold a key" in watcher.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--format pem", "json, raw, hex, base64 or psk"),
        ("--format raw", "needs --out or --exec"),
        ("--format hex --json", "--json"),
        ("--format hex --overlap 5s", "hold one key"),
        ("--format hex --template {hex}", "either"),
        ("--template {key} --out k", "not '{key}'"),
        ("--template {id} --out k", "where the key goes"),
        ("--owner root", "need --out"),
        ("--out k --owner no-such-user", "no user named"),
        ("--out k --owner root:", "no group named"),
        ("--out k --mode 644", "gives others nothing"),
        ("--exec ''", "empty"),
    ],
)
def test_wrong_usage_says_why(host, flags, message):
    assert message in host.pqkx(*WATCH, *shlex.split(flags), status=2).stderr

"""`pqkx check` warns when keys could reach the disk. It is shown made-up system files."""

import json
import os

import pytest
from harness import PQKX
from mock_wireguard import MockWireGuard
from test_wireguard import add_tunnel

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs a mount namespace")


def warnings(host, subject, files):
    """Runs `pqkx check` in a mount namespace, with `files` in place of the system's."""
    script = []
    for number, (path, text) in enumerate(files.items()):
        source = host.folder / f"file-{number}"
        source.write_text(text)
        if path.startswith("/proc"):
            script.append(f"mount --bind {source} {path}")
        else:
            script.append(f"install -D {source} {path}")
    # All of /etc, since a system without WireGuard has no /etc/wireguard to mount on.
    empty = [f"mount -t tmpfs tmpfs {top}" for top in ("/etc", "/sys/fs/cgroup", "/sys/block")]
    script = " && ".join([*empty, *script, f"exec {PQKX} check --json"])
    output = host.run("unshare", "--mount", "sh", "-c", script).stdout
    checks = [one for one in json.loads(output)["checks"] if one["subject"] == subject]
    assert all(one["result"] == "warning" for one in checks)
    return " ".join(one["detail"] for one in checks)


@pytest.mark.parametrize(
    ("text", "warned"),
    [
        ("[Interface]\nSaveConfig = true\n", True),
        ("[interface]\r\n\tsaveconfig=TRUE # for now\r\n", True),
        ("[Interface]\nPrivateKey = secret\nSaveConfig = true", True),
        ("[Interface]\n# SaveConfig = true\n", False),
        ("[Interface]\nSaveConfig = false # not true\n", False),
        ("[Interface]\nSaveConfig = true\nSaveConfig = false\n", False),
    ],
)
def test_save_config(host, text, warned):
    host.pqkx("init")
    host.start()
    add_tunnel(host)
    files = {"/etc/wireguard/wg0.conf": text, "/etc/wireguard/wg1.conf": "SaveConfig = true"}
    detail = warnings(host, "wireguard", files)
    assert ("/etc/wireguard/wg0.conf has SaveConfig = true" in detail) == warned
    assert "wg1" not in detail


def test_swap(server):
    add_tunnel(server)
    MockWireGuard(server)
    keeper = server.spawn(PQKX, "wireguard")
    keeper.wait_for("a random key")
    pids = [server.daemon.popen.pid, keeper.popen.pid]

    def exposed(device, more=None, locked="0 kB", limit=8 << 20):
        files = {"/proc/swaps": "Filename Type Size\n" + (device and f"{device} file 1024\n")}
        for pid, unit in zip(pids, ["daemon", "keeper"], strict=True):
            files[f"/proc/{pid}/cgroup"] = f"1:cpu:/other\n0::/slice/{unit}\n"
            files[f"/proc/{pid}/status"] = f"VmSize:\t  900000 kB\nVmLck:\t  {locked}\n"
            files[f"/proc/{pid}/limits"] = f"Max locked memory   {limit}   {limit}   bytes\n"
        detail = warnings(server, "swap", {**files, **(more or {})})
        return [f"(process {pid})" in detail for pid in pids]

    limit = "/sys/fs/cgroup/slice{}/memory.swap.max".format
    assert exposed("") == [False, False]
    assert exposed("/var/swap") == [True, True]
    assert exposed("/var/swap", {limit("/daemon"): "0\n", limit("/keeper"): "max\n"}) == [
        False,
        True,
    ]
    for locked, most in ("900 kB", 8 << 20), ("900000 kB", "unlimited"), ("900000 kB", 8 << 20):
        assert exposed("/var/swap", locked=locked, limit=most) == [False, False]
    for locked, most in ("8000 kB", 8 << 20), ("60 kB", 64 << 10), ("0 kB", "unlimited"):
        assert exposed("/var/swap", locked=locked, limit=most) == [True, True]
    assert exposed("/var/swap", {limit(""): "0\n"}) == [False, False]
    backing = "/sys/block/zram0/backing_dev"
    assert exposed("/dev/zram0", {backing: "none\n"}) == [False, False]
    assert exposed("/dev/zram0", {backing: "/dev/loop0\n"}) == [True, True]

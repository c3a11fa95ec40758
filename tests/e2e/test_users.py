"""The programs as users other than root run them."""

import os
import shutil
import struct
import sys

import pytest
from harness import PQKX, PQKXD, ROOT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.geteuid() != 0, reason="switches users")]

OWNER, MEMBER, STRANGER = 61001, 61002, 61003
PYTHON_STATUS = """import pqkx
try: pqkx.Client().create_key("nobody", "test")
except pqkx.Error as error: print(type(error).__name__)"""


def user(number, groups=()):
    return {"user": number, "group": number, "extra_groups": groups}


@pytest.fixture
def home(host):
    """The host's folder as OWNER's home, with copies of the programs that anyone can reach."""
    host.folder.parent.chmod(0o755)
    host.folder.chmod(0o755)
    os.chown(host.folder, OWNER, OWNER)
    for program in PQKX, PQKXD:
        shutil.copy(program, host.folder)
    shutil.copytree(ROOT / "client/python/src/pqkx", host.folder / "python/pqkx")
    host.env["PYTHONPATH"] = str(host.folder / "python")
    return host.folder


def start_as_owner(host):
    daemon = host.spawn("./pqkxd", "--listen", "127.0.0.1:0", **user(OWNER))
    daemon.wait_for("(?m)^listening on")


@pytest.mark.parametrize(
    ("variables", "identity", "socket"),
    [
        ({}, ".config/pqkx/identity.pem", ".config/pqkx/api.sock"),
        (
            {"XDG_CONFIG_HOME": "c", "XDG_RUNTIME_DIR": "r"},
            "c/pqkx/identity.pem",
            "r/pqkx/api.sock",
        ),
    ],
)
def test_a_users_programs_find_each_other_with_no_flags(host, home, variables, identity, socket):
    host.env = {"HOME": str(home), "PYTHONPATH": host.env["PYTHONPATH"]}
    host.env.update({name: str(home / folder) for name, folder in variables.items()})
    start_as_owner(host)
    assert (home / identity).is_file()
    assert (home / socket).is_socket()
    assert (
        host.run("./pqkx", "id", **user(OWNER)).stdout
        in host.run("./pqkx", "status", **user(OWNER)).stdout
    )
    assert host.run(sys.executable, "-c", PYTHON_STATUS, **user(OWNER)).stdout == "NotFoundError\n"


def test_the_group_reaches_the_daemon_and_the_peers_but_not_the_identity(host, home):
    start_as_owner(host)
    host.pqkx("peer", "add", "pi", "--fingerprint", "a" * 64)

    member = user(MEMBER, groups=[OWNER])
    assert "pi" in host.run("./pqkx", "status", **member).stdout.split()
    assert "pi" in host.run("./pqkx", "peer", "list", **member).stdout.split()
    assert "sudo" in host.run("./pqkx", "id", status=1, **member).stderr
    assert "sudo" in host.run("./pqkx", "peer", "remove", "pi", status=1, **member).stderr

    assert "group" in host.run("./pqkx", "status", status=1, **user(STRANGER)).stderr
    refusal = host.run(sys.executable, "-c", PYTHON_STATUS, **user(STRANGER)).stdout
    assert refusal == "PermissionDeniedError\n"


def test_a_next_identity_that_root_copied_becomes_the_daemons_at_the_switch(host, home, new_host):
    start_as_owner(host)
    other = new_host("other")
    fingerprint = other.fingerprint
    shutil.copy(other.dir / "identity.pem", host.dir / "identity.next.pem")
    host.pqkx("init", "--switch")
    assert host.json("status")["fingerprint"] == fingerprint
    assert fingerprint in host.run("./pqkx", "id", **user(OWNER)).stdout


def access_list(*readers):
    """As systemd sets it on a credential: the owner and the named users can read, nobody else."""
    entries = [(0x01, 4, 0), *[(0x02, 4, uid) for uid in readers], (0x04, 0, 0), (0x10, 4, 0)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *e) for e in [*entries, (32, 0, 0)])


@pytest.fixture
def secret(host, home):
    """The identity as root's file, which the group OWNER can read."""
    host.dir.mkdir()
    os.chown(host.dir, OWNER, OWNER)
    host.pqkx("init")
    identity = host.dir / "identity.pem"
    os.chown(identity, 0, OWNER)
    identity.chmod(0o440)
    return identity


def test_an_identity_mounted_as_a_secret_serves_the_daemon_and_passes_roots_check(host, secret):
    start_as_owner(host)
    assert host.json("check")["passed"]


def test_the_next_identity_gets_the_secrets_owner_and_mode(host, secret):
    os.chown(host.dir, 0, OWNER)
    fingerprint = host.json("init", "--next")["fingerprint"]
    host.pqkx("init", "--switch")
    assert fingerprint in host.run("./pqkx", "id", **user(OWNER)).stdout


def test_a_credential_is_private_while_its_access_list_names_one_user(host, secret):
    os.chown(secret, 0, 0)
    os.setxattr(secret, "system.posix_acl_access", access_list(OWNER))
    assert host.run("./pqkx", "id", **user(OWNER)).stdout == host.pqkx("id").stdout
    assert "open to other users" in host.run(PQKXD, "--listen", "off", status=1).stderr  # As root.
    os.setxattr(secret, "system.posix_acl_access", access_list(OWNER, STRANGER))
    assert "open to other users" in host.pqkx("id", status=1).stderr


def test_a_secret_that_others_can_read_is_refused_with_advice_that_can_be_followed(host, secret):
    def pqkx_id(mounts, status):
        return host.run("unshare", "-m", "sh", "-ec", f"{mounts}; ./pqkx id", status=status).stderr

    (host.folder / "group").write_text(f"pqkx:x:{OWNER}:daemon\n")
    pqkx_id("mount --bind group /etc/group", status=0)
    (host.folder / "group").write_text(f"pqkx:x:{OWNER}:daemon,nobody\n")
    assert "no other member" in pqkx_id("mount --bind group /etc/group", status=1)

    os.chown(secret, 0, 0)
    secret.chmod(0o444)
    assert "chmod" not in pqkx_id("mount --bind -o ro etc etc", status=1)

import re

import pytest
from engine import ARCHITECTURES, NATIVE, ROOT, VERSION, docker, wait_until

BASE = f"pqkx-base:trixie-{NATIVE}"
APT = "apt-get -qq --no-install-recommends"
NEXT_RELEASE = """dpkg-deb --raw-extract /pqkx.deb /next
sed -i 's/^Version: .*/&+1/' /next/DEBIAN/control
echo '# A new setting.' >>"$(find /next -name pqkxd.toml)"
dpkg-deb -Znone --build /next /next.deb"""

# systemd, in a cgroup tree that holds nothing but its own container.
BOOT = f"""{APT} update && {APT} install systemd
umount -R /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup
exec /usr/lib/systemd/systemd --unit=basic.target"""
FOR_SYSTEMD = (
    *("--cap-add=SYS_ADMIN", "--cap-add=NET_ADMIN", "--security-opt=apparmor=unconfined"),
    *("--cgroupns=private", "--tmpfs=/run", "--env=container=docker"),
)


SET_UP_GATEWAY = """cd /etc/pqkx-gateway
echo 'local.router.psk_file = "psk"' >gateway.toml; echo 'remote.far.peer = "bob"' >>gateway.toml
openssl rand -hex 32 | install -m 600 -o pqkx-gateway /dev/stdin psk
pqkx app add gateway --user pqkx-gateway --label 'etsi-*'
systemctl enable --now pqkx-gateway"""
FETCH_BY_SKIP = r"""printf 'GET /key?remoteSystemID=bob HTTP/1.0\r\n\r\n' | openssl s_client \
  -quiet -tls1_2 -connect 127.0.0.1:8443 -psk_identity router \
  -psk "$(</etc/pqkx-gateway/psk)" || :"""


def shell_in(container, arch):
    """Copies the package in, and returns a function that runs a script there."""
    docker("cp", ROOT / f"build/deb/pqkx_{VERSION}+deb13_{arch}.deb", f"{container}:/pqkx.deb")
    quiet = "--env=DEBIAN_FRONTEND=noninteractive"
    return lambda script, **how: docker("exec", quiet, container, "bash", "-ec", script, **how)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_package_installs_runs_upgrades_and_purges(start, arch):
    sh = shell_in(start(BASE, "sleep", "3600"), arch)
    sh(f"dpkg --add-architecture {arch} && {APT} update && {APT} install /pqkx.deb")

    assert sh("stat -c '%a %U:%G' /etc/pqkx") == "750 pqkx:pqkx"
    assert sh("stat -c '%a %U:%G' /var/spool/pqkx") == "700 pqkx:pqkx"
    assert sh("dpkg-query -W -f '${Version}' pqkx") == f"{VERSION}+deb13"
    assert VERSION in sh("pqkx --version").split()
    sh("test ! -e /etc/pqkx/identity.pem")  # Or every copy of a disk image would share it.
    listed = sh("dpkg -L pqkx")
    assert "man1/pqkx.1.gz" in listed
    assert "bash-completion/completions/pqkx" in listed
    assert "/usr/share/doc/pqkx/alerts.yml" in listed.split()
    manual = sh("zcat /usr/share/man/man8/pqkxd.8.gz").replace("\\-", "-")
    assert {
        flag for flag in re.findall(r"--[a-z-]+", sh("pqkxd --help")) if flag not in manual
    } == set()

    # With every commented setting switched on, which shows that each is valid.
    sh(r"sed -i 's/^#\([a-z[]\)/\1/' /etc/pqkx/pqkxd.toml")
    sh("pqkx init")
    daemon = "setpriv --reuid pqkx --regid pqkx --clear-groups pqkxd --dir /etc/pqkx"
    assert "/etc/pqkx/etcd/ca.pem" in sh(f"timeout 60 {daemon} 2>&1", status=1)
    sh("sed -i '/^etcd/d' /etc/pqkx/pqkxd.toml")
    sh(f"setsid -f {daemon} &>/log")
    wait_until(lambda: "listening on [::]:7448" in sh("cat /log"), "the daemon listens")
    assert "NK" in sh('pqkx handshake localhost --timeout 60s --fingerprint "$(pqkx id)"')
    assert "[::]:7448 answers" in sh("pqkx check --timeout 60s", status=None)  # Docker has no ::1.

    state = (
        "cat /etc/pqkx/pqkxd.toml && sha256sum /etc/pqkx/identity.pem && ls /var/spool/pqkx/keys.db"
    )
    before = sh(state)
    sh(f"{NEXT_RELEASE} && {APT} install /next.deb")
    assert sh("dpkg-query -W -f '${Version}' pqkx").endswith("+1")
    assert sh(state) == before

    sh(f"{APT} remove pqkx:{arch} && test ! -e /usr/bin/pqkxd")
    assert sh(state) == before
    sh(f"{APT} purge pqkx:{arch}")
    assert sh("find /etc /run /usr /var -name '*pqkx*'") == ""


@pytest.mark.skipif("armhf" not in ARCHITECTURES, reason="needs the armhf package")
def test_the_armhf_package_refuses_raspbian(start):
    sh = shell_in(start(BASE, "sleep", "3600"), "armhf")
    sh("dpkg --add-architecture armhf && sed -i 's/^ID=.*/ID=raspbian/' /etc/os-release")
    assert "built on debian" in sh("dpkg --unpack /pqkx.deb 2>&1", status=1)
    sh("test ! -e /usr/bin/pqkxd")


def test_services_run_under_systemd(start):
    sh = shell_in(start(*FOR_SYSTEMD, BASE, "bash", "-ec", BOOT), NATIVE)
    booted = "systemctl is-active basic.target 2>&1 || true"
    wait_until(lambda: sh(booted) == "active", "systemd has started")
    sh(f"{APT} install /pqkx.deb wireguard-tools passwd openssl")

    def show(unit, name):
        return sh(f"systemctl show --value --property {name} {unit}")

    assert (
        sh("systemd-analyze verify --man=no pqkxd.service pqkx-{wireguard,join}.service 2>&1") == ""
    )
    assert (show("pqkxd", "ActiveState"), show("pqkxd", "UnitFileState")) == ("active", "enabled")
    assert show("pqkx-wireguard", "ActiveState") == "inactive"
    assert sh("stat -c '%a %U' /etc/pqkx/identity.pem") == "600 pqkx"
    fingerprint = sh("pqkx id")
    assert "NK" in sh(f"pqkx handshake localhost --timeout 60s --fingerprint {fingerprint}")

    # The group gets keys, with no flags, but not the identity; others get neither.
    sh("useradd -m -G pqkx member && useradd -m other")
    sh("pqkx init --dir /bob && setsid -f pqkxd --dir /bob --listen 127.0.0.1:7450 &>/log")
    wait_until(lambda: "listening on" in sh("cat /log"), "the peer listens")
    sh(f"pqkx peer add service --dir /bob --fingerprint {fingerprint}")
    sh('pqkx peer add bob --fingerprint "$(pqkx id --dir /bob)" --endpoint localhost:7450')
    assert '"secret"' in sh("runuser -u member -- pqkx key new --peer bob --label test --json")
    sh("runuser -u member -- cat /etc/pqkx/identity.pem", status=1)
    sh("runuser -u other -- pqkx status", status=1)

    # The sandbox lets a peer join, and the join service pairs this host as it would at boot.
    sh("pqkx invite --endpoint localhost | pqkx join --dir /carol --name carol")
    sh("test -f /var/lib/pqkx/peers/carol.toml")
    assert (show("pqkx-join", "ActiveState"), show("pqkx-join", "UnitFileState")) == (
        "inactive",
        "enabled",
    )
    sh("pqkx init --dir /hub && setsid -f pqkxd --dir /hub --listen 127.0.0.1:7451 &>/hub.log")
    sh("umask 077 && pqkx invite --dir /hub --endpoint localhost:7451 >/etc/pqkx/join.token")
    sh("systemctl start pqkx-join")
    wait_until(lambda: "join.token" not in sh("ls /etc/pqkx"), "the host has joined")
    assert fingerprint in sh("pqkx peer list --dir /hub")

    # An application needs no group, and the gateway is one once it has been set up.
    socket = sh("pqkx app add own --user other --label own")
    new_key = f"pqkx key new --socket {socket} --peer bob --json --label"
    assert '"secret"' in sh(f"runuser -u other -- {new_key} own")
    sh(f"runuser -u other -- {new_key} test", status=1)
    sh(f"runuser -u member -- {new_key} own", status=1)
    assert show("pqkx-gateway", "UnitFileState") == "disabled"
    assert show("pqkx-gateway", "ActiveState") == "inactive"
    sh(SET_UP_GATEWAY)
    wait_until(lambda: '"keyId"' in sh(FETCH_BY_SKIP), "the gateway serves a key")

    # The sandbox lets it keep a key on disk, through the kill and the upgrade below.
    sh("pqkx peer set service --dir /bob --endpoint localhost")
    sh("echo hello | pqkx seal --dir /bob --peer service --label test >/sealed")

    pid = show("pqkxd", "MainPID")
    assert "/ ro," in sh(f"cut -d ' ' -f 5,6 /proc/{pid}/mountinfo")
    sh("systemctl reload pqkxd && systemctl start pqkx-wireguard")
    assert show("pqkxd", "MainPID") == pid
    sh(f"kill -KILL {pid}")
    wait_until(lambda: show("pqkxd", "NRestarts") == "1", "systemd restarts the daemon")
    wait_until(lambda: show("pqkxd", "ActiveState") == "active", "it is ready again")
    assert (show("pqkx-wireguard", "SubState"), show("pqkx-wireguard", "NRestarts")) == (
        "running",
        "0",
    )

    units = ("pqkxd", "pqkx-wireguard", "pqkx-gateway")
    before = {show(unit, "MainPID") for unit in units}
    sh(f"{NEXT_RELEASE} && {APT} install /next.deb")
    assert not {show(unit, "MainPID") for unit in units} & {*before, "0"}
    assert fingerprint in sh("pqkx status")
    assert sh("pqkx open --peer bob --label test </sealed") == "hello"

    sh(f"{APT} remove pqkx")
    assert {show(unit, "ActiveState") for unit in units} == {"inactive"}

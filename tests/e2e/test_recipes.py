"""The recipes of docs/recipes.md, as that page has them, against Debian's real programs."""

import os
import re
import signal

import pytest
from harness import PQKX, ROOT, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.geteuid() != 0, reason="needs namespaces")]

HUB, PI = "192.0.2.1", "192.0.2.2"
BLOCKS = re.findall(r"(?s)```\w*\n(.*?)```", (ROOT / "docs/recipes.md").read_text())


def block(holding):
    return next(text for text in BLOCKS if holding in text)


def follow(host, script):
    return host.spawn("sh", "-ec", script.replace("pqkx key", f"exec {PQKX} key"))


@pytest.fixture
def hosts(new_host):
    """The hub and the Pi, each with its own /run, joined by one cable. The Pi rotates."""
    hub, pi = new_host("hub").isolate(), new_host("pi").isolate()
    hub.run("ip", "link", "add", "eth0", "type", "veth", "peer", "name", "eth0", "netns", pi.pid)
    for host, address in (hub, HUB), (pi, PI):
        host.run("sh", "-ec", f"ip address add {address}/24 dev eth0; ip link set eth0 up")
    hub.start(listen=f"{HUB}:7448")
    hub.add_peer(pi)
    pi.add_peer(hub, "--rotate", "2s")
    pi.start(listen="off")
    return hub, pi


def test_mosquitto_loses_no_message_across_five_rotations(hosts):
    hub, pi = hosts
    hub.folder.parent.chmod(0o755)
    settings = block("psk_hint") + "listener 1883 127.0.0.1\nallow_anonymous true\n"
    (hub.folder / "broker.conf").write_text(settings + "log_type all\n")
    # The broker is started below. Until then the command fails, and is retried.
    reload = "read broker <broker.pid && kill -HUP $broker"
    follow(hub, block("--format psk").replace("systemctl reload mosquitto", reload))
    wait_until(lambda: hub.run("test", "-s", "/run/pqkx-mqtt/psk", status=None).returncode == 0)
    broker = hub.spawn("/usr/sbin/mosquitto", "-c", "broker.conf")
    broker.wait_for("running")
    (hub.folder / "broker.pid").write_text(f"{broker.popen.pid}\n")
    subscriber = hub.spawn("mosquitto_sub", "-h", "127.0.0.1", "-q", "1", "-t", "kitchen/#")
    broker.wait_for("SUBACK")

    pi.env["XDG_CONFIG_HOME"] = str(pi.folder)
    options = pi.folder / "mosquitto_pub"
    watcher = follow(pi, block("--psk-identity"))
    wait_until(lambda: options.exists() and options.read_text())
    publish = block("mosquitto_pub -h").replace("hub", HUB).split()[:-1]
    first, sent = options.read_text(), []
    wait_until(lambda: options.read_text() != first, "the first key that came with a delay")

    def publish_until_six_keys_are_used():
        sent.append(str(len(sent)))
        pi.run(*publish, sent[-1])
        return len(set(re.findall(r"u'([0-9a-f]{32})'", broker.stderr))) >= 6

    wait_until(publish_until_six_keys_are_used, pause=0.05)
    wait_until(lambda: subscriber.stdout.split() == sent, "every message")

    watcher.send(signal.SIGSTOP)  # The Pi keeps the key that the hub is about to withdraw.
    hub.pqkx("peer", "remove", "pi")
    wait_until(lambda: pi.run(*publish, "late", status=None).returncode != 0, "a refusal")


CHARON = """charon {
    load = random nonce openssl kdf hmac kernel-netlink socket-default vici
    install_routes = no
    filelog { stderr { default = 1 } }
}
"""
SWANCTL = """connections { link {
    remote_addrs = %s
    %s
    local { auth = psk }
    remote { auth = psk }
} }
secrets { ike { secret = "as the hosts authenticated before" } }
include conf.d/*.conf
"""


def test_strongswan_authenticates_with_each_new_ppk_and_not_without_one(hosts):
    hub, pi = hosts
    for host, other, address in (hub, pi, PI), (pi, hub, HUB):
        host.run("sh", "-ec", "mount -t tmpfs tmpfs /etc/swanctl; mkdir /etc/swanctl/conf.d")
        host.run("tee", "/etc/swanctl/swanctl.conf", input=SWANCTL % (address, block("ppk_id")))
        (host.folder / "strongswan.conf").write_text(CHARON)
        host.env["STRONGSWAN_CONF"] = str(host.folder / "strongswan.conf")
        host.env["PATH"] += ":/usr/sbin"
        host.charon = host.spawn("/usr/lib/ipsec/charon")
        wait_until(lambda h=host: h.run("swanctl", "--load-all", status=None).returncode == 0)
        host.watcher = follow(host, block("ppk-pqkx").replace("--peer pi", f"--peer {other.name}"))

    def key(host):
        return host.run("cat", "/run/pqkx-ppk.conf", status=None).stdout

    def connects():
        pi.run("swanctl", "--terminate", "--ike", "link", "--force", status=None)
        done = pi.run("swanctl", "--initiate", "--ike", "link", "--timeout", "10", status=None)
        return done.returncode == 0

    used = set()

    def connect_until_three_keys_are_used():
        before = key(pi)
        if connects() and key(pi) == before:
            assert "/PPK" in hub.run("swanctl", "--list-sas").stdout
            used.add(before)
        return len(used) >= 3

    wait_until(connect_until_three_keys_are_used, pause=0.3)

    # The hub keeps a key that the Pi has left behind.
    hub.watcher.send(signal.SIGSTOP)
    wait_until(lambda: not connects(), "a refusal", pause=0.3)
    hub.watcher.send(signal.SIGCONT)
    wait_until(connects, pause=0.3)

    # Both still have the same key in their daemons, but one strongSwan has lost it.
    assert hub.watcher.stop() == 0
    seen = len(pi.charon.stderr)
    assert not connects()
    assert "PPK required but" in pi.charon.stderr[seen:]

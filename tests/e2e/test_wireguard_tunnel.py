"""Real tunnels: wireguard-go on two hosts, each in namespaces of its own, joined by one cable."""

import os
import pwd
import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest
from harness import PQKX, PQKXD, ROOT, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.geteuid() != 0, reason="needs namespaces")]

HUB, PI = "192.0.2.1", "192.0.2.2"
HUB_INSIDE, PI_INSIDE = "10.99.0.1", "10.99.0.2"


def shell(host, script, **options):
    return host.run("bash", "-euc", script, **options).stdout.strip()


def isolate(host):
    """Its own /run keeps wg's sockets apart."""
    host.isolate()
    host.env["PATH"] = f"{PQKX.parent}:{host.env['PATH']}"
    return host


def plain_tunnel(new_host, kind="wireguard-go"):
    """The hub and the Pi, with a working WireGuard tunnel and no pqkx yet."""
    hub, pi = isolate(new_host("hub")), isolate(new_host("pi"))
    shell(hub, f"ip link add eth0 type veth peer name eth0 netns {pi.pid}")
    for host, outside, inside in [(hub, HUB, HUB_INSIDE), (pi, PI, PI_INSIDE)]:
        if kind != "kernel":
            host.spawn("wireguard-go", "--foreground", "wg0")
            # Not by `wg`, which deletes a socket that is bound but does not listen yet.
            wait_until(
                lambda h=host: "wg0.sock" in h.run("ss", "-x", "state", "listening").stdout,
                "wg0's socket",
            )
        elif host.run("ip", "link", "add", "wg0", "type", "wireguard", status=None).returncode:
            pytest.skip("this kernel has no WireGuard")
        wait_until(lambda h=host: h.run("wg", "show", "wg0", status=None).returncode == 0, "wg0")
        host.public_key = shell(
            host,
            f"""ip address add {outside}/24 dev eth0; ip link set eth0 up
            wg genkey | wg set wg0 listen-port 51820 private-key /dev/stdin
            ip address add {inside}/24 dev wg0; ip link set wg0 up; wg show wg0 public-key""",
        )
    shell(hub, f"wg set wg0 peer {pi.public_key} allowed-ips {PI_INSIDE}")
    shell(pi, f"wg set wg0 peer {hub.public_key} allowed-ips {HUB_INSIDE} endpoint {HUB}:51820")
    return hub, pi


@pytest.fixture
def hosts(new_host, request):
    return plain_tunnel(new_host, getattr(request, "param", "wireguard-go"))


def start_pqkx(hub, pi, rotate, *flags):
    hub.start(listen=f"{HUB}:7448")
    hub.add_peer(pi, "--wireguard", f"wg0:{pi.public_key}")
    pi.add_peer(hub, "--wireguard", f"wg0:{hub.public_key}", "--rotate", rotate)
    pi.start()
    for host in hub, pi:
        host.keeper = host.spawn(host.bin / "pqkx", "wireguard", *flags)


def preshared_key(host):
    return host.run("wg", "show", "wg0", "preshared-keys").stdout.split()[1]


def common_key(hub, pi, other_than=()):
    def agreed():
        key = preshared_key(hub)
        return key == preshared_key(pi) and key not in ["(none)", *other_than] and key

    return wait_until(agreed, "equal keys")


def new_handshake_works(pi):
    """`wg setconf` makes the peer anew, with the same pre-shared key and no session."""
    pi.run("wg", "setconf", "wg0", "/dev/stdin", input=pi.run("wg", "showconf", "wg0").stdout)
    return pi.run("ping", "-c", 1, "-W", 2, HUB_INSIDE, status=None).returncode == 0


@pytest.mark.parametrize("mtu", [1500, 576])
def test_ping_works_across_many_rotations(hosts, mtu):
    hub, pi = hosts
    for host in hosts:
        shell(host, f"ip link set eth0 mtu {mtu}; ip link set wg0 mtu {mtu - 80}")
    start_pqkx(hub, pi, rotate="1s")
    keys = [common_key(hub, pi)]
    wait_until(lambda: new_handshake_works(pi), "a first handshake")
    while len(keys) < 12:
        pi.run("ping", "-c", 1, "-W", 30, "-s", 400, HUB_INSIDE)
        keys.append(common_key(hub, pi, other_than=keys))
    wait_until(lambda: new_handshake_works(pi), "a handshake under a later key")


def test_a_new_identity_loses_no_packet(hosts):
    hub, pi = hosts
    start_pqkx(hub, pi, rotate="1s")
    keys = [common_key(hub, pi)]
    wait_until(lambda: new_handshake_works(pi), "a first handshake")
    logged = [len(host.keeper.stderr) for host in hosts]
    ping = pi.spawn("ping", "-i", 0.05, HUB_INSIDE)
    new = hub.json("init", "--next")["fingerprint"]
    for host, *command in [
        (pi, "peer", "set", "hub", "--next-fingerprint", new),
        (hub, "init", "--switch"),
        (pi, "peer", "set", "hub", "--fingerprint", new),
    ]:
        host.pqkx(*command)
        for _ in range(2):
            keys.append(common_key(hub, pi, other_than=keys))
    ping.stop(signal.SIGINT)
    answered = sorted(map(int, re.findall(r"icmp_seq=(\d+) ttl", ping.stdout)))
    assert len(answered) > 20
    assert answered == list(range(1, len(answered) + 1))
    for host, start in zip(hosts, logged, strict=True):
        assert "closes the tunnel" not in host.keeper.stderr[start:]


@pytest.mark.parametrize("hosts", ["wireguard-go", "kernel"], indirect=True)
def test_a_corrupted_key_heals_unaided(hosts):
    hub, pi = hosts
    start_pqkx(hub, pi, rotate="1h")
    key = common_key(hub, pi)
    hub.keeper.wait_for("is in place")

    hub.keeper.send(signal.SIGSTOP)
    shell(hub, f"wg genpsk | wg set wg0 peer {pi.public_key} preshared-key /dev/stdin")
    hub.pqkx("wireguard", "--check", status=1)
    assert not new_handshake_works(pi)

    hub.keeper.send(signal.SIGCONT)
    assert common_key(hub, pi) == key
    hub.pqkx("wireguard", "--check")
    wait_until(lambda: new_handshake_works(pi), "a handshake")


def test_a_new_handshake_fails_once_a_stopped_peers_key_has_expired(hosts):
    hub, pi = hosts
    start_pqkx(hub, pi, rotate="10s")
    key = common_key(hub, pi)
    # So the Pi's WireGuard keeps the last key, and only the hub can close the tunnel.
    pi.keeper.stop(signal.SIGKILL)
    pi.daemon.stop(signal.SIGKILL)
    wait_until(lambda: new_handshake_works(pi), "a handshake before the expiry")

    wait_until(lambda: preshared_key(hub) != key, "the key to expire", seconds=150)
    assert preshared_key(pi) == key
    assert not new_handshake_works(pi)

    pi.start().spawn(PQKX, "wireguard")
    common_key(hub, pi, other_than=[key])
    wait_until(lambda: new_handshake_works(pi), "a handshake after the restart")


def test_a_removed_peers_tunnel_never_gets_the_key_of_a_newcomer_with_its_name(hosts, new_host):
    hub, pi = hosts
    start_pqkx(hub, pi, rotate="1h")
    old = common_key(hub, pi)
    newcomer = new_host("newcomer", prefix=pi.prefix).start(listen="off")
    token = hub.pqkx("invite", "--endpoint", hub.address).stdout

    # So the newcomer has its key while the program still thinks that the file is being saved.
    hub.keeper.send(signal.SIGSTOP)
    hub.pqkx("peer", "remove", "pi")
    newcomer.pqkx("join", "--name", "pi", input=token)
    key_id = wait_until(lambda: hub.json("status")["peers"][0]["key_id"], "the newcomer's key")
    hub.keeper.send(signal.SIGCONT)
    hub.keeper.wait_for("no longer followed")
    assert key_id not in hub.keeper.stderr
    assert preshared_key(hub) != old


def test_a_key_that_a_network_manager_resets_is_put_back(hosts):
    """As systemd-networkd does, this writes the configured key, and sets the address again."""
    hub, pi = hosts
    start_pqkx(hub, pi, "1h", "--interval", "1h")
    key = common_key(hub, pi)
    for _ in range(2):
        shell(hub, f"wg set wg0 peer {pi.public_key} preshared-key /dev/null")
        shell(hub, f"ip address replace {HUB_INSIDE}/24 dev wg0")
        wait_until(lambda: preshared_key(hub) == key, "the key to be put back")


def test_a_tunnel_keeps_its_own_key_and_works_until_that_is_mixed_in(hosts):
    hub, pi = hosts
    own = shell(hub, "wg genpsk")
    for host, other in hosts, hosts[::-1]:
        shell(host, f"wg set wg0 peer {other.public_key} preshared-key /dev/stdin", input=own)
    start_pqkx(hub, pi, rotate="1h")
    for host in hosts:
        host.keeper.wait_for("pre-shared key of its own|in place on")
        assert preshared_key(host) == own
    wait_until(lambda: new_handshake_works(pi), "a handshake")

    for host, other in hosts, hosts[::-1]:
        file = host.dir / f"wireguard/{other.name}.psk"
        (host.folder / "old.psk").write_text(own)
        shell(host, f"install -D -m 640 old.psk {file}")
        host.keeper.wait_for("mixed with its static key")
    common_key(hub, pi, other_than=[own])
    wait_until(lambda: new_handshake_works(pi), "a handshake")


def test_a_file_that_is_bad_at_the_start_closes_its_tunnel(hosts):
    hub, pi = hosts
    start_pqkx(hub, pi, rotate="1h")
    key = common_key(hub, pi)
    hub.keeper.stop(signal.SIGKILL)
    (hub.dir / "peers/pi.toml").write_text("oops")
    hub.spawn(PQKX, "wireguard")
    wait_until(lambda: preshared_key(hub) != key, "the tunnel to close")


def test_check_warns_of_an_endpoint_inside_the_tunnel(hosts):
    hub, pi = hosts
    hub.start(listen="0.0.0.0:7448")
    pi.start()
    for endpoint, warned in [(HUB_INSIDE, True), (HUB, False)]:
        flags = ["--endpoint", endpoint, "--wireguard", f"wg0:{hub.public_key}", "--replace"]
        pi.pqkx("peer", "add", "hub", "--fingerprint", hub.fingerprint, *flags)
        assert ("is routed through wg0" in pi.pqkx("check", "--timeout", "30s").stdout) == warned


def test_the_pages_rule_takes_the_daemon_alone_out_of_a_default_route_through_the_tunnel(hosts):
    hub, pi = hosts
    far, far6, nobody = "198.51.100.1", "2001:db8::1", pwd.getpwnam("nobody").pw_uid
    shell(hub, f"ip address add {far} dev lo")
    shell(pi, f"ip route add default via {HUB}; ip -6 route add default dev eth0")
    # What wg-quick sets up for AllowedIPs = 0.0.0.0/0, ::/0.
    for ip in "ip -4", "ip -6":
        shell(pi, f"{ip} route add default dev wg0 table 51820")
        shell(pi, f"{ip} rule add not fwmark 51820 table 51820")
    shell(pi, "wg set wg0 fwmark 51820; sysctl net.ipv4.conf.all.rp_filter=2")

    hub.start(listen=f"{far}:7448")
    pi.add_peer(hub, "--wireguard", f"wg0:{hub.public_key}", "--rotate", "1h")
    hub.add_peer(pi)
    pi.folder.parent.chmod(0o755)
    daemon = shutil.copy(PQKXD, pi.folder)
    shell(pi, f"pqkx init; chown -R nobody {pi.dir}")
    as_nobody = ["setpriv", f"--reuid={nobody}", "--clear-groups"]
    pi.spawn(*as_nobody, daemon, "--listen", "0.0.0.0:7448").wait_for("(?m)^listening on")

    def warned():
        return "is routed through wg0" in pi.pqkx("check", "--timeout", "1s", status=None).stdout

    def run_hook(name):
        line = re.search(f"(?m)^{name} = (.*)", (ROOT / "docs/wireguard.md").read_text())[1]
        shell(pi, line.replace("pqkx", "nobody"))

    rules = shell(pi, "ip -4 rule; ip -6 rule")
    assert warned()
    hub.pqkx("handshake", PI, "--timeout", "1s", status=1)

    run_hook("PostUp")
    assert not warned()
    hub.pqkx("handshake", PI, "--timeout", "30s")
    wait_until(lambda: hub.json("status")["peers"][0]["key_id"], "the Pi to call")
    for address in far, far6:
        for user, device in (nobody, "eth0"), (0, "wg0"), (1000, "wg0"):
            route = shell(pi, f"ip route get {address} ipproto tcp dport 7448 uid {user}")
            assert f" dev {device} " in route

    run_hook("PreDown")
    assert shell(pi, "ip -4 rule; ip -6 rule") == rules


def as_systemd_would(host, line):
    if line == "systemctl restart pqkxd":
        host.spawn(PQKXD).wait_for("(?m)^listening on")
        return
    assert line == "systemctl enable --now pqkx-wireguard"
    unit = (ROOT / "deploy/systemd/pqkx-wireguard.service").read_text()
    program, *arguments = shlex.split(re.search("ExecStart=(.*)", unit)[1])
    arguments = [word.replace("/etc/pqkx", str(host.dir)) for word in arguments]
    host.spawn(Path(program).name, *arguments).wait_for("random key|in place")


def test_the_how_to_page_works(hosts):
    hub, pi = hosts
    page = (ROOT / "docs/wireguard.md").read_text()
    for host in hosts:
        name = host.name.upper()
        values = {f"{name}_FINGERPRINT": host.fingerprint, f"{name}_PUBLIC_KEY": host.public_key}
        hub.env.update(values, HUB_ADDRESS=HUB)
        pi.env.update(values, HUB_ADDRESS=HUB)
    (hub.dir / "pqkxd.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    pi.start()

    where = {"the hub": [hub], "the Pi": [pi], "both": hosts}
    blocks = re.findall(r"```sh\n# On (.*?)\n(.*?)```", page, re.DOTALL)
    assert len(blocks) == page.count("```sh")
    for place, block in blocks:
        for line in block.replace("\\\n", "").replace("sudo ", "").splitlines():
            if "--check" in line:
                common_key(hub, pi)
            for host in where[place]:
                (as_systemd_would if line.startswith("systemctl") else shell)(host, line)
    common_key(hub, pi)
    wait_until(lambda: new_handshake_works(pi), "a handshake")

"""Networks that are broken in the usual ways. A sensor behind a NAT calls a hub."""

import os
import re
import sys
from pathlib import Path

import pytest
from harness import wait_until
from packet_link import FAR_IP, Shape, joined

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.geteuid() != 0, reason="needs namespaces")]


@pytest.fixture
def sensor(new_host):
    return new_host("sensor")


@pytest.fixture
def hub(new_host):
    return new_host("hub")


@pytest.fixture
def link(sensor, hub):
    """Both daemons run, and the hub knows the sensor."""
    with joined(sensor, hub, Shape(rtt=0.05)) as link:
        hub.add_peer(sensor)
        hub.start(listen=f"{FAR_IP}:7448")
        replace_file(sensor, "/etc/nsswitch.conf", "hosts: files dns\n")
        yield link


def replace_file(host, path, text):
    """Only in the host's own mount namespace."""
    replacement = host.folder / Path(path).name
    replacement.write_text(text)
    host.run("mount", "--bind", replacement, path)


def common_key_id(sensor, hub, other_than=None):
    def agreed():
        hers, his = (host.json("status")["peers"][0]["key_id"] for host in (sensor, hub))
        return hers == his != other_than and hers

    return wait_until(agreed, "the same rotating key on both hosts", pause=0.5)


def deliver_a_key(sensor, hub, *flags):
    made = sensor.json("key", "new", "--peer", "hub", "--label", "test", *flags)
    claimed = hub.json("key", "claim", "--peer", "sensor", "--label", "test", "--id", made["id"])
    assert claimed["secret"] == made["secret"]


def test_a_dead_ipv6_address_does_not_hold_up_a_live_ipv4_one(sensor, hub, link):
    sensor.run("ip", "address", "add", "2001:db8::1/64", "dev", "link0", "nodad")
    replace_file(sensor, "/etc/hosts", f"2001:db8::2 hub.test\n{FAR_IP} hub.test\n")
    assert sensor.run("getent", "ahosts", "hub.test").stdout.startswith("2001:db8::2")
    hub.address = "hub.test:7448"

    assert sensor.json("handshake", hub.address)["failures"] == 0
    sensor.start().add_peer(hub)
    deliver_a_key(sensor, hub, "--timeout", "10s")  # Waiting for IPv6 to fail takes longer.


@pytest.fixture
def slow_name(sensor, hub, link):
    """The hub's name takes 8 s to look up, since two name servers are silent."""
    silent, working = ["127.0.0.11", "127.0.0.12"], "127.0.0.13"
    servers = "".join(f"nameserver {address}\n" for address in [*silent, working])
    replace_file(sensor, "/etc/resolv.conf", servers)
    mock = Path(__file__).with_name("mock_dns.py")
    sensor.spawn(sys.executable, mock, FAR_IP, working, *silent).wait_for("ready")
    hub.address = "hub.test:7448"
    return hub.address


def test_a_slow_lookup_still_gives_keys(sensor, hub, slow_name):
    sensor.start().add_peer(hub, "--rotate", "120s")
    assert sensor.json("handshake", slow_name)["failures"] == 0
    common_key_id(sensor, hub)
    deliver_a_key(sensor, hub)


def test_a_slow_lookup_is_named_as_the_cause_of_a_time_out(sensor, slow_name):
    said = sensor.pqkx("handshake", slow_name, "--timeout", "2s", status=1).stderr
    assert re.search("look(ing)? ?up|resolv", said)
    assert "firewall" not in said


def test_a_slow_lookup_is_awaited_and_named_after_an_endpoint_that_refuses(sensor, hub, slow_name):
    hub.address = f"{FAR_IP}:1,{slow_name}"
    sensor.add_peer(hub)
    said = sensor.pqkx("handshake", "--peer", "hub", "--timeout", "2s", status=1).stderr
    assert "looking up the name hub.test" in said


def test_check_gives_up_on_a_tunnels_slow_name_at_its_time_out(sensor, hub, slow_name):
    sensor.add_peer(hub, "--wireguard", f"wg0:{'A' * 43}=")
    assert "hub.test is slow to look up" in sensor.pqkx("check", "--timeout", "1s", status=1).stdout


def test_keys_arrive_where_large_packets_vanish(sensor, hub, link):
    link.shape = Shape(rtt=0.05, mtu=1280)
    sensor.start().add_peer(hub, "--rotate", "120s")
    common_key_id(sensor, hub)
    deliver_a_key(sensor, hub)
    assert any(packet.size > 1280 for packet in link.packets)


@pytest.mark.parametrize("rotating", [True, False], ids=["after-a-rotation", "with-no-rotation"])
def test_the_first_key_after_a_nat_forgets_is_delivered(sensor, hub, link, rotating):
    sensor.start().add_peer(hub, *(["--rotate", "120s"] if rotating else []))
    before = rotating and common_key_id(sensor, hub)
    deliver_a_key(sensor, hub)

    link.forget_connections()
    if rotating:
        common_key_id(sensor, hub, other_than=before)
    deliver_a_key(sensor, hub)


def test_a_command_finishes_or_names_the_mtu_where_large_packets_vanish(sensor, hub, link):
    link.shape = Shape(rtt=0.05, mtu=1280)
    sensor.add_peer(hub)
    done = sensor.pqkx("handshake", "--peer", "hub", status=None)
    assert done.returncode == 0 or "MTU" in done.stderr, done.stderr

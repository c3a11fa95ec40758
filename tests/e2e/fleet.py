"""What the tests of instant keys, invitations, new identities and replicas share."""

import os

from harness import wait_until


def invite(hub, *flags):
    return hub.json("invite", "--endpoint", hub.address, *flags)


def join(host, token, name=None, **options):
    return host.pqkx("join", "--name", name or host.name, input=token, **options)


def peer_status(host, name):
    return next(peer for peer in host.json("status")["peers"] if peer["name"] == name)


def peers_of(host):
    return [peer["name"] for peer in host.json("status")["peers"]]


def suspended(host):
    return [peer["name"] for peer in host.json("status").get("suspended", [])]


def start_bound_by_modes(host):
    """Starts a daemon that cannot read what a file's mode forbids, even if this is root."""
    if os.geteuid() == 0:
        host.prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    host.start().prefix = []
    return host


def problems(host):
    return "\n".join(host.json("status")["problems"])


def wait_for_key(one, other, unlike=None):
    """Returns the id of a rotating key that both hold."""

    def agreed():
        key_id = peer_status(one, other.name)["key_id"]
        return key_id == peer_status(other, one.name)["key_id"] != unlike and key_id

    return wait_until(agreed, "a common rotating key")


def new_key(maker, claimer, *flags):
    return maker.json("key", "new", "--peer", claimer.name, "--label", "test", *flags)


def claims(claimer, maker, key):
    words = ["--peer", maker.name, "--label", "test", "--id", key["id"]]
    return key["secret"] in claimer.pqkx("key", "claim", *words, status=None).stdout

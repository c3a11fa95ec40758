"""The whole catalog through a daemon, McEliece's large key, and pqkx bench sign."""

import select
import socket

import pytest
from harness import PATIENCE_SECONDS, PQKX, PQKXD

MCELIECE = "mceliece-348864"


def names(host):
    return [scheme["name"] for scheme in host.json("schemes")["schemes"]]


def test_every_scheme_completes_a_handshake(host):
    host.start("--allow", "all")
    table = host.pqkx("handshake", host.address, "--scheme", "all", "--timeout", "50s").stdout
    rows = [row.split() for row in table.splitlines()[1:]]
    assert {row[0]: row[2] for row in rows}.items() >= {n: "1/1" for n in names(host)}.items()


def forward(near, far, enough):
    """Relays until `enough(bytes sent to far)`, or until either side closes."""
    sent = 0
    while not enough(sent):
        ready, _, _ = select.select([near, far], [], [], PATIENCE_SECONDS)
        assert ready, "both sides fell silent"
        for source in ready:
            try:
                data = source.recv(16384)
                (far if source is near else near).sendall(data)
            except ConnectionError:
                data = b""
            if not data:
                return sent
            sent += len(data) if source is near else 0
    return sent


def test_others_are_served_while_a_mceliece_key_is_half_sent(host):
    if MCELIECE not in names(host):
        pytest.skip("built without the historic schemes")
    host.start("--allow", f"standard,{MCELIECE}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE_SECONDS)
        relay = f"127.0.0.1:{listener.getsockname()[1]}"
        large = host.spawn(PQKX, "handshake", relay, "--scheme", MCELIECE, "--timeout", "50s")
        with (
            listener.accept()[0] as near,
            socket.create_connection(("127.0.0.1", host.port)) as far,
        ):
            assert 130_000 <= forward(near, far, lambda sent: sent >= 130_000) < 261_120
            assert host.json("handshake", host.address, "--count", "5")["failures"] == 0
            assert large.running
            forward(near, far, lambda _: False)
    assert large.wait() == 0


def test_mceliece_is_refused_unless_it_is_named(server):
    if MCELIECE not in names(server):
        pytest.skip("built without the historic schemes")
    refusal = server.pqkx("handshake", server.address, "--scheme", MCELIECE, status=1).stderr
    assert "a scheme with messages this large must be named in its `pqkxd --allow`" in refusal


def test_bench_sign_times_bliss_beside_rsa_and_ecdsa(host):
    run = host.json("bench", "sign", "--count", "2", "-o", "sign.json", timeout=300)
    rows = {row["scheme"]: row for row in run["results"]}
    assert ("bliss-i" in rows) == (MCELIECE in names(host))
    assert (rows["rsa-2048"]["signature_bytes"], rows["ecdsa-p256"]["signature_bytes"]) == (256, 64)
    for row in rows.values():
        assert row["count"] == 2
        assert min(row["keygen_us"], row["sign_us"], row["verify_us"]) > 0
    host.pqkx("report", "sign.json")
    assert "ecdsa-p521" in (host.folder / "report.html").read_text()


def test_bench_sign_takes_names_or_their_beginnings(host):
    run = host.json("bench", "sign", "--count", "1", "--scheme", "ECDSA,rsa1024,ecdsa-p256")
    timed = [row["scheme"] for row in run["results"]]
    assert timed == ["rsa-1024", "ecdsa-p256", "ecdsa-p384", "ecdsa-p521"]
    for word in ["ecdsa,dsa", ",", "-"]:
        refusal = host.pqkx("bench", "sign", f"--scheme={word}", status=2).stderr
        assert "unknown signature" in refusal
        assert "ecdsa-p256" in refusal


@pytest.mark.parametrize(
    "command",
    [
        [PQKX, "schemes", "oqs:HQC-128"],
        [PQKX, "schemes", "sntrup761"],
        [PQKX, "bench", "kem", "--scheme", "x25519+oqs:bike-l1"],
        [PQKX, "bench", "sign", "--scheme", "oqs:falcon-512"],
        [PQKXD, "--allow", "standard,oqs:bike-l1"],
    ],
)
def test_a_build_without_liboqs_says_how_to_get_its_schemes(host, command):
    if any(name.startswith("oqs:") for name in names(host)):
        pytest.skip("built with liboqs")
    assert "`deploy/build --liboqs`" in host.run(*command, status=2).stderr

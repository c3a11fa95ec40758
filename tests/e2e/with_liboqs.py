"""A build with liboqs. tests/liboqs makes one and runs this; pytest does not collect it alone."""

import os
import re
from pathlib import Path

import pytest
from harness import BUILD
from test_cli_kem import decaps, encaps, keygen

PACKAGE = Path(re.search(r"liboqs_DIR:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text())[1])
VERSION = re.search(
    r'PACKAGE_VERSION "(.*?)"', (PACKAGE / "liboqsConfigVersion.cmake").read_text()
)[1]

# 0.16 has the revised HQC under new names, FrodoKEM with its salt, and SLH-DSA for SPHINCS+.
RENAMED = tuple(map(int, VERSION.split(".")[:2])) >= (0, 16)
HQC = "oqs:hqc-1" if RENAMED else "oqs:hqc-128"
HASH_BASED = "oqs:slh_dsa_pure_sha2_128f" if RENAMED else "oqs:sphincs+-sha2-128f-simple"

# Public key, ciphertext and category, as each specification gives them.
KEMS = {
    "oqs:bike-l1": (1541, 1573, 1),
    HQC: (2241 if RENAMED else 2249, 4433, 1),
    "oqs:sntrup761": (1158, 1039, 2),
    "oqs:ml-kem-1024": (1568, 1568, 5),
}

# Public key, longest signature and category.
SIGNATURES = {
    "oqs:falcon-padded-512": (897, 666, 1),
    "oqs:ml-dsa-65": (1952, 3309, 3),
    HASH_BASED: (32, 17088, 1),
    "oqs:ov-ip": (278432, 128, 1),
}


def catalog(host):
    return {scheme["name"]: scheme for scheme in host.json("schemes")["schemes"]}


def test_sizes_and_levels_are_the_specifications(host):
    schemes = catalog(host)
    for name, (public_key, ciphertext, category) in KEMS.items():
        scheme = schemes[name]
        assert (scheme["public_key_bytes"], scheme["ciphertext_bytes"]) == (public_key, ciphertext)
        assert scheme["claimed_security"] == f"NIST category {category}"
        assert f"liboqs {VERSION}" in scheme["source"]
    assert schemes["oqs:classic-mceliece-348864"]["classical_bits"] == 94
    assert schemes["oqs:bike-l1"]["notion"] == "IND-CPA"
    assert {s["tier"] for name, s in schemes.items() if name.startswith("oqs:")} == {"insecure"}


@pytest.mark.parametrize("name", KEMS)
def test_a_scheme_shakes_hands_with_a_daemon_that_allows_it(pair, name):
    alice, bob = pair
    refusal = alice.pqkx("handshake", bob.address, "--scheme", name, status=1).stderr
    assert "pqkxd --allow" in refusal
    bob.daemon.stop()
    bob.start("--allow", f"standard,{name.upper()},x25519+{name}")
    for target in [[bob.address], ["--peer", "bob"]]:
        for scheme in [name, f"x25519+{name}"]:
            report = alice.json("handshake", *target, "--scheme", scheme, "--count", "2")
            assert (report["scheme"], report["failures"]) == (scheme, 0)


@pytest.mark.parametrize("name", ["oqs:ml-kem-768", "x25519+oqs:ml-kem-768"])
def test_a_scheme_gives_no_key_even_where_it_is_allowed(new_host, name):
    alice, bob = (new_host(host).start("--allow", "all") for host in ["alice", "bob"])
    add = ["peer", "add", "bob", "--fingerprint", bob.fingerprint, "--scheme", name]
    assert "only for measurement" in alice.pqkx(*add, status=2).stderr
    invite = ["invite", "--endpoint", alice.address, "--scheme", name]
    assert "only for measurement" in alice.pqkx(*invite, status=2).stderr

    for host, other in [(alice, bob), (bob, alice)]:
        host.daemon.stop()
        host.add_peer(other)
        path = host.dir / f"peers/{other.name}.toml"
        path.write_text(path.read_text().replace("x-wing", name))
        host.start("--allow", "all").daemon.wait_for("only for measurement")
    refusal = alice.pqkx("key", "new", "--peer", "bob", "--label", "test", status=1)
    assert refusal.stdout == ""
    assert "bob" in refusal.stderr


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("ml-kem-512", "oqs:ml-kem-512"),
        ("ml-kem-768", "oqs:ml-kem-768"),
        ("ml-kem-1024", "oqs:ml-kem-1024"),
        ("kyber-768", "oqs:kyber768"),
        ("mceliece-348864", "oqs:classic-mceliece-348864"),
        *([("frodokem-640-aes", "oqs:frodokem-640-aes")] if RENAMED else []),
    ],
)
def test_ours_and_theirs_read_each_others_files(new_host, ours, theirs):
    for number, (first, second) in enumerate([(ours, theirs), (theirs, ours)]):
        host = new_host(f"host{number}")
        keygen(host, first)
        secret = encaps(host, second).stdout
        assert len(secret) == (33 if "frodo" in ours else 65)
        assert decaps(host, first).stdout == decaps(host, second).stdout == secret


@pytest.mark.parametrize("name", ["oqs:ml-kem-768", *([] if RENAMED else [HQC])])
def test_what_liboqs_refuses_is_an_error(host, name):
    keygen(host, name)
    encaps(host, name)
    damaged, step = ("pk", encaps) if "ml-kem" in name else ("ct", decaps)
    path = host.folder / damaged
    path.write_bytes(os.urandom(path.stat().st_size))
    assert "liboqs refuses it" in step(host, name, status=1).stderr


def test_revised_schemes_are_marked(host):
    marked = {name for name, scheme in catalog(host).items() if scheme["superseded_by"]}
    families = {re.match(r"oqs:([a-z]+)", name)[1] for name in marked}
    assert families == {"bike", "kyber"} | (set() if RENAMED else {"hqc", "frodokem"})
    assert "oqs:kyber512 *" in host.pqkx("schemes").stdout
    assert "FIPS 203" in host.pqkx("schemes", "x25519+oqs:kyber512").stdout


def test_bench_kem_records_the_version_and_the_marks(host):
    schemes = "ml-kem-768,oqs:ml-kem-768,oqs:kyber768"
    run = host.json("bench", "kem", "--scheme", schemes, "--count", "3", "-o", "kem.json")
    assert run["environment"]["liboqs"] == VERSION
    assert [row["superseded_by"] for row in run["results"]] == [None, None, "ML-KEM (FIPS 203)"]
    assert [(row["failures"], row["random_bytes"]) for row in run["results"]] == [(0, 96)] * 3
    host.pqkx("report", "kem.json")
    page = (host.folder / "report.html").read_text()
    assert f"liboqs {VERSION}" in page
    assert "Superseded by ML-KEM (FIPS 203): oqs:kyber768." in page


def test_bench_sign_times_every_signature(host):
    run = host.json("bench", "sign", "--scheme", "oqs", "--count", "1", timeout=300)
    assert run["environment"]["liboqs"] == VERSION
    rows = {row["scheme"]: row for row in run["results"]}
    for name, facts in SIGNATURES.items():
        row = rows[name]
        assert (row["public_key_bytes"], row["signature_bytes"], row["nist_category"]) == facts
    assert all(min(r["keygen_us"], r["sign_us"], r["verify_us"]) > 0 for r in rows.values())
    unmarked = [name for name, row in rows.items() if not row["superseded_by"]]
    current = {"falcon", "ml", "ov-is"} | ({"slh", "cross", "snova", "mqom"} if RENAMED else set())
    assert {re.match(r"oqs:(ov-is|[a-z]+)", n)[1] for n in unmarked} == current

import base64
import json
import re
import stat

import pytest
from harness import PQKX, ROOT


def keygen(host, scheme, *flags, **options):
    files = ["--public-key", "pk", "--secret-key", "sk"]
    return host.pqkx("kem", "keygen", "--scheme", scheme, *files, *flags, **options)


def encaps(host, scheme, *flags, **options):
    files = ["--public-key", "pk", "--ciphertext", "ct"]
    return host.pqkx("kem", "encaps", "--scheme", scheme, *files, *flags, **options)


def decaps(host, scheme, *flags, **options):
    files = ["--secret-key", "sk", "--ciphertext", "ct"]
    return host.pqkx("kem", "decaps", "--scheme", scheme, *files, *flags, **options)


@pytest.mark.parametrize("scheme", ["X-Wing", "ml-kem-512", "mlwr-p3", "x25519+rlwe-fmma-1024"])
def test_both_sides_print_the_same_secret(host, scheme):
    keygen(host, scheme)
    secret = encaps(host, scheme).stdout
    assert re.fullmatch(r"[0-9a-f]{64,}\n", secret)
    assert decaps(host, scheme).stdout == secret
    assert json.loads(decaps(host, scheme, "--json").stdout)["secret"] == secret.strip()
    assert encaps(host, scheme).stdout != secret
    assert stat.S_IMODE((host.folder / "sk").stat().st_mode) == 0o600


def test_seed_and_coins_replay_a_test_vector(host):
    case = json.loads((ROOT / "tests/vectors/paper-schemes/mlwr-p3.json").read_text())["cases"][0]
    keygen(host, "mlwr-p3", "--seed", case["seed"].upper())
    assert encaps(host, "mlwr-p3", "--coins", case["coins"]).stdout.strip() == case["ss"]
    assert (host.folder / "pk").read_bytes().hex() == case["pk"]
    assert (host.folder / "ct").read_bytes().hex() == case["ct"]


@pytest.mark.parametrize(("seed", "message"), [("ab" * 31, "needs 32 bytes"), ("xy" * 32, "hex")])
def test_a_bad_seed_is_refused_and_not_quoted(host, seed, message):
    error = keygen(host, "x-wing", "--seed", seed, status=2).stderr
    assert message in error
    assert seed[:8] not in error
    assert not (host.folder / "sk").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda key: b"", "1184"),
        (lambda key: key[:800], "800 bytes"),
        (lambda key: key.hex().encode(), "2368 bytes of hex"),
        (lambda key: base64.encodebytes(key), "of base64"),
        (lambda key: b"\xff\xff" + key[2:], "public key"),
        (lambda key: bytes(5 << 20), "larger than the limit"),
    ],
)
def test_a_bad_public_key_is_named_and_yields_nothing(host, damage, message):
    keygen(host, "ml-kem-768")
    key = host.folder / "pk"
    key.write_bytes(damage(key.read_bytes()))
    done = encaps(host, "ml-kem-768", status=1)
    assert done.stderr.startswith("pqkx: pk")
    assert message in done.stderr
    assert done.stdout == ""
    assert not (host.folder / "ct").exists()


def test_files_of_another_scheme_or_missing_files_are_named(host):
    assert "cannot read pk: No such file" in encaps(host, "x-wing", status=1).stderr
    keygen(host, "ml-kem-512")
    encaps(host, "ml-kem-512")
    assert decaps(host, "ml-kem-768", status=1).stderr.startswith("pqkx: sk: ")
    keygen(host, "ml-kem-768")
    assert decaps(host, "ml-kem-768", status=1).stderr.startswith("pqkx: ct: ")


def test_one_file_cannot_take_two_roles(host):
    done = host.pqkx("kem", "keygen", "--public-key", "k", "--secret-key", "./k", status=2)
    assert "the same file" in done.stderr
    done = host.pqkx("kem", "encaps", "--public-key", "k", "--ciphertext", "k", status=2)
    assert "the same file" in done.stderr


def test_each_input_may_come_through_a_pipe(host):
    keygen(host, "x-wing")
    script = """cat pk | "$0" kem encaps --public-key /dev/stdin --ciphertext ct
        cat sk | "$0" kem decaps --secret-key /dev/stdin --ciphertext ct
        cat ct | "$0" kem decaps --secret-key sk --ciphertext /dev/stdin"""
    secrets = host.run("sh", "-ec", script, PQKX).stdout.split()
    assert secrets == [secrets[0]] * 3


@pytest.mark.parametrize("name", ["sk", "ct"])
def test_hex_in_place_of_raw_bytes_is_named_and_not_quoted(host, name):
    keygen(host, "x-wing")
    encaps(host, "x-wing")
    text = (host.folder / name).read_bytes().hex()
    (host.folder / name).write_text(text + "\n")
    error = decaps(host, "x-wing", status=1).stderr
    assert f"{name}: it is {len(text) + 1} bytes of hex" in error
    assert text[:8] not in error


def test_a_failed_keygen_keeps_the_old_secret_key(host):
    keygen(host, "x-wing")
    old = (host.folder / "sk").read_bytes()
    host.pqkx("kem", "keygen", "--public-key", "nowhere/pk", "--secret-key", "sk", status=1)
    assert (host.folder / "sk").read_bytes() == old


def test_weak_schemes_come_with_a_warning(host):
    assert "insecure" in keygen(host, "mlwr-p1").stderr
    assert "decapsulate once" in keygen(host, "rlwe-fmma-1024").stderr
    assert keygen(host, "x-wing").stderr == ""

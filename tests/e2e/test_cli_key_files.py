"""`pqkx kem` on keys in the forms that other tools write, by itself and against OpenSSL 3.5."""

import base64
import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, run

SCHEMES = ["ml-kem-512", "ml-kem-768", "ml-kem-1024"]
# Ours, and OpenSSL's name for each.
FORMS = {"seed": "seed-only", "expanded": "priv-only", "both": "seed-priv"}
SEED = bytes(range(64)).hex()
KEYS = ROOT / "tests/e2e/key_files"
# The seed in x-wing-secret.pem.
AGE_IDENTITY = "AGE-SECRET-KEY-PQ-1CUKP9Q7RN37JXHLKE42HQHZFX8FKGUJMC9GCVVNSJ9S9NCFW38ZQMVYFUU"


@pytest.fixture(scope="module")
def openssl():
    """An openssl that knows ML-KEM: the system's, or else conda-forge's."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pqkx"
    system = shutil.which("openssl")
    if system and "ML-KEM" in run(system, "list", "-kem-algorithms", status=None).stdout:
        return system
    program = cache / "openssl/bin/openssl"
    if not program.exists() and not shutil.which("micromamba"):
        pytest.skip("needs OpenSSL 3.5 or newer, or micromamba to fetch it")
    cache.mkdir(parents=True, exist_ok=True)
    fetch = 'test -x "$0" || micromamba create -qy -p "$1" -c conda-forge "openssl>=3.5,<4"'
    run("flock", cache, "sh", "-c", fetch, program, cache / "openssl", timeout=600)
    return program


def keygen(host, *flags, scheme="ml-kem-768", **options):
    files = ["--public-key", "pk", "--secret-key", "sk"]
    return host.pqkx("kem", "keygen", "--scheme", scheme, *files, *flags, **options)


def encaps(host, *flags, key="pk", **options):
    return host.pqkx("kem", "encaps", "--public-key", key, "--ciphertext", "ct", *flags, **options)


def decaps(host, *flags, key="sk", **options):
    return host.pqkx("kem", "decaps", "--secret-key", key, "--ciphertext", "ct", *flags, **options)


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


def flip(at):
    return lambda data: data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


def generate(host, openssl, scheme, form, encoding):
    """Has OpenSSL write their-sk and their-pk."""
    choice = ["-provparam", f"ml-kem.output_formats={form}", "-pkeyopt", f"hexseed:{SEED}"]
    files = ["-outform", encoding, "-out", "their-sk", "-outpubkey", "their-pk"]
    host.run(openssl, "genpkey", "-algorithm", scheme, *choice, *files)


@pytest.mark.parametrize("encoding", ["pem", "der"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_one_seed_gives_the_files_that_openssl_writes(host, openssl, scheme, encoding):
    for form, their_form in FORMS.items():
        generate(host, openssl, scheme, their_form, encoding)
        keygen(host, "--seed", SEED, "--format", encoding, "--secret-form", form, scheme=scheme)
        for name in ["pk", "sk"]:
            assert (host.folder / name).read_bytes() == (host.folder / f"their-{name}").read_bytes()


@pytest.mark.parametrize("form", [*FORMS.values(), "bare-seed", "bare-priv", "oqskeypair"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_key_that_openssl_writes_is_read(host, openssl, scheme, form):
    generate(host, openssl, scheme, form, "pem")
    files = ["-out", "ct", "-secret", "secret"]
    host.run(openssl, "pkeyutl", "-encap", "-pubin", "-inkey", "their-pk", *files)
    assert (
        decaps(host, key="their-sk").stdout.strip() == (host.folder / "secret").read_bytes().hex()
    )


@pytest.mark.parametrize("encoding", ["pem", "der"])
def test_openssl_decapsulates_with_our_key(host, openssl, encoding):
    keygen(host, "--format", encoding)
    secret = encaps(host).stdout.strip()
    host.run(openssl, "pkeyutl", "-decap", "-inkey", "sk", "-in", "ct", "-secret", "secret")
    assert (host.folder / "secret").read_bytes().hex() == secret


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("genpkey -algorithm X25519", "a key for 'X25519'"),
        ("genpkey -algorithm ML-KEM-768 -aes256 -pass pass:test", "encrypted"),
        ("req -x509 -newkey ed25519 -nodes -keyout k -subj /CN=a", "in a certificate"),
        ("ecparam -name prime256v1", "holds 'EC PARAMETERS'"),
    ],
)
def test_another_kind_of_file_is_named(host, openssl, command, message):
    host.run(openssl, *command.split(), "-out", "sk")
    assert message in decaps(host, status=1).stderr


def test_pem_is_read_as_people_save_it(host):
    keygen(host, "--format", "pem")
    secret = encaps(host).stdout
    public, text = ((host.folder / name).read_bytes() for name in ["pk", "sk"])
    for saved in [
        b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        text.replace(b"\n", b" \n").rstrip(),
        b"The hub's key\n\n" + public + text + b"ML-KEM-768 Private-Key:\n",
    ]:
        (host.folder / "sk").write_bytes(saved)
        assert decaps(host).stdout == secret


@pytest.mark.parametrize(
    ("flags", "damage", "message"),
    [
        ("--format der --secret-form both", flip(40), "disagree"),
        ("--format der --secret-form both", flip(-1), "disagree"),
        ("--format der --secret-form expanded", flip(28), "does not match its own public key"),
        ("", flip(0), "does not match its own public key"),
        ("--format der", flip(20), "neither a seed nor an expanded key"),
        ("--format der", lambda key: key[:-1], "85 bytes"),
        ("--format pem", lambda key: key[:-40], "cut short"),
        ("--format der --secret-form both", base64.b64encode, "of base64"),
    ],
)
def test_a_damaged_secret_key_is_refused(host, flags, damage, message):
    keygen(host, "--seed", SEED, *flags.split())
    encaps(host, "--scheme", "MLKEM768")
    edit(host.folder / "sk", damage)
    done = decaps(host, "--scheme", "ml-kem-768", status=1)
    assert message in done.stderr
    assert done.stdout == ""


def test_a_key_of_the_wrong_kind_or_scheme_is_named(host):
    keygen(host, "--format", "pem")
    assert "is a secret key" in encaps(host, key="sk", status=1).stderr
    assert "is a public key" in decaps(host, key="pk", status=1).stderr
    assert "of ml-kem-768, not of x-wing" in encaps(host, "--scheme", "xwing", status=1).stderr
    assert '"scheme":"ml-kem-768"' in encaps(host, "--json").stdout
    assert "ML-KEM" in keygen(host, "--format", "pem", scheme="x-wing", status=2).stderr
    assert "--format pem" in keygen(host, "--secret-form", "seed", status=2).stderr


@pytest.mark.parametrize(
    ("scheme", "secret_key", "flags", "public_keys"),
    [
        ("ml-kem-768", "ml-kem-768.seed", ["--scheme", "ml-kem-768"], "ml-kem-768-certificate.*"),
        ("x-wing", "x-wing-secret.pem", [], "x-wing-public.pem"),
        ("x-wing", "x-wing-secret.pem", [], "age-recipient.txt"),
    ],
)
def test_seeds_certificates_and_x_wings_forms_are_used(
    host, scheme, secret_key, flags, public_keys
):
    shutil.copy(KEYS / secret_key, host.folder / "sk")
    shutil.copy(KEYS / f"{scheme}.ct", host.folder / "ct")
    assert decaps(host, *flags).stdout == (KEYS / f"{scheme}.secret").read_text()
    secrets = [
        (encaps(host, key=key).stdout, decaps(host, *flags).stdout)
        for key in KEYS.glob(public_keys)
    ]
    assert {sent == got for sent, got in secrets} == {True}


def test_a_certificate_is_found_in_a_chain_and_a_request(host, openssl):
    keygen(host, "--format", "pem")
    for command in [
        "req -x509 -newkey ed25519 -nodes -keyout ca.key -subj /CN=ca -out ca",
        "x509 -new -subj /CN=a -force_pubkey pk -CA ca -CAkey ca.key -out chain",
        "x509 -in chain -addtrust serverAuth -trustout -out trusted",
        "req -new -key ca.key -subj /CN=a -out request",
        "pkcs12 -export -nocerts -inkey sk -passout pass: -out p12",
    ]:
        host.run(openssl, *command.split())
    edit(host.folder / "chain", lambda own: own + (host.folder / "ca").read_bytes())
    for name in "chain", "trusted":
        assert encaps(host, key=name).stdout == decaps(host).stdout
    assert "a key for 'ED25519'" in encaps(host, key="request", status=1).stderr
    assert "openssl pkcs12" in decaps(host, key="p12", status=1).stderr


def test_text_is_not_taken_for_a_seed(host):
    shutil.copy(KEYS / "ml-kem-768.ct", host.folder / "ct")
    for text in SEED, SEED[:64]:
        (host.folder / "sk").write_text(text)
        assert "bytes of hex" in decaps(host, "--scheme", "ml-kem-768", status=1).stderr
    assert "--scheme ml-kem-768" in decaps(host, key=KEYS / "ml-kem-768.seed", status=1).stderr


def test_an_identity_file_of_age_serves_as_both_keys(host):
    recipient = (KEYS / "age-recipient.txt").read_text().strip()
    (host.folder / "sk").write_text(f"\ufeff# public key: {recipient}\r\n{AGE_IDENTITY}\r\n")
    assert encaps(host, key="sk").stdout == decaps(host).stdout
    assert decaps(host).stdout == decaps(host, key=KEYS / "x-wing-secret.pem").stdout

    for command, text, message in [
        (encaps, recipient[:-1], "damaged or cut short"),
        (encaps, recipient[:99] + recipient[100] + recipient[99] + recipient[101:], "damaged"),
        (encaps, f"{recipient}\n{recipient}", "more than one age recipient"),
        (encaps, "age1" + "q" * 58, "no X-Wing recipient"),
        (encaps, AGE_IDENTITY, "no X-Wing recipient"),
        (decaps, recipient, "no X-Wing identity"),
        (decaps, AGE_IDENTITY[:-2] + "QQ", "damaged"),
    ]:
        (host.folder / "key").write_text(text)
        error = command(host, key="key", status=1).stderr
        assert message in error
        assert AGE_IDENTITY[20:30] not in error

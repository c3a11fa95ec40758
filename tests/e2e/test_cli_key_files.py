"""`pqkx kem` on ML-KEM keys in PEM and DER, by itself and against OpenSSL 3.5."""

import base64
import os
import shutil
from pathlib import Path

import pytest
from harness import run

SCHEMES = ["ml-kem-512", "ml-kem-768", "ml-kem-1024"]
# Ours, and OpenSSL's name for each.
FORMS = {"seed": "seed-only", "expanded": "priv-only", "both": "seed-priv"}
SEED = bytes(range(64)).hex()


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
        ("req -x509 -newkey ed25519 -nodes -keyout k -subj /CN=a", "holds 'CERTIFICATE'"),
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

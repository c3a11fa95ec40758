"""An etcd as people really run it: never compacted, with RBAC, or with a wrong certificate."""

import base64
import datetime
import ipaddress
import ssl
import urllib.error

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from etcds import Etcd, Hub, needs_etcd
from fleet import problems
from harness import wait_until

pytestmark = [pytest.mark.slow, needs_etcd]

TODAY = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
YESTERDAY = TODAY - datetime.timedelta(1)
EXPIRED, FUTURE = (-30, -1), (1, 30)


def issue(name, issuer=None, address="127.0.0.1", days=(-2, 30)):
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    start, end = (TODAY + datetime.timedelta(each) for each in days)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
    signer, signing_key = (issuer[0].subject, issuer[1]) if issuer else (subject, key)
    certificate = (
        x509.CertificateBuilder(signer, subject, key.public_key(), 1, start, end)
        .add_extension(x509.BasicConstraints(not issuer, None), True)
        .add_extension(names, False)
    )
    return certificate.sign(signing_key, hashes.SHA256()), key


def save(folder, authority, pair, certificate="cert.pem", key="key.pem"):
    pem = serialization.Encoding.PEM
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "ca.pem").write_bytes(authority[0].public_bytes(pem))
    if pair:
        (folder / certificate).write_bytes(pair[0].public_bytes(pem))
        (folder / key).touch(0o600)
        form = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        (folder / key).write_bytes(pair[1].private_bytes(pem, *form))
    return folder


AUTHORITY, OTHER = issue("authority"), issue("other")
SERVER, CLIENT = issue("server", AUTHORITY), issue("pqkx", AUTHORITY)


def etcd_with_tls(folder, server=SERVER):
    return Etcd(folder, certificates=save(folder, AUTHORITY, server, "server.pem", "server.key"))


@pytest.mark.parametrize(
    ("server", "trusted", "client", "cause"),
    [
        (SERVER, OTHER, CLIENT, "etcd/ca.pem did not sign etcd's certificate"),
        (
            issue("server", AUTHORITY, days=EXPIRED),
            AUTHORITY,
            CLIENT,
            f"etcd's certificate has expired, on {YESTERDAY:%F %T} UTC",
        ),
        (issue("server", AUTHORITY, days=FUTURE), AUTHORITY, CLIENT, "check this host's clock"),
        (issue("server", AUTHORITY, "127.0.0.2"), AUTHORITY, CLIENT, "is not for 127.0.0.1"),
        (
            SERVER,
            AUTHORITY,
            issue("pqkx", AUTHORITY, days=EXPIRED),
            f"etcd/cert.pem has expired, on {YESTERDAY:%F %T} UTC",
        ),
        (SERVER, AUTHORITY, issue("pqkx", OTHER), "etcd does not accept"),
        (SERVER, AUTHORITY, None, "etcd asks for a certificate"),
    ],
    ids=["authority", "expired", "early", "name", "ours-expired", "ours-unknown", "ours-missing"],
)
def test_a_wrong_certificate_is_named(new_host, tmp_path, server, trusted, client, cause):
    with etcd_with_tls(tmp_path / "etcd", server) as etcd:
        [host] = Hub(new_host, etcd.urls, size=1)
        save(host.dir / "etcd", trusted, client)
        host.start(listen="off")
        wait_until(lambda: cause in problems(host), cause, seconds=20, pause=0.2)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def test_a_user_confined_to_our_names_is_healthy(new_host, tmp_path):
    with etcd_with_tls(tmp_path / "etcd") as etcd:
        [host], [member] = Hub(new_host, etcd.urls, size=1), etcd.members
        folder = save(host.dir / "etcd", AUTHORITY, CLIENT)
        member.tls = ssl.create_default_context(cafile=folder / "ca.pem")
        member.tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        member.tls.load_cert_chain(folder / "cert.pem", folder / "key.pem")
        for name in "root", "pqkx":
            member.call("auth/user/add", name=name, options={"no_password": True})
            member.call("auth/role/add", name=name)
            member.call("auth/user/grant", user=name, role=name)
        ours = {"permType": "READWRITE", "key": encoded("pqkx/"), "range_end": encoded("pqkx0")}
        member.call("auth/role/grant", name="pqkx", perm=ours)
        member.call("auth/enable")

        host.start(listen="off")
        wait_until(lambda: host.json("status")["etcd"]["serving"], "service", pause=0.1)
        row = host.pqkx("status", "--check").stdout.partition(etcd.urls)[2].partition("\n")[0]
        assert "version ," not in row
        assert host.json("invite", "--endpoint", "hub.example")["token"]


def keeps(etcd, revision):
    try:
        return bool(etcd.members[0].call("kv/range", key=encoded("any"), revision=revision))
    except urllib.error.HTTPError as error:
        assert b"compacted" in error.read()
        return False


def test_an_etcd_that_nobody_compacts_is_compacted(new_host, tmp_path):
    with Etcd(tmp_path, flags=["--unsafe-no-fsync"]) as etcd:
        for _ in range(2010):
            etcd.put("pqkx/old", b"heartbeat")
        [host] = Hub(new_host, etcd.urls, size=1).start()
        wait_until(lambda: not keeps(etcd, 1000), "compaction", seconds=40, pause=0.5)
        assert keeps(etcd, 1500)
        assert problems(host) == ""

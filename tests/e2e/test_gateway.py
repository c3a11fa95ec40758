"""pqkx gateway: ETSI GS QKD 014 and SKIP, between two daemons."""

import base64
import hashlib
import socket
import ssl
import uuid
from contextlib import ExitStack

import pytest
from gateways import PSK, SMALLEST, Authority, Gateway, give_psk, start_gateways
from harness import ROOT, run, wait_until

NOT_FOUND = (400, {"message": "one or more keys specified are not found on KME"})


@pytest.fixture
def gateways(new_host):
    a, b = start_gateways(new_host)
    assert b.ask("router-a/status")[1]["stored_key_count"] == 128
    yield a, b
    assert [gateway.process.stop() for gateway in (a, b)] == [0, 0]


@pytest.fixture
def gateway(server, closed_address):
    """One whose peer is down."""
    server.pqkx("peer", "add", "bob", "--fingerprint", "a" * 64, "--endpoint", closed_address)
    gateway = Gateway(server, "router-a", "router-b", "bob")
    yield gateway
    assert gateway.process.stop() == 0


def ids_of(keys):
    return {"key_IDs": [{"key_ID": key["key_ID"]} for key in keys]}


def ask_with_psk(gateway, path, identity, key=PSK, cipher="PSK-AES256-GCM-SHA384"):
    """The status, or None if TLS failed."""
    flags = ["-psk", key, "-psk_identity", identity, "-cipher", cipher, "-tls1_2", "-quiet"]
    command = ["openssl", "s_client", "-connect", gateway.address, *flags]
    reply = run(*command, input=f"GET {path} HTTP/1.0\r\n\r\n", status=None).stdout
    return int(reply.split()[1]) if reply else None


def test_etsi_keys_go_both_ways_once_and_only_to_their_device(gateways):
    for master, slave in gateways, reversed(gateways):
        slave.add('[local."third.example"]')
        third = slave.ca.issue("third.example")
        order = {"number": 128, "size": 512, "extension_mandatory": [], "unknown": 1}
        status, made = master.ask(f"{slave.local}/enc_keys", order)
        assert status == 200
        keys, path = made["keys"], f"{master.local}/dec_keys"
        assert len({base64.b64decode(key["key"])[32:] for key in keys}) == 128
        assert str(uuid.UUID(keys[0]["key_ID"])) == keys[0]["key_ID"]

        assert slave.ask(path, ids_of(keys), device=third) == NOT_FOUND
        assert slave.ask(path, ids_of([*keys[1:], {"key_ID": str(uuid.uuid4())}])) == NOT_FOUND
        assert slave.ask(path, ids_of(keys[1:])) == (200, {"keys": keys[1:]})
        assert slave.ask(path, ids_of(keys[:2])) == NOT_FOUND
        assert slave.ask(f"{path}?key_ID={keys[0]['key_ID'].upper()}") == (200, {"keys": keys[:1]})

        logs = master.process.stderr + slave.process.stderr
        assert keys[0]["key_ID"].replace("-", "") in logs
        assert keys[0]["key"] not in logs


def test_the_labels_are_the_specified_ones(gateways):
    a, b = gateways
    (key,) = a.ask("router%2Db/enc_keys")[1]["keys"]
    label = "etsi-" + hashlib.sha256(b"router-a\0router-b").hexdigest()[:32]
    claim = ["key", "claim", "--peer", "alice", "--label"]
    secret = b.host.json(*claim, label, "--id", key["key_ID"].replace("-", ""))["secret"]
    assert base64.b64decode(key["key"]).hex() == secret
    key = a.ask("/key?remoteSystemID=bob")[1]
    assert b.host.json(*claim, "skip", "--id", key["keyId"])["secret"] == key["key"]
    assert len(secret) == len(key["key"]) == 64


def test_skip_keys_go_both_ways_once(gateways):
    for one, other in gateways, reversed(gateways):
        assert one.ask("/capabilities")[1]["remoteSystemID"] == [other.host.name]
        _, key = one.ask(f"/key?remoteSystemID={other.host.name}&size=128")
        assert len(key["key"]) == len(key["keyId"]) == 32
        path = f"/key/{key['keyId']}?remoteSystemID={one.host.name}"
        assert other.ask(path) == (200, key)
        assert other.ask(path)[0] == 400
    draws = {one.ask("/entropy?minentropy=128")[1]["randomStr"] for _ in range(2)}
    assert [len(draw) for draw in draws] == [32, 32]


def test_the_lifetime_is_a_setting(gateways):
    _, b = gateways
    b.file.write_text('key_lifetime = "10h"\n' + b.file.read_text())
    status, reply = b.ask("router-a/enc_keys")
    assert status == 503
    assert "not 36000" in reply["message"]


def test_each_wrong_request_gets_its_status_and_a_message(gateway):
    enc, dec, one_id = "router-b/enc_keys", "router-b/dec_keys", {"key_ID": str(uuid.uuid4())}
    for path, body, status, message in [
        (enc, '{"number": 1', 400, "cut short"),
        (enc, "[]", 400, "JSON object"),
        (enc, "[" * 30_000, 400, "the body"),
        (enc, b'{"a": "\xff"}', 400, "the body"),
        (enc, {"size": 129}, 400, "size shall be a multiple of 8"),
        (enc, {"size": 1e300}, 400, "from 128 to 512"),
        (enc, {"number": 0}, 400, "from 1 to 128"),
        (enc, {"number": 129}, 400, "from 1 to 128"),
        (enc, {"number": 1.5}, 400, "whole number"),
        (enc, {"number": "1"}, 400, "whole number"),
        (enc, {"extension_mandatory": [{"a": 1}]}, 400, "not all extension_mandatory parameters"),
        (enc, {"additional_slave_SAE_IDs": ["c"]}, 400, "only one slave"),
        (enc, " " * 1_000_000, 400, "32768 of body"),
        (enc + "?" + "a" * 9000, None, 400, "8192 bytes of headers"),
        (enc + "?size=-8", None, 400, "from 128"),
        (enc + "?number=1&number=2", None, 400, "twice"),
        (enc + "?number=%", None, 400, "hex digits"),
        (dec, None, 400, "key_IDs"),
        (dec, {"key_IDs": [1]}, 400, "UUID"),
        (dec, {"key_IDs": [one_id] * 2}, 400, "twice"),
        (dec, {"key_IDs": [one_id] * 129}, 400, "from 1 to 128"),
        ("router-%ff%0a/status", None, 400, r"router-\xff\x0a"),
        ("router-b/other", None, 404, "expected"),
        ("router-b/status", "{}", 405, "GET"),
        (enc, None, 503, "peer 'bob'"),
        ("/key", None, 400, "remoteSystemID"),
        ("/key?remoteSystemID=carol", None, 400, "remoteSystemID"),
        ("/key?remoteSystemID=bob&size=8", None, 400, "size"),
        ("/key/12?remoteSystemID=bob", None, 400, "32 hex digits"),
        ("/entropy?minentropy=9000", None, 400, "minentropy"),
        ("/", None, 404, "expected"),
        ("/key?remoteSystemID=bob", "", 405, "GET"),
        ("/key?remoteSystemID=bob", None, 500, "peer 'bob'"),
    ]:
        got, reply = gateway.ask(path, body)
        assert (got, message in reply["message"]) == (status, True), (path, reply)

    assert gateway.ask("router-b/status")[0] == 200
    gateway.host.daemon.stop()
    assert gateway.ask("router-b/status")[0] == 503
    gateway.host.start()
    assert gateway.ask("router-b/status")[0] == 200


def test_only_the_devices_in_the_file_are_served(gateway, tmp_path):
    for device in Authority(tmp_path, "ca").issue("router-a"), ():
        with pytest.raises(OSError):
            gateway.ask("router-b/status", device=device)
    other = gateway.ca.issue("router-c")
    for path in "router-b/status", "/capabilities", "/entropy":
        assert gateway.ask(path, device=other)[0] == 401

    gateway.add('[remote.router-d]\npeer = "dave"\n[local.router-c]\nremotes = ["router-d"]')
    assert gateway.ask("router-b/enc_keys", device=other)[0] == 401
    assert gateway.ask("/key?remoteSystemID=bob", device=other)[0] == 400
    assert gateway.ask("/capabilities", device=other)[1]["remoteSystemID"] == ["dave"]

    # By SKIP it could now fetch keys that were made for a device which it may not reach.
    gateway.add('[remote.router-e]\npeer = "dave"')
    assert gateway.ask("/capabilities", device=other)[1]["remoteSystemID"] == []
    assert gateway.ask("/key?remoteSystemID=dave", device=other)[0] == 400


def test_a_pre_shared_key_works_with_forward_secrecy(gateway):
    cipher = "DHE-PSK-AES256-GCM-SHA384"
    try:
        ssl.create_default_context().set_ciphers(cipher)
    except ssl.SSLError:
        pytest.skip(f"needs an OpenSSL with {cipher}, which a hardened system may leave out")
    give_psk(gateway, "cisco")
    assert ask_with_psk(gateway, "/capabilities", "cisco", cipher=cipher) == 200


def test_a_pre_shared_key_serves_skip_alone(gateway):
    assert ask_with_psk(gateway, "/capabilities", "router-a") is None
    give_psk(gateway, "cisco")
    assert ask_with_psk(gateway, "/capabilities", "cisco") == 200
    assert ask_with_psk(gateway, "/api/v1/keys/router-b/status", "cisco") == 401
    assert ask_with_psk(gateway, "/capabilities", "cisco", key="ab" * 32) is None
    assert ask_with_psk(gateway, "/capabilities", "router-a") is None
    assert gateway.ask("/capabilities", device=gateway.ca.issue("cisco"))[0] == 401

    gateway.file.write_text("")
    give_psk(gateway, "cisco")
    assert ask_with_psk(gateway, "/entropy", "cisco") == 200


def test_files_take_effect_with_no_restart_and_never_fail_open(gateway, tmp_path):
    def own_certificate():
        with ExitStack() as held:
            connection = gateway.connect()
            held.callback(connection.close)
            return connection.sock.getpeercert()["serialNumber"]

    old = own_certificate()
    gateway.ca.issue("gateway")
    renewed = own_certificate()
    assert renewed != old
    gateway.ca.issue("next")[0].rename(gateway.host.folder / "gateway.pem")
    assert own_certificate() == renewed
    assert "keeping the old certificate" in gateway.process.stderr

    text, early = gateway.file.read_text(), gateway.connect()
    gateway.file.write_text(text.replace("[local.router-a]", ""))
    assert gateway.ask("/entropy", connection=early)[0] in (401, 503)
    assert gateway.ask("/entropy")[0] == 401

    gateway.file.write_text(text + "[[broken")
    with pytest.raises(OSError):
        gateway.ask("/entropy")
    assert "serving nobody" in gateway.process.stderr
    gateway.file.write_text(text)
    assert gateway.ask("/entropy")[0] == 200

    gateway.file.write_text(text.replace("ca.pem", str(Authority(tmp_path, "new").pem)))
    with pytest.raises(OSError):
        gateway.ask("/entropy")


def test_callers_that_say_nothing_keep_no_device_out(gateway):
    host, port = gateway.address.split(":")
    gateway.add("[local.router-c]")
    with ExitStack() as held:
        silent = [
            held.enter_context(socket.create_connection((host, port), 60)) for _ in range(130)
        ]
        assert silent[0].recv(1) == b""
        for _ in range(32):
            held.callback(gateway.connect().close)
        assert gateway.ask("/entropy")[0] == 503
        assert gateway.ask("/entropy", device=gateway.ca.issue("router-c"))[0] == 200
    wait_until(lambda: gateway.ask("/entropy")[0] == 200)


@pytest.mark.slow
def test_a_request_that_dribbles_is_cut_off(gateway):
    connection = gateway.connect().sock
    connection.sendall(b"GET /entropy HTTP/1.1\r\nX: ")

    def is_closed():
        try:
            connection.sendall(b"a")
        except (ConnectionError, ssl.SSLError):
            return True

    wait_until(is_closed, pause=0.2)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('client_ca = "ca.pem"', "", "client_ca: set certificate, private_key and client_ca"),
        ("client_ca", "client_cas", "did you mean 'client_ca'"),
        ('peer = "bob"', "", 'line 7: remote.router-b: add the line peer = "NAME"'),
        ("local.router-a", "local.r1.example", "unknown setting 'local.r1.example'"),
        ("[local.router-a]", '[local.a]\nremotes = ["c"]', "no [remote] section is named 'c'"),
        ("[local.router-a]", "[local.a]\nremotes = []", "local.a.remotes"),
        ("[local.router-a]", '[local.a]\npsk_file = "ca.key"', "32 to 128 hex digits"),
        ('"ca.pem"', '"ca.key"', "expected certificates in PEM"),
        ('"gateway.key"', '"ca.key"', "expected the certificate of"),
        ('"gateway.key"', '"gateway.pem"', "open to other users"),
        ('"gateway.pem"', '"missing.pem"', "missing.pem: No such file"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(host, old, new, message):
    Authority(host.folder, "ca").issue("gateway")[0].chmod(0o644)
    (host.folder / "gateway.toml").write_text(SMALLEST.replace("8443", "0").replace(old, new))
    assert message in host.pqkx("gateway", "--config", "gateway.toml", status=1).stderr


@pytest.mark.slow
def test_the_manual_page_formats_without_a_warning():
    assert run("groff", "-man", "-ww", "-z", ROOT / "docs/pqkx-gateway.8").stderr == ""

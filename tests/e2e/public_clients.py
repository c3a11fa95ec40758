"""The gateway under other people's clients, from PyPI. `.ci/full routers` runs it."""

import json
import sys

from gateways import PSK, Authority, give_psk, start_gateways
from harness import run

PUBLIC_CLIENTS = """import json, sys
from etsi_qkd_014_client import QKD014Client
from skip_qkd import MTLSConfig, PSKConfig, SkipQKDClient

psk, *ends = json.loads(sys.argv[1])

def etsi(end, device="device"):
    return QKD014Client(end["address"], *end[device], end["ca"])

# With a pre-shared key alone, skip-qkd 1.0.0 fails before it connects. With both, it asks for
# TLS 1.3, in which Python 3.11 fails against any server that takes the key, `openssl s_server` too.
# So it offers a key that the gateway does not know, and the certificate must count.
def skip(end, with_psk):
    certificate = MTLSConfig(end["ca"], *end["device"])
    key = PSKConfig("unknown", bytes.fromhex(psk)) if with_psk else None
    return SkipQKDClient(end["address"], "gateway", certificate, key)

def refused(call, text):
    try:
        call()
    except (OSError, RuntimeError) as error:
        return text in str(error)

for one, other in ends, ends[::-1]:
    assert etsi(one).get_status(other["name"])[1].master_sae_id == one["name"]
    for order in {}, {"number": 3, "size": 128}:
        made = etsi(one).get_key(other["name"], **order)[1].keys
        claim = one["name"], [key.key_id for key in made]
        assert refused(lambda: etsi(other, "untrusted").get_key_with_key_IDs(*claim), "")
        assert etsi(other, "third").get_key_with_key_IDs(*claim)[0] == 401
        claimed = etsi(other).get_key_with_key_IDs(*claim)[1].keys
        assert [key.key for key in claimed] == [key.key for key in made] != []
        assert etsi(other).get_key_with_key_IDs(*claim)[0] == 400

    for with_psk in False, True:
        assert skip(one, with_psk).capabilities()["remoteSystemID"] == [other["system"]]
        assert len(skip(one, with_psk).entropy()["randomStr"]) == 64
        key = skip(one, with_psk).request_key(other["system"])
        claim = key["keyId"], one["system"]
        assert skip(other, with_psk).fetch_key_by_id(*claim) == key
        assert refused(lambda: skip(other, with_psk).fetch_key_by_id(*claim), " 400 ")
print("passed")
"""


def test_the_public_clients_get_equal_keys_in_both_directions(new_host, tmp_path):
    gateways = start_gateways(new_host)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    run(python, "-m", "pip", "install", "etsi-qkd-014-client", "skip-qkd", timeout=600)
    ends = []
    for gateway in gateways:
        give_psk(gateway, "cisco")
        ends.append(
            {
                "name": gateway.local,
                "system": gateway.local,
                "address": gateway.address,
                "ca": gateway.ca.pem,
                "device": gateway.device,
                "third": gateway.ca.issue("router-c"),
                "untrusted": Authority(tmp_path, "ca").issue(gateway.local),
            }
        )
    done = run(python, "-c", PUBLIC_CLIENTS, json.dumps([PSK, *ends], default=str))
    assert done.stdout == "passed\n"

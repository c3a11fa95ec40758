"""200 real daemons and one hub. Only tests/large-fleet runs this file."""

from concurrent.futures import ThreadPoolExecutor

from fleet import invite, join
from harness import wait_until
from wire import Client

SIZE = 200


def test_a_fleet_joins_at_once_gets_keys_and_outlasts_a_new_identity(new_host):
    hub = new_host("hub").start()
    token = invite(hub, "--uses", SIZE, "--rotate", "5s", "--instant")["token"]
    sensors = [new_host(f"s{number}") for number in range(SIZE)]

    def on_all(act, at_once=8):
        with ThreadPoolExecutor(at_once) as pool:
            return list(pool.map(act, sensors))

    on_all(lambda sensor: sensor.start(listen="off"))
    on_all(lambda sensor: join(sensor, token), at_once=SIZE)
    hubs = Client(hub.socket)
    clients = {sensor: Client(sensor.socket) for sensor in sensors}
    wait_until(lambda: sum(peer.HasField("key") for peer in hubs.status().peers) == SIZE, pause=0.2)
    wait_until(lambda: all(each.peer("hub").HasField("key") for each in clients.values()))
    keys = {sensor: hubs.create(sensor.name) for sensor in sensors}

    watches = [client.watch("hub", timeout=None) for client in clients.values()]
    watches += [hubs.watch(sensor.name, timeout=None) for sensor in sensors]
    with ThreadPoolExecutor(len(watches)) as pool:
        # Each ends at the first state without a key.
        gaps = [pool.submit(all, (state.HasField("key") for state in watch)) for watch in watches]
        try:
            new = hub.json("init", "--next")["fingerprint"]
            on_all(lambda sensor: sensor.pqkx("peer", "set", "hub", "--next-fingerprint", new))
            hub.pqkx("init", "--switch")
            wait_until(
                lambda: all(each.peer("hub").switched for each in clients.values()), pause=0.5
            )
            on_all(lambda sensor: sensor.pqkx("peer", "set", "hub", "--fingerprint", new))
            last = {peer.key.id for peer in hubs.status().peers}
            wait_until(lambda: not last & {peer.key.id for peer in hubs.status().peers}, pause=0.2)
            assert not any(gap.done() for gap in gaps)
        finally:
            for watch in watches:
                watch.cancel()

    for sensor, key in keys.items():
        assert clients[sensor].claim("hub", key.id).secret == key.secret
    assert hub.json("status")["healthy"]

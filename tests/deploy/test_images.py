import json
import os
import re
import shlex
import uuid

import pytest
from engine import (
    ARCHITECTURES,
    NATIVE,
    ROOT,
    SANDBOX,
    VERSION,
    await_listening,
    compose_command,
    docker,
    run,
    wait_until,
)

# The processors of the Pi 3, the Pi 4 and the Pi 2. QEMU's default has every extension.
MODELS = {"arm64": ["cortex-a53", "cortex-a72"], "armhf": ["cortex-a7"]}
MACHINES = [(arch, "max") for arch in ARCHITECTURES]
MACHINES += [(arch, model) for arch in ARCHITECTURES for model in MODELS.get(arch, [])]


def on(arch, model="max"):
    return (*SANDBOX, f"--env=QEMU_CPU={model}", f"pqkx:{arch}")


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_image_is_healthy_without_root_and_keeps_its_identity(start, arch):
    labelled = docker("inspect", "--format={{.Architecture}}", f"pqkx:{arch}")
    assert labelled == arch.replace("armhf", "arm")

    first = start("--health-interval=2s", *on(arch))
    health = "--format={{.State.Health.Status}}"
    wait_until(lambda: docker("inspect", health, first) == "healthy", "it is healthy")
    assert docker("exec", first, "id", "-un") == "pqkx"
    assert docker("exec", first, "sh", "-c", "command -v cc c++ cmake protoc || true") == ""
    fingerprint = docker("exec", first, "pqkx", "id")
    docker("stop", first)
    assert docker("wait", first) == "0"

    second = start(f"--volumes-from={first}", *on(arch))
    await_listening(second)
    assert f"fingerprint {fingerprint}" in docker("logs", second)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_image_and_programs_name_the_version(arch):
    label = '--format={{index .Config.Labels "org.opencontainers.image.version"}}'
    assert docker("inspect", label, f"pqkx:{arch}") == VERSION
    for program in "pqkx", "pqkxd":
        assert VERSION in docker("run", "--rm", *on(arch), program, "--version").split()


@pytest.mark.parametrize(
    ("arch", "folders", "spool"),
    [
        *((arch, ["/etc/pqkx"], "/etc/pqkx/spool") for arch in ARCHITECTURES),
        (NATIVE, ["/etc/pqkx", "/var/lib/pqkx"], "/var/lib/pqkx/spool"),
        (NATIVE, ["/etc/pqkx", "/var/spool/pqkx"], "/var/spool/pqkx"),
    ],
)
def test_a_new_container_keeps_joined_peers_and_waiting_keys(start, tmp_path, arch, folders, spool):
    volumes = []
    for number, folder in enumerate(folders):
        run("install", "-d", "-o", "7448", "-g", "7448", tmp_path / str(number))
        volumes.append(f"--volume={tmp_path / str(number)}:{folder}")
    first = start(*volumes, *on(arch))
    await_listening(first)
    join = """pqkx invite --endpoint 127.0.0.1 >/dev/shm/token; pqkx init --dir /dev/shm/pi
        pqkx join --dir /dev/shm/pi --name pi --token-file /dev/shm/token
        setsid -f pqkxd --dir /dev/shm/pi --listen off >/dev/null 2>&1"""
    docker("exec", first, "sh", "-ec", f"umask 077; {join}")
    seal = "echo hello | pqkx seal --dir /dev/shm/pi --peer hub --label test | base64"
    sealed = wait_until(lambda: docker("exec", first, "sh", "-c", seal), "a message is sealed")
    docker("rm", "--force", "--volumes", first)

    second = start(*volumes, *on(arch))
    await_listening(second)
    peers = json.loads(docker("exec", second, "pqkx", "status", "--json"))["peers"]
    assert [peer["name"] for peer in peers] == ["pi"]
    docker("exec", second, "test", "-s", f"{spool}/keys.db")
    opening = ("exec", "-i", second, "sh", "-c", "base64 -d | pqkx open --peer pi --label test")
    assert docker(*opening, input=sealed) == "hello"
    docker(*opening, input=sealed, status=1)


def test_health_check_fails_without_a_daemon(start):
    quick = ("--health-interval=1s", "--health-start-period=1ms", "--health-retries=1")
    idle = start(*quick, *on(NATIVE), "sleep", "300")
    health = "--format={{.State.Health.Status}}"
    wait_until(lambda: docker("inspect", health, idle) == "unhealthy", "it is unhealthy")


@pytest.mark.parametrize("role", ["daemon", "client"])
@pytest.mark.parametrize(("arch", "model"), [one for one in MACHINES if one[0] != NATIVE])
def test_handshake_across_architectures_in_every_scheme(start, network, arch, model, role):
    serving, calling = on(arch, model), on(NATIVE)
    if role == "client":
        serving, calling = calling, serving
    daemon = start(f"--network={network}", "--network-alias=daemon", "--no-healthcheck", *serving)
    await_listening(daemon)
    status = json.loads(docker("exec", daemon, "pqkx", "status", "--json"))

    handshake = ["pqkx", "handshake", "daemon", "--scheme=all", "--timeout=120s", "--json"]
    handshake += ["--fingerprint", status["fingerprint"]]
    printed = docker(
        "run", "--rm", f"--network={network}", "--no-healthcheck", *calling, *handshake
    )
    results = json.loads(printed)["results"]

    assert "x-wing" in status["schemes"]
    assert {row["scheme"] for row in results} == set(status["schemes"])
    assert [row for row in results if row["failures"] or not row["key_id"]] == []


@pytest.mark.parametrize(("arch", "model"), [one for one in MACHINES if one[1] != "max"])
def test_processor_model_takes_effect(arch, model):
    def capabilities(model):
        shown = docker("run", "--rm", *on(arch, model), "env", "LD_SHOW_AUXV=1", "true")
        return [line for line in shown.splitlines() if line.startswith("AT_HWCAP")]

    assert capabilities(model) != capabilities("max")


def test_compose_example_delivers_a_key_and_again_after_a_restart():
    compose = compose_command("deploy/compose.yaml")
    env = {**os.environ, "PQKX_IMAGE": f"pqkx:{NATIVE}"}
    try:
        for _ in range(2):
            assert "hold the same key" in run(*compose, "run", "--rm", "-T", "deliver", env=env)
            run(*compose, "down", env=env)
    finally:
        run(*compose, "down", "--volumes", env=env)


# An application's image has the program, but not the daemon's folder, variables or user.
APPLICATION = f"""FROM pqkx:{NATIVE} AS full
USER 0
RUN cp -a --parents /usr /lib* /bin /tmp
FROM scratch
COPY --from=full /tmp /
USER 1000:1000
"""


@pytest.fixture
def from_page(tmp_path):
    """Gives the commands of docs/docker.md, each by a word that it has.

    They have names of this test's own, and no published port.
    """
    name = f"pqkx-test-{uuid.uuid4().hex[:8]}"
    page = (ROOT / "docs/docker.md").read_text().replace("\\\n", "")

    def command(marker):
        line = re.search(f"(?m)^docker .*{marker}.*", page)[0]
        line = re.sub(r"(--name |-v |exec )pqkx", rf"\1{name}", line)
        line = line.replace("-p 7448:7448", "").replace("pqkx:amd64", f"pqkx:{NATIVE}")
        line = line.replace("/var/lib/pqkx-apps", str(tmp_path / "apps"))
        return shlex.split(re.sub("[A-Z]+_IMAGE", name, line))

    try:
        docker("build", "--tag", name, "-", input=APPLICATION)
        run("install", "-d", "-o", "7448", "-g", "7448", tmp_path / "apps")
        yield command
    finally:
        docker("rm", "--force", "--volumes", f"{name}d")
        docker("volume", "rm", "--force", name, f"{name}-socket")
        docker("rmi", "--force", name)


def test_an_application_reaches_the_daemon_as_the_page_says(from_page):
    await_listening(run(*from_page("--name pqkxd")))
    application = [*from_page("YOUR_IMAGE"), "pqkx", "status"]
    assert run(*from_page("pqkx id")) in run(*application)
    run(*(word for word in application if word != "--group-add=7448"), status=1)


def test_two_containers_each_get_only_their_own_keys(from_page):
    await_listening(run(*from_page(":/run/pqkx-apps")))
    users = {"billing": "1000", "orders": "1001"}

    def command(marker, app, user):
        return [
            users[user] if word == "1000" else word.replace("billing", app)
            for word in from_page(marker)
        ]

    def on_daemon(script):
        return run(*from_page("pqkx id")[:3], "sh", "-ec", script)

    bob = "--dir /etc/pqkx/bob"
    on_daemon(f"""pqkx init {bob}; pqkx peer add hub {bob} --fingerprint $(pqkx id) \\
            --endpoint 127.0.0.1 --rotate 1h --instant
        pqkx peer add bob --fingerprint $(pqkx id {bob})
        setsid -f pqkxd {bob} --listen off >/dev/null 2>&1""")
    wait_until(lambda: '"ready":true' in on_daemon("pqkx status --json"), "the pair has keys")
    for app in users:
        run(*command("app add", app, app))

    def calls(app, user, label):
        """What create, claim, watch, and the watch that lists all peers print."""
        key = json.loads(on_daemon(f"pqkx key new {bob} --peer hub --label {label} --json"))
        script = f"""exec 2>&1; use='--peer bob --label {label}'
            pqkx key new $use --json; pqkx key claim $use --id {key["id"]} --json
            timeout 3 pqkx key watch $use
            timeout 3 pqkx key watch --peer '*' --label {label} --template 'secret {{hex}}' \\
                --exec 'cat >>/dev/shm/keys'; cat /dev/shm/keys"""
        return key, run(*command("BILLING_IMAGE", app, user), "sh", "-c", script).splitlines()

    for one, other in [("billing", "orders"), ("orders", "billing")]:
        key, lines = calls(one, one, one)
        assert ["secret" in line for line in lines] == [True] * 4, lines
        assert key["secret"] in lines[1]
        assert ["may not use" in line for line in calls(one, one, other)[1]] == [True] * 4
        assert ["another user" in line for line in calls(other, one, other)[1]] == [True] * 4

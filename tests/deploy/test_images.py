import json
import os
import re
import shlex
import shutil
import uuid

import pytest
from engine import ARCHITECTURES, NATIVE, ROOT, SANDBOX, await_listening, docker, run, wait_until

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
    docker("exec", first, "touch", "/var/lib/pqkx/written")
    assert docker("exec", first, "sh", "-c", "command -v cc c++ cmake protoc || true") == ""
    fingerprint = docker("exec", first, "pqkx", "id")
    docker("stop", first)
    assert docker("wait", first) == "0"

    second = start(f"--volumes-from={first}", *on(arch))
    await_listening(second)
    assert f"fingerprint {fingerprint}" in docker("logs", second)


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
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    compose += ["-f", ROOT / "deploy/compose.yaml", "-p", f"pqkx-test-{uuid.uuid4().hex[:8]}"]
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


def test_an_application_reaches_the_daemon_as_the_page_says():
    name = f"pqkx-test-{uuid.uuid4().hex[:8]}"
    page = (ROOT / "docs/docker.md").read_text().replace("\\\n", "")

    def command(marker):
        """The page's, with names of this test's own and no published port."""
        line = re.search(f"(?m)^docker run .*{marker}.*", page)[0]
        line = re.sub(r"(--name|-v) pqkx", rf"\1 {name}", line).replace("-p 7448:7448", "")
        return shlex.split(line.replace("pqkx:amd64", f"pqkx:{NATIVE}").replace("YOUR_IMAGE", name))

    try:
        docker("build", "--tag", name, "-", input=APPLICATION)
        daemon = run(*command("--name pqkxd"))
        await_listening(daemon)
        application = [*command("YOUR_IMAGE"), "pqkx", "status"]
        assert docker("exec", daemon, "pqkx", "id") in run(*application)
        run(*(word for word in application if word != "--group-add=7448"), status=1)
    finally:
        docker("rm", "--force", "--volumes", f"{name}d")
        docker("volume", "rm", "--force", name, f"{name}-socket")
        docker("rmi", "--force", name)

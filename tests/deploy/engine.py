"""Calls Docker."""

import os
import shutil
import subprocess
import time
import uuid
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION = (ROOT / "version.txt").read_text().strip()
ARCHITECTURES = os.environ.get("PQKX_ARCHITECTURES", "amd64 arm64 armhf").split()
SANDBOX = ("--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges")


def run(*command, status=0, **options):
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=1800, check=False, **options
    )
    assert status in (None, done.returncode), (
        f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    )
    return done.stdout.strip()


def docker(*arguments, **options):
    return run("docker", *arguments, **options)


def compose_command(file):
    """The first words of a Compose command, for a project of the test's own."""
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    return [*compose, "-f", ROOT / file, "-p", f"pqkx-test-{uuid.uuid4().hex[:8]}"]


def wait_until(condition, what):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + 180
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.3)
    return value


def await_listening(container):
    wait_until(lambda: "listening on" in docker("logs", container), "the daemon listens")


NATIVE = docker("version", "--format={{.Server.Arch}}")

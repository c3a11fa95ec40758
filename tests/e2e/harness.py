"""Runs the real programs. A Host is one machine: a folder, a socket and perhaps a daemon."""

import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PQKX_BUILD", ROOT / "build/release")).resolve()
PQKX = BUILD / "bin/pqkx"
PQKXD = BUILD / "bin/pqkxd"

# Only a failing test waits this long.
PATIENCE_SECONDS = 60


def wait_until(condition, what="the condition", seconds=PATIENCE_SECONDS, pause=0.01):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(pause)
    return value


def run(*command, status=0, timeout=PATIENCE_SECONDS, **options):
    """Runs a command to its end, and checks its exit status unless `status` is None."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=timeout, **options)
    assert status in (None, done.returncode), (
        f"{' '.join(words)} exited with {done.returncode}\n{done.stdout}{done.stderr}"
    )
    return done


class Process:
    """A program in the background. Its output goes to files, so it never waits for a reader."""

    def __init__(self, command, log_stem, **options):
        self.expected_to_end = False  # The test has ended it, or waited for its end.
        self._stdout, self._stderr = Path(f"{log_stem}.out"), Path(f"{log_stem}.err")
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self.popen = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                **options,
            )

    @property
    def stdout(self):
        return self._stdout.read_text(errors="replace")

    @property
    def stderr(self):
        return self._stderr.read_text(errors="replace")

    @property
    def running(self):
        return self.popen.poll() is None

    def json_lines(self):
        return [json.loads(line) for line in self.stdout.split("\n")[:-1]]

    def wait_for(self, pattern):
        """Returns the first match of a regular expression in either output."""

        def search():
            running = self.running
            match = re.search(pattern, self.stdout + self.stderr)
            assert match or running, f"exited before printing {pattern!r}\n{self.stderr}"
            return match

        return wait_until(search, repr(pattern))

    def send(self, signal_number):
        if signal_number not in (signal.SIGHUP, signal.SIGSTOP, signal.SIGCONT):
            self.expected_to_end = True
        self.popen.send_signal(signal_number)
        if signal_number == signal.SIGSTOP:  # Its threads run on until one has taken the signal.
            os.waitid(os.P_PID, self.popen.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def wait(self):
        self.expected_to_end = True
        return self.popen.wait(PATIENCE_SECONDS)

    def stop(self, signal_number=signal.SIGTERM):
        """Returns the exit status."""
        self.send(signal_number)
        return self.wait()


class Host:
    """`prefix` goes before each command, as in `ip netns exec NAME`."""

    def __init__(self, name, folder, prefix=(), build=BUILD):
        self.name = name
        self.folder = folder
        self.prefix = list(prefix)
        self.bin = build / "bin"
        self.dir = folder / "etc"
        self.socket = self.dir / "api.sock"
        self.env = {**os.environ, "PQKX_DIR": str(self.dir), "PQKX_SOCKET": str(self.socket)}
        self.daemon = None
        self.etcd = None  # URLs, which make its daemon a replica.
        self.address = None  # HOST:PORT, once a daemon has started.
        self.pid = None  # Of a process in its namespaces, once it is isolated.
        self.processes = []
        self._daemons = []
        self._reserved_port = None
        folder.mkdir()

    def run(self, *command, **options):
        return run(*self.prefix, *command, **{"env": self.env, "cwd": self.folder, **options})

    def pqkx(self, *arguments, **options):
        return self.run(self.bin / "pqkx", *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.pqkx(*arguments, "--json", **options).stdout)

    def spawn(self, *command, **options):
        """Starts a program that ends with the test, at the latest."""
        log_stem = self.folder / f"process-{len(self.processes)}"
        options = {"env": self.env, "cwd": self.folder, **options}
        self.processes.append(Process([*self.prefix, *command], log_stem, **options))
        return self.processes[-1]

    def isolate(self):
        """From now on its commands have their own network, mounts and /run. Needs root."""
        hold = "mount -t tmpfs tmpfs /run && ip link set lo up && echo ready && exec sleep 1d"
        holder = self.spawn("unshare", "--net", "--mount", "sh", "-c", hold)
        holder.wait_for("ready")
        self.pid = holder.popen.pid
        self.prefix = ["nsenter", f"--target={self.pid}", "--net", "--mount", f"--wd={self.folder}"]
        return self

    def start(self, *flags, listen=None, **options):
        """Starts pqkxd, on the port that it had before if this is a restart."""
        listen = listen or self.address or self._reserve_address()
        if self.etcd:
            self.pqkx("init")
            flags = (*flags, "--etcd", self.etcd)
        self.daemon = self.spawn(self.bin / "pqkxd", "--listen", listen, *flags, **options)
        self._daemons.append(self.daemon)
        address = self.daemon.wait_for(r"(?m)^listening on (\S+)\n")[1]
        self.address = None if listen == "off" else address
        return self

    def _reserve_address(self):
        """The daemon can listen there, but no test in parallel is given it while that is down."""
        self._reserved_port = socket.socket()
        self._reserved_port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reserved_port.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{self._reserved_port.getsockname()[1]}"

    @property
    def port(self):
        return int(self.address.rpartition(":")[2])

    @property
    def fingerprint(self):
        """Makes the identity if there is none."""
        return self.json("init")["fingerprint"]

    def add_peer(self, other, *flags):
        """With an endpoint, if the other's daemon has started."""
        endpoint = ["--endpoint", other.address] if other.address else []
        self.pqkx("peer", "add", other.name, "--fingerprint", other.fingerprint, *endpoint, *flags)

    def close(self):
        """Ends every program, and prints the logs, which pytest shows if the test failed.

        Unless the test has ended it, a daemon must still be running, and must stop cleanly.
        """
        try:
            for daemon in self._daemons:
                if daemon.expected_to_end:
                    continue
                assert daemon.running, f"{self.name}'s daemon died: {daemon.popen.returncode}"
                daemon.send(signal.SIGCONT)
                status = daemon.stop()
                assert status == 0, f"{self.name}'s daemon exited with {status} on SIGTERM"
        finally:
            for process in reversed(self.processes):
                process.stop(signal.SIGKILL)
                print(f"--- {self.name}: {' '.join(process.popen.args)}\n{process.stderr[-4000:]}")
            if self._reserved_port:
                self._reserved_port.close()


def install(prefix):
    """One at a time, since installing also writes in the build folder."""
    run("flock", BUILD, "cmake", "--install", BUILD, "--prefix", prefix, timeout=300)
    return prefix


def build_outside(source, prefix):
    """Builds a CMake project against the installation in `prefix`, and returns its build folder."""
    build = source / "build"
    run(
        "cmake",
        "-S",
        source,
        "-B",
        build,
        "-G",
        "Ninja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        timeout=300,
    )
    run("cmake", "--build", build, timeout=600)
    return build

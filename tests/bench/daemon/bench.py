"""What the daemon's benchmarks share. Importing it makes the end-to-end tests' tools importable."""

import os
import signal
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "e2e"))

from harness import Host


@contextmanager
def hosts(**options):
    """Yields `new_host(name)`. Every process ends with the block."""
    made = []
    with tempfile.TemporaryDirectory(prefix="pqkx-") as folder:

        def new_host(name):
            made.append(Host(name, Path(folder) / name, **options))
            return made[-1]

        try:
            yield new_host
        finally:
            for host in made:
                for process in host.processes:
                    process.stop(signal.SIGKILL)


def cpu_seconds(process):
    fields = Path(f"/proc/{process.popen.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def report(*rows):
    """Prints rows of (what, figure, whether it meets its target), and exits 1 if one does not."""
    for what, figure, met in rows:
        print(f"{what:<48}{figure:>28}{'' if met else '  MISSED'}")
    sys.exit(0 if all(met for *_, met in rows) else 1)

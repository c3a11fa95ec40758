"""Where the daemon's socket is, by the pqkx program's rules, and why it cannot be used."""

import os
import socket
from pathlib import Path

import grpc

from pqkx._errors import Error, PermissionDeniedError, UnavailableError, from_rpc

_SERVICE_DIR = Path("/etc/pqkx")
_SERVICE_SOCKET = Path("/run/pqkx/api.sock")


def _absolute_from(variable: str) -> Path | None:
    path = Path(os.environ.get(variable, ""))
    return path if path.is_absolute() else None


def _user_dir() -> Path | None:
    if os.geteuid() == 0:
        return None
    if base := _absolute_from("XDG_CONFIG_HOME"):
        return base / "pqkx"
    home = _absolute_from("HOME")
    return home / ".config/pqkx" if home else None


def default_socket() -> Path:
    if named := os.environ.get("PQKX_SOCKET"):
        return Path(named)
    own = _user_dir()
    if named := os.environ.get("PQKX_DIR"):
        folder = Path(os.path.abspath(named))
    elif own and (os.path.exists(own) or not os.path.exists(_SERVICE_DIR)):
        folder = own
    else:
        folder = _SERVICE_DIR
    if folder == _SERVICE_DIR:
        return _SERVICE_SOCKET
    runtime = _absolute_from("XDG_RUNTIME_DIR")
    return runtime / "pqkx/api.sock" if runtime and folder == own else folder / "api.sock"


def why_closed(path: Path) -> Error | None:
    """Why the socket cannot be opened, which gRPC does not say. None if it can be."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except BlockingIOError:
            pass
        except PermissionError:
            return PermissionDeniedError(f"may not open {path}; join the group that owns it")
        except OSError as error:
            return UnavailableError(
                f"no daemon at {path}: {error.strerror or error}; start pqkxd, or set PQKX_SOCKET"
            )
    return None


def check_open(path: Path) -> None:
    # After a failure, gRPC refuses calls for a while even if the daemon is back. So calls wait
    # for the connection, and this keeps them from waiting for a daemon that is not there.
    if error := why_closed(path):
        raise error


def explain(path: Path, failure: grpc.RpcError) -> Error:
    lost = failure.code() == grpc.StatusCode.UNAVAILABLE
    return (lost and why_closed(path)) or from_rpc(failure)

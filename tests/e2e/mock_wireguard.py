"""Stands in for wireguard-go: an interface wg0, behind WireGuard's control socket."""

import base64
import socket
import threading
from contextlib import suppress

PUBLIC_KEY = "A" * 43 + "="


class MockWireGuard:
    """`keys` has each peer's pre-shared key by its public key. It starts with one peer."""

    def __init__(self, host):
        self.keys = {PUBLIC_KEY: b""}
        self.history = []  # Every key that has been written.
        self.requests = []
        self.fault = None
        self.before_set = lambda: None
        self.socket = host.folder / "wg0.sock"
        host.env["PQKX_WIREGUARD_SOCKETS"] = str(host.folder)
        self._listener = socket.create_server(str(self.socket), family=socket.AF_UNIX)
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def key(self):
        return self.keys[PUBLIC_KEY]

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection):
        with suppress(OSError, ValueError), connection, connection.makefile() as stream:
            lines = iter(lambda: stream.readline().strip(), "")
            (verb, _), *settings = [line.split("=") for line in lines]
            self.requests.append(verb)
            if self.fault in ("hangs", f"hangs on {verb}"):
                stream.read()
            elif self.fault == "fails":
                connection.sendall(b"errno=-1\n\n")
            elif self.fault == "talks nonsense":
                connection.sendall(f"public_key={self.key.hex()}zz\nerrno=0\n\n".encode())
            elif self.fault != "hangs up":
                reply = self._get() if verb == "get" else self._set(settings)
                connection.sendall(f"{reply}errno=0\n\n".encode())

    def _get(self):
        return "".join(
            f"public_key={base64.b64decode(peer).hex()}\npreshared_key={key.hex() or '0' * 64}\n"
            "protocol_version=1\n"
            for peer, key in list(self.keys.items())
        )

    def _set(self, settings):
        self.before_set()
        for name, value in settings:
            if name == "public_key":
                peer, may_create = base64.b64encode(bytes.fromhex(value)).decode(), True
            elif name == "update_only":
                may_create = False
            elif self.fault != "does nothing" and (may_create or peer in self.keys):
                self.keys[peer] = bytes.fromhex(value)
                self.history.append(self.keys[peer])
        return ""

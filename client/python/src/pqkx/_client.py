import os
import urllib.parse
from collections.abc import Generator
from pathlib import Path
from typing import Self

import grpc

from pqkx import _errors, _socket
from pqkx._fork import ForkGuard
from pqkx._key import Key, key_from_message
from pqkx._watch import Watch
from pqkx.v1 import keys_pb2

_SERVICE = "/pqkx.v1.KeyService/"
_LOCAL_TIMEOUT = 30
# The daemon follows the link, and by default gives up within ten minutes.
_LONGEST_KEY_CREATION = 660


def _check_length(length: int) -> None:
    if not 16 <= length <= 64:
        raise _errors.InvalidArgumentError(f"length must be 16 to 64 bytes, not {length}")


class Client:
    """Talks to the local daemon. Any thread may use it, and it outlasts the daemon's restarts.

    Without `socket`, it looks where the pqkx program does. `timeout`, in seconds, bounds each
    call, and the wait for a watch's first item. Without one, create_key waits for as long as the
    link to the peer makes progress, and the rest wait 30 seconds.

    It belongs to the process that made it: in a forked child, its calls and watches raise
    FailedPreconditionError. Do not fork while a watch is open.
    """

    def __init__(
        self, socket: str | os.PathLike[str] | None = None, *, timeout: float | None = None
    ):
        self.socket = Path(socket or _socket.default_socket()).absolute()
        self._timeout = _LOCAL_TIMEOUT if timeout is None else timeout
        self._creation_timeout = _LONGEST_KEY_CREATION if timeout is None else timeout
        self._fork = ForkGuard()
        self._channel = grpc.insecure_channel(
            "unix:" + urllib.parse.quote(os.fsencode(self.socket)),
            options=[
                ("grpc.default_authority", "localhost"),
                ("grpc.enable_http_proxy", 0),
                ("grpc.enable_retries", 0),
                ("grpc.initial_reconnect_backoff_ms", 100),
                ("grpc.max_reconnect_backoff_ms", 100),
                ("grpc.use_local_subchannel_pool", 1),
            ],
        )

    def close(self) -> None:
        """Ends every call and watch. In a forked child it leaves the parent's connection alone."""
        if not self._fork.forked:
            self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def create_key(
        self, peer: str, label: str, *, length: int = 32, lifetime: float = 300, fresh: bool = False
    ) -> Key:
        """Returns once the peer can claim the key, which it keeps for `lifetime` seconds.

        If the pair has instant keys, that takes no traffic, and the key may last longer. `fresh`
        insists on a handshake of its own.
        """
        _check_length(length)
        if not 0 < lifetime < 2**32:
            raise _errors.InvalidArgumentError(f"lifetime must be some seconds, not {lifetime}")
        request = keys_pb2.CreateKeyRequest(peer=peer, label=label, length=length, fresh=fresh)
        request.lifetime.FromNanoseconds(round(lifetime * 1e9))
        reply = self._call("CreateKey", request.SerializeToString(), self._creation_timeout)
        created = keys_pb2.CreateKeyResponse.FromString(reply)
        return key_from_message(created.key, instant=created.instant)

    def claim_key(self, peer: str, label: str, key_id: str, *, request_id: str = "") -> Key:
        """Takes a key that the peer created, once.

        Repeating a claim with the same non-empty `request_id` gets the same key for 30 seconds.
        """
        request = keys_pb2.ClaimKeyRequest(
            peer=peer, label=label, key_id=key_id, request_id=request_id
        )
        reply = self._call("ClaimKey", request.SerializeToString(), self._timeout)
        return key_from_message(keys_pb2.ClaimKeyResponse.FromString(reply).key)

    def watch_key(
        self, peer: str, label: str, *, length: int = 32
    ) -> Generator[Key | None, None, None]:
        """Yields the rotating key now, then each change. None means that no key is in force.

        A slow reader gets the newest key. Expiry is timed here too, so a daemon that hangs cannot
        keep a key alive. After an exception, stop using the last key and watch again.
        """
        _check_length(length)
        request = keys_pb2.WatchKeyRequest(peer=peer, label=label, length=length)
        self._fork.check()
        self._check_socket()
        stream = self._channel.unary_stream(_SERVICE + "WatchKey")(
            request.SerializeToString(), wait_for_ready=True
        )
        try:
            for key in Watch(stream).changes(self._timeout):
                yield key
                self._fork.check()
        except grpc.RpcError as failure:
            raise self._explain(failure) from None
        finally:
            if not self._fork.forked:
                stream.cancel()

    def _call(self, method: str, request: bytes, timeout: float) -> bytes:
        self._fork.check()
        self._check_socket()
        try:
            reply: bytes = self._channel.unary_unary(_SERVICE + method)(
                request, timeout=timeout, wait_for_ready=True
            )
        except grpc.RpcError as failure:
            raise self._explain(failure) from None
        return reply

    def _check_socket(self) -> None:
        # After a failure, gRPC refuses calls for a while even if the daemon is back. So calls wait
        # for the connection, and this keeps them from waiting for a daemon that is not there.
        if error := _socket.why_closed(self.socket):
            raise error

    def _explain(self, failure: grpc.RpcError) -> _errors.Error:
        lost = failure.code() == grpc.StatusCode.UNAVAILABLE
        return (lost and _socket.why_closed(self.socket)) or _errors.from_rpc(failure)

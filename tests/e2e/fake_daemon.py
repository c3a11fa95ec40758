"""A KeyService whose rotating keys, and their lifetimes, the test chooses."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
from pqkx.v1 import keys_pb2


class FakeDaemon:
    def __init__(self, socket):
        self._changed = threading.Condition()
        self._reply = keys_pb2.WatchKeyResponse()
        self.requests = []
        self.gives_boot_time = True
        self.fingerprint = b"hub".hex().ljust(64, "a")  # Of "hub", the one peer in WatchKeys.
        socket.parent.mkdir(exist_ok=True)
        watch = grpc.unary_stream_rpc_method_handler(self._watch)
        watch_all = grpc.unary_stream_rpc_method_handler(self._watch_all)
        create = grpc.unary_unary_rpc_method_handler(self._tell_time_allowed)
        service = grpc.method_handlers_generic_handler(
            "pqkx.v1.KeyService", {"WatchKey": watch, "WatchKeys": watch_all, "CreateKey": create}
        )
        self._server = grpc.server(ThreadPoolExecutor(16), [service])
        self._server.add_insecure_port(f"unix:{socket}")
        self._server.start()

    def rotate(self, secret=None, seconds=3600, waited=0):
        """Returns the new key. Like a daemon that hangs, this never reports its expiry.

        With `waited`, the message is as if it had lain in a buffer for that many seconds.
        """
        key = keys_pb2.Key(id=os.urandom(16).hex(), secret=secret or os.urandom(32))
        key.expires_in.FromMilliseconds(round(seconds * 1000))
        expires = time.clock_gettime(time.CLOCK_BOOTTIME) + seconds - waited
        if self.gives_boot_time:
            key.expires_at_boottime.FromMilliseconds(round(expires * 1000))
        self._publish(keys_pb2.WatchKeyResponse(key=key))
        return key

    def withdraw(self):
        self._publish(keys_pb2.WatchKeyResponse())

    def stop(self):
        self._server.stop(None).wait()
        self.withdraw()

    def _publish(self, reply):
        with self._changed:
            self._reply = reply
            self._changed.notify_all()

    def _tell_time_allowed(self, request, context):
        """Answers with a key that lasts as long as its caller would have waited."""
        key = keys_pb2.Key(id="0" * 32, secret=bytes(32))
        key.expires_in.FromSeconds(round(context.time_remaining()))
        if self.gives_boot_time:
            key.expires_at_boottime.FromSeconds(2**32)
        return keys_pb2.CreateKeyResponse(key=key).SerializeToString()

    def _watch(self, request, context):
        self.requests.append(keys_pb2.WatchKeyRequest.FromString(request))
        for reply in self._replies(context):
            yield reply.SerializeToString()

    def _watch_all(self, request, context):
        self.requests.append(keys_pb2.WatchKeysRequest.FromString(request))
        for reply in self._replies(context):
            key = reply.key if reply.HasField("key") else None
            change = keys_pb2.PeerKey(peer="hub", key=key, fingerprint=self.fingerprint)
            yield keys_pb2.WatchKeysResponse(changes=[change]).SerializeToString()

    def _replies(self, context):
        sent = None
        while context.is_active():
            with self._changed:
                if self._reply is sent:
                    self._changed.wait(1)
                    continue
                sent = self._reply
            yield sent

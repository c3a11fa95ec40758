"""Keys shared with another host, from the pqkx daemon on this one.

with pqkx.Client() as client:
    key = client.create_key("bob", "backup")            # On one host; send it key.id.
    same = client.claim_key("alice", "backup", key_id)  # On the other.
"""

from pqkx import aio
from pqkx._client import Client
from pqkx._errors import (
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
)
from pqkx._key import Key, Peer, PeerKey

__all__ = [
    "Client",
    "DeadlineExceededError",
    "Error",
    "FailedPreconditionError",
    "InvalidArgumentError",
    "Key",
    "NotFoundError",
    "Peer",
    "PeerKey",
    "PermissionDeniedError",
    "ResourceExhaustedError",
    "UnauthenticatedError",
    "UnavailableError",
    "aio",
]

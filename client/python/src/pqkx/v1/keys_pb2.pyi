from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ClaimKeyRequest(_message.Message):
    __slots__ = ["key_id", "label", "peer", "request_id"]
    KEY_ID_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    PEER_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    key_id: str
    label: str
    peer: str
    request_id: str
    def __init__(self, peer: _Optional[str] = ..., label: _Optional[str] = ..., key_id: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class ClaimKeyResponse(_message.Message):
    __slots__ = ["key"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    key: Key
    def __init__(self, key: _Optional[_Union[Key, _Mapping]] = ...) -> None: ...

class CreateKeyRequest(_message.Message):
    __slots__ = ["fresh", "label", "length", "lifetime", "peer"]
    FRESH_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    LIFETIME_FIELD_NUMBER: _ClassVar[int]
    PEER_FIELD_NUMBER: _ClassVar[int]
    fresh: bool
    label: str
    length: int
    lifetime: _duration_pb2.Duration
    peer: str
    def __init__(self, peer: _Optional[str] = ..., label: _Optional[str] = ..., length: _Optional[int] = ..., lifetime: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., fresh: bool = ...) -> None: ...

class CreateKeyResponse(_message.Message):
    __slots__ = ["attempts", "instant", "key"]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    INSTANT_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    attempts: int
    instant: bool
    key: Key
    def __init__(self, key: _Optional[_Union[Key, _Mapping]] = ..., attempts: _Optional[int] = ..., instant: bool = ...) -> None: ...

class Key(_message.Message):
    __slots__ = ["expires_at", "expires_at_boottime", "expires_in", "id", "secret"]
    EXPIRES_AT_BOOTTIME_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_AT_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_IN_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    SECRET_FIELD_NUMBER: _ClassVar[int]
    expires_at: _timestamp_pb2.Timestamp
    expires_at_boottime: _duration_pb2.Duration
    expires_in: _duration_pb2.Duration
    id: str
    secret: bytes
    def __init__(self, id: _Optional[str] = ..., secret: _Optional[bytes] = ..., expires_in: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., expires_at_boottime: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., expires_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class WatchKeyRequest(_message.Message):
    __slots__ = ["label", "length", "peer"]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    PEER_FIELD_NUMBER: _ClassVar[int]
    label: str
    length: int
    peer: str
    def __init__(self, peer: _Optional[str] = ..., label: _Optional[str] = ..., length: _Optional[int] = ...) -> None: ...

class WatchKeyResponse(_message.Message):
    __slots__ = ["key"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    key: Key
    def __init__(self, key: _Optional[_Union[Key, _Mapping]] = ...) -> None: ...

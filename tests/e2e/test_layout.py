"""Imports run one way, as docs/internals.md says."""

import re

import pytest
from harness import ROOT

# Each folder, and the folders whose headers it must not include.
FORBIDDEN = {
    "core": ["common", "client", "server", "tests"],
    "core/simd": ["core/curve", "core/hash", "core/ring", "core/schemes", "core/catalog"],
    "core/hash": ["core/ring", "core/schemes", "core/catalog"],
    "core/curve": ["core/kem", "core/schemes", "core/catalog"],
    "core/ring": ["core/schemes", "core/catalog"],
    "core/schemes": ["core/catalog", "core/handshake"],
    "core/handshake": ["core/simd", "core/ring", "core/schemes"],
    "common": ["client", "server", "tests"],
    "client": ["server", "tests"],
    "server": ["client", "tests"],
    "server/rpc": ["server/port", "server/system"],
    "server/node": ["server/etcd", "server/replica", "server/store", "server/system"],
    "server/store": ["server/etcd", "server/replica", "server/system"],
    "server/replica": ["server/etcd", "server/store", "server/system"],
    "server/system": ["server/etcd", "server/replica", "server/port"],
}

# Where the compiler looks, in its order. `core/common` comes before the top-level `common`.
SEARCHED = ["core", "core/include", "common/include", "client/lib/include", "client", "."]


def includes(folder):
    """Each source in the folder, with each of the project's headers that it names."""
    for source in (ROOT / folder).rglob("*"):
        if source.suffix not in (".h", ".cc"):
            continue
        for name in re.findall(r'(?m)^#include ["<](.+?)[">]', source.read_text()):
            places = (place / name for place in [source.parent, *map(ROOT.joinpath, SEARCHED)])
            if header := next((place for place in places if place.is_file()), None):
                yield source.relative_to(ROOT), header.resolve().relative_to(ROOT)


@pytest.mark.parametrize("folder", FORBIDDEN)
def test_a_folder_includes_nothing_from_those_above_it(folder):
    found = list(includes(folder))
    assert found
    assert [
        f"{source} includes {header}"
        for source, header in found
        if any(map(header.is_relative_to, FORBIDDEN[folder]))
    ] == []

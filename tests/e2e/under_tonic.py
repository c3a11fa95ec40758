"""The port under Rust's gRPC client. `tests/tonic/run` builds that, and runs this."""

import os


def test_tonic_calls_each_kind_of_method(server):
    done = server.run(os.environ["PQKX_TONIC_CLIENT"], f"http://{server.address}")
    assert done.stdout == "passed\n"

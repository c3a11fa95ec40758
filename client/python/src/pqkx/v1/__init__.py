"""Made from keys.proto, and kept here so that installing the package needs no protoc.

To make it again, with the oldest protoc that is supported (3.21), from the top of the tree:

    protoc -I proto --python_out=client/python/src --pyi_out=client/python/src \\
        --plugin=protoc-gen-grpc=/usr/bin/grpc_python_plugin --grpc_out=client/python/src \\
        pqkx/v1/keys.proto
"""

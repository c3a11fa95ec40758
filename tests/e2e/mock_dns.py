"""Usage: mock_dns.py ANSWER WORKING_ADDRESS [SILENT_ADDRESS...]

Name servers on port 53. The working one gives the IPv4 address ANSWER for every name.
"""

import socket
import struct
import sys

TYPE_A, CLASS_IN = 1, 1
REPLY_FLAGS = 0x8180
POINTER_TO_QUESTION = 0xC00C
HEADER_BYTES = 12


def reply(query, answer):
    after_name = query.index(0, HEADER_BYTES) + 1
    is_a = struct.unpack_from("!H", query, after_name)[0] == TYPE_A
    header = query[:2] + struct.pack("!5H", REPLY_FLAGS, 1, is_a, 0, 0)
    record = struct.pack("!3HIH4s", POINTER_TO_QUESTION, TYPE_A, CLASS_IN, 0, 4, answer)
    return header + query[HEADER_BYTES : after_name + 4] + (record if is_a else b"")


def main(answer, *addresses):
    servers = [socket.socket(socket.AF_INET, socket.SOCK_DGRAM) for _ in addresses]
    for server, address in zip(servers, addresses, strict=True):
        server.bind((address, 53))
    print("ready", flush=True)
    while True:
        query, client = servers[0].recvfrom(512)
        servers[0].sendto(reply(query, socket.inet_aton(answer)), client)


if __name__ == "__main__":
    main(*sys.argv[1:])

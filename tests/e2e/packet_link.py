"""Two hosts in network namespaces of their own, joined by a link that carries each IP packet.

The link is a pair of TUN devices with a thread between them, so the kernel's TCP meets the delay
and the loss itself, and nothing depends on netem. It needs root.
"""

import fcntl
import heapq
import itertools
import os
import random
import select
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from harness import Host, run

NEAR_IP, FAR_IP = "192.0.2.1", "192.0.2.2"

TUNSETIFF = 0x400454CA
IFF_TUN_NO_PI = 0x1001
TCP, SYN, ACK = 6, 0x02, 0x10

_device_numbers = itertools.count()


@dataclass(frozen=True)
class Shape:
    """Rate and loss apply to each direction. The queue before the link has no limit."""

    rtt: float = 0  # In seconds.
    kbit: float = 0  # 0 is unlimited.
    loss: float = 0
    mtu: int = 1500  # A larger packet vanishes, with no ICMP.

    def sending_time(self, size: float) -> float:
        return size * 8 / (self.kbit * 1000) if self.kbit else 0


@dataclass(frozen=True)
class Packet:
    time: float  # When it was sent, by time.monotonic().
    outbound: bool  # From the near host.
    size: int
    ip_version: int
    near_port: int | None = None  # For TCP over IPv4.
    opens: bool = False  # A SYN from the near host.

    @staticmethod
    def parse(data: bytes, outbound: bool) -> "Packet":
        now, version = time.monotonic(), data[0] >> 4
        if version != 4 or data[9] != TCP:
            return Packet(now, outbound, len(data), version)
        source, destination, flags = struct.unpack_from("!HH9xB", data, (data[0] & 15) * 4)
        opens = outbound and flags & (SYN | ACK) == SYN
        return Packet(now, outbound, len(data), version, source if outbound else destination, opens)


class PacketLink:
    """The near host is behind a NAT, which lets through only the connections that it saw open.

    IPv6 gets no further than the link, as on a network that advertises it and does not route it.
    """

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.cut = False  # While true, every packet vanishes.
        self.packets: list[Packet] = []  # All that were sent, whether or not they arrived.
        self._mapped_ports: set[int | None] = set()
        self._random = random.Random(1)

    def forget_connections(self) -> None:
        self._mapped_ports.clear()

    def _passes(self, packet: Packet) -> bool:
        if self.cut or packet.ip_version != 4 or packet.size > self.shape.mtu:
            return False
        if packet.opens:
            self._mapped_ports.add(packet.near_port)
        return packet.near_port in self._mapped_ports

    def carry(self, near: int, far: int, stop: int) -> None:
        """Relays between two TUN descriptors until `stop` is readable."""
        idle_from = {near: 0.0, far: 0.0}
        flying: list[tuple[float, int, int, bytes]] = []  # Arrival, order, destination, packet.
        while True:
            wait = max(flying[0][0] - time.monotonic(), 0) if flying else None
            ready = select.select([near, far, stop], [], [], wait)[0]
            if stop in ready:
                return
            for source in ready:
                data = os.read(source, 65536)
                packet = Packet.parse(data, outbound=source == near)
                self.packets.append(packet)
                if not self._passes(packet):
                    continue
                sending_from = max(idle_from[source], packet.time)
                idle_from[source] = sending_from + self.shape.sending_time(packet.size)
                if self._random.random() >= self.shape.loss:
                    arrival = idle_from[source] + self.shape.rtt / 2
                    destination = far if packet.outbound else near
                    heapq.heappush(flying, (arrival, len(self.packets), destination, data))
            while flying and flying[0][0] <= time.monotonic():
                _, _, destination, data = heapq.heappop(flying)
                os.write(destination, data)


def _attach(host: Host, address: str, cleanup: ExitStack) -> int:
    """Gives the host the device `link0`, and returns the descriptor of its other side."""
    name = f"pq{os.getpid()}-{next(_device_numbers)}"
    tun = os.open("/dev/net/tun", os.O_RDWR)
    cleanup.callback(os.close, tun)
    fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN_NO_PI))
    run("ip", "link", "set", name, "netns", host.isolate().pid)
    # With no link-local address the device sends nothing unasked. CUBIC is what Debian and Pi OS
    # use, whatever this machine does.
    commands = f"""link set {name} name link0 addrgenmode none
        link set link0 up
        address add {address}/32 dev link0
        route add 192.0.2.0/24 dev link0 congctl cubic"""
    host.run("ip", "-batch", "-", input=commands)
    return tun


@contextmanager
def joined(near: Host, far: Host, shape: Shape) -> Iterator[PacketLink]:
    """From now on the hosts' commands run at NEAR_IP and FAR_IP, and reach only each other."""
    link = PacketLink(shape)
    with ExitStack() as cleanup:
        ends = _attach(near, NEAR_IP, cleanup), _attach(far, FAR_IP, cleanup)
        stop = os.eventfd(0)
        cleanup.callback(os.close, stop)
        relay = threading.Thread(target=link.carry, args=(*ends, stop))
        relay.start()
        cleanup.callback(relay.join)
        cleanup.callback(os.eventfd_write, stop, 1)
        yield link

"""The cases. Each is given how many seconds to watch, and yields the rows of its result."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

from packet_link import Shape
from pair import Pair, over, pause, wait_for

Row = tuple[str, str, bool]  # What, its figure, and whether that meets the target.

GOOD = Shape(rtt=0.1, kbit=1000)
HOUR = 3600
MONTH = 30 * 24 * HOUR
MB = 1e6

# TCP's, the fetch of the hub's public key, Offer and Answer, and Confirm and Done.
FIRST_ROUND_TRIPS = 4
# How long a key outlives its interval.
GRACE_SECONDS = 60


def first_key_bytes() -> int:
    """Counted on a good link, so that resending on a bad one cannot raise the floor."""
    with over(GOOD) as pair:
        pair.rotate("120s")
        return pair.bytes_between(0, pair.agree())


def long_round_trip(rtt: float, seconds: float) -> Iterator[Row]:
    shape, size = Shape(rtt=rtt, kbit=25), first_key_bytes()
    floor = FIRST_ROUND_TRIPS * rtt + shape.sending_time(size)
    yield f"floor, for {size} bytes", f"{floor:.1f} s", True
    with over(shape) as pair:
        pair.rotate("120s")
        agreed = pair.agree(min(seconds, 180))
        took = agreed - pair.connections()[0]
        yield "first key", f"{took:.1f} s, {took / floor:.2f} of the floor", took <= 1.5 * floor

        connections = len(pair.connections())
        history = pair.watch(seconds)
        # An interval counts from a rotation's start, less 1% of jitter. A look can be 2 s late.
        gaps = [b - a for a, b in pairwise([agreed - took, *history.changes])]
        early = sum(gap < 0.99 * 120 - 2 for gap in gaps)
        yield "unplanned rotations", f"{early} of {len(gaps)}", early == 0 and not history.lapsed
        reconnections = len(pair.connections()) - connections
        yield "reconnections", str(reconnections), reconnections == 0


def bad_link(shape: Shape, seconds: float) -> Iterator[Row]:
    with over(shape) as pair:
        pair.rotate("120s")
        took = pair.agree(min(seconds, 300)) - pair.connections()[0]
        yield "first key", f"{took:.1f} s", True
        history = pair.watch(seconds)
        counts = f"{len(history.changes)}; {len(pair.connections())}"
        yield "rotations; connections", counts, True
        yield "a host was without a key", "yes" if history.lapsed else "never", not history.lapsed
        # They always differ while a rotation's last message travels.
        longest = history.longest_disagreement
        yield "longest disagreement", f"{longest:.0f} s", longest < GRACE_SECONDS


def rotation_bytes() -> int:
    """Of one that connects, shakes hands and closes. One on an open connection takes fewer."""
    with over(GOOD) as pair:
        pair.rotate("5s", "--keepalive", "off")
        wait_for(lambda: len(pair.connections()) >= 5, "fifth rotation", 60)
        return max(pair.bytes_between(*span) for span in pairwise(pair.connections()[1:]))


def idle(keepalive: str | None, target_mb: float, seconds: float) -> Iterator[Row]:
    """A month is 720 rotations, and the pings at the rate that was seen between two of them."""
    with over(GOOD) as pair:
        pair.rotate("1h", *(["--keepalive", keepalive] if keepalive else []))
        agreed = pair.agree()
        pause(seconds)
        pings = [start for start in pair.bursts() if start > agreed]
        size = pair.bytes_between(pings[0], math.inf) if pings else 0
    # Up to the last ping, so that only whole periods count.
    ping_mb = size / (pings[-1] - agreed) * MONTH / MB if pings else 0
    if pings:
        period = (pings[-1] - agreed) / len(pings)
        figure = f"{size / len(pings):.0f} bytes every {period:.0f} s"
        yield f"pings, {ping_mb:.1f} MB a month", figure, True
    else:
        yield "pings", "none seen", keepalive == "off"
    rotation = rotation_bytes()
    rotation_mb = rotation * MONTH / HOUR / MB
    yield f"rotations, {rotation_mb:.1f} MB a month", f"{rotation} bytes each", True
    yield "a month", f"{ping_mb + rotation_mb:.1f} MB", ping_mb + rotation_mb <= target_mb


def hidden_restart(keepalive: str | None, seconds: float) -> Iterator[Row]:
    """The worst case for a keepalive: the hub loses its key just after it was heard from."""
    with over(GOOD) as pair:
        pair.rotate("1h", *(["--keepalive", keepalive] if keepalive else []))
        started = pair.agree()
        pause(1)  # For the handshake's last acknowledgements.
        hide_a_restart(pair, 0)
        yield "agreed again after", f"{pair.agree(seconds) - started:.0f} s", True


def failing_hub(fault: Callable[[Pair], object], seconds: float) -> Iterator[Row]:
    """A month of the last attempt and the wait that follows it.

    The back-off only grows, so one that has not yet reached its longest makes the figure too high.
    """
    with over(GOOD) as pair:
        fault(pair)
        pair.rotate("1h")
        pause(seconds + 60)
        now, attempts = time.monotonic(), pair.attempts()
        spans = list(pairwise([*attempts, now]))
        start, end = max(spans[-2:], key=lambda span: span[1] - span[0])
        size = pair.bytes_between(start, end)
        yield "attempts; bytes in all", f"{len(attempts)}; {pair.bytes_between(0, now)}", True
    wait = f"{end - start:.0f} s{' or more' if end == now else ''}"
    yield "the last attempt", f"{size} bytes in {wait}", True
    month_mb = size / (end - start) * MONTH / MB
    yield "a month", f"{month_mb:.1f} MB", month_mb <= 30


def refusing_hub(seconds: float) -> Iterator[Row]:
    """Each attempt costs a handshake, so the waits are longer, and take longer to show."""
    return failing_hub(lambda pair: pair.hub.pqkx("peer", "remove", "sensor"), 2.3 * seconds)


def hide_a_restart(pair: Pair, partition_seconds: float) -> None:
    """The NAT forgets the connection too, or the hub's kernel would go on to close it."""
    pair.link.cut = True
    pair.link.forget_connections()
    pair.restart(pair.hub, partition_seconds)
    pair.link.cut = False


def recovery(_seconds: float) -> Iterator[Row]:
    """From the end of each fault until both hold the same key again."""
    with over(GOOD) as pair:
        faults: dict[str, Callable[[], None]] = {
            "the sensor killed": partial(pair.restart, pair.sensor),
            "the hub killed": partial(pair.restart, pair.hub),
            "the hub down for 13 s": partial(pair.restart, pair.hub, 13),
            "the hub down for 70 s": partial(pair.restart, pair.hub, 70),
        }
        for length in 0, 4, 9, 14, 20, 33, 70:
            faults[f"a cut of {length} s hides a restart"] = partial(hide_a_restart, pair, length)
        pair.rotate("120s")
        pair.agree()
        for what, fault in faults.items():
            pause(2)
            fault()
            ended = time.monotonic()
            took = pair.agree() - ended
            yield what, f"{took:.1f} s", took <= 10


def cut(pair: Pair) -> None:
    pair.link.cut = True


CASES: dict[str, Callable[[float], Iterator[Row]]] = {
    **{f"rtt-{rtt}s": partial(long_round_trip, rtt) for rtt in (8, 3.2, 2, 0.6, 0.05)},
    "rate-2.4kbit": partial(bad_link, Shape(rtt=1, kbit=2.4)),
    "loss-5%": partial(bad_link, Shape(rtt=1, kbit=25, loss=0.05)),
    "loss-20%": partial(bad_link, Shape(rtt=1, kbit=25, loss=0.2)),
    "hub-unreachable": partial(failing_hub, cut),
    "hub-stopped": partial(failing_hub, lambda pair: pair.hub.daemon.stop()),
    "hub-frozen": partial(failing_hub, lambda pair: pair.hub.daemon.send(signal.SIGSTOP)),
    "hub-refuses": refusing_hub,
    "idle-default": partial(idle, None, 10),
    "idle-off": partial(idle, "off", 6),
    "idle-5s": partial(idle, "5s", math.inf),
    "idle-60s": partial(idle, "60s", math.inf),
    "notice-default": partial(hidden_restart, None),
    "notice-5s": partial(hidden_restart, "5s"),
    "notice-60s": partial(hidden_restart, "60s"),
    "recovery": recovery,
}

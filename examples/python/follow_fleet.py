"""Usage: follow_fleet.py. Prints the id of each peer's rotating key, now and as it changes."""

import asyncio

import pqkx.aio


async def main() -> None:
    async with pqkx.aio.Client() as client:
        async for change in client.watch_keys("example"):
            state = "removed" if change.removed else change.key.id if change.key else "no key"
            print(change.peer, state, flush=True)


asyncio.run(main())

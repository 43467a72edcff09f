"""Six asyncio tasks take turns on two slots, as they would from six machines."""

import asyncio
import sys

import fencepost


async def render(client: fencepost.AsyncClient, frame: int) -> None:
    async with client.hold("examples/gpus", capacity=2, wait_seconds=600) as lease:
        await asyncio.sleep(0.1)  # Cancelled if the lease is lost.
        print(f"frame {frame} rendered on GPU {lease.slot}")


async def main() -> None:
    async with fencepost.AsyncClient() as client:
        await asyncio.gather(*(render(client, frame) for frame in range(6)))


try:
    asyncio.run(main())
except fencepost.FencepostError as error:
    sys.exit(str(error))

"""Compiles the kernels for a server whose store has outgrown a trial, without holding up its queries.

This file also runs as the process that does so.
"""

import asyncio
import os
from contextlib import suppress

import stream_recs.read.reader  # noqa: F401  (for its kernels)
from stream_recs.api.errors import StoreError
from stream_recs.arrays import kernels
from stream_recs.server.child import Channel, Child, work_for_server


async def compile_aside() -> None:
    """Another process fills Numba's cache, since compiling holds Python's lock. This one then only loads the code."""
    child = Child(__name__, "compiles")
    try:
        with suppress(StoreError):  # then this process compiles after all
            await asyncio.to_thread(child.ask, None)
    finally:
        child.close(0)
    await asyncio.to_thread(kernels.compile_all)


def _serve(channel: Channel) -> None:
    os.nice(10)
    channel.receive()
    kernels.compile_all()
    channel.send(None)


if __name__ == "__main__":
    work_for_server(_serve)

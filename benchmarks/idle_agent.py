"""A Faust agent that does nothing. Prints its records per second, from the first record to the last."""

import asyncio
import os
import sys
import tempfile
import time

import faust


async def main(address: str, topic: str, total: int) -> None:
    app = faust.App(
        f"idle-{topic}",
        broker=f"kafka://{address}",
        loop=asyncio.get_running_loop(),
        datadir=tempfile.gettempdir() + "/stream-recs-idle-agent",
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
    )

    @app.agent(app.topic(topic, value_serializer="raw"))
    async def idle(stream: faust.StreamT[bytes]) -> None:
        count, start = 0, 0.0
        async for _ in stream:
            count, start = count + 1, start or time.perf_counter()
            if count == total:
                print(total / (time.perf_counter() - start), flush=True)
                os._exit(0)

    await app.start()
    await app.wait_until_stopped()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3])))

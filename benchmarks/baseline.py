"""The usual way to keep Slope One in Redis: hash fields for each pair, and one pipelined Lua call for each event."""

from collections.abc import Sequence

from benchmarks.common import Event, timed
from tests.support.processes import RedisServer

NAME = "A hash field per pair"
_PIPELINED = 1000
_RATE = """
local item, rating = ARGV[1], tonumber(ARGV[2])
local rated, row = redis.call('HGETALL', KEYS[1]), 'pairs:' .. item
for at = 1, #rated, 2 do
  local other, difference = rated[at], rating - tonumber(rated[at + 1])
  redis.call('HINCRBY', row, 'count:' .. other, 1)
  redis.call('HINCRBY', row, 'sum:' .. other, difference)
  redis.call('HINCRBY', 'pairs:' .. other, 'count:' .. item, 1)
  redis.call('HINCRBY', 'pairs:' .. other, 'sum:' .. item, 0 - difference)
end
redis.call('HSET', KEYS[1], item, rating)
"""


def baseline_rate(redis: RedisServer, events: Sequence[Event]) -> float:
    """It gets the server's log switched off, which would otherwise take every HINCRBY and slow it further."""
    redis.client.flushall()
    redis.client.config_set("appendonly", "no")
    script = redis.client.script_load(_RATE)

    def send() -> None:
        for at in range(0, len(events), _PIPELINED):
            pipeline = redis.client.pipeline(transaction=False)
            for event in events[at : at + _PIPELINED]:
                pipeline.evalsha(script, 1, f"user:{event['user']}", event["item"], int(event["value"]))
            pipeline.execute()

    seconds = timed(send)
    redis.client.flushall()
    redis.client.config_set("appendonly", "yes")
    return len(events) / seconds

"""`make bench`: the product and its peers, side by side in one run."""

from benchmarks import ingest, kafka, neighbourhoods, queries, report
from benchmarks.common import durable_redis

with durable_redis() as redis:
    baseline = ingest.baseline(redis)
    rows = [
        *ingest.compare(redis, baseline),
        *kafka.compare(redis, baseline),
        *queries.compare(redis),
        *neighbourhoods.compare(redis),
    ]
report.publish("speed", report.compared(rows))
report.plot(rows)

"""`make bench`: the product and its peers, side by side in one run."""

from benchmarks import contrasts, ingest, kafka, load, neighbourhoods, queries, report
from benchmarks.common import durable_redis

with durable_redis() as redis:
    rows = [
        *ingest.compare(redis),
        *kafka.compare(redis),
        *load.compare(redis),
        *queries.compare(redis),
        *neighbourhoods.compare(redis),
        *contrasts.compare(redis),
    ]
races = [row for row in rows if row.is_race]
report.publish("speed", report.compared(races))
report.publish("costs", report.compared([row for row in rows if not row.is_race]))
report.plot(races)

"""`make bench`: the product and its peers, side by side in one run."""

import compileall

import stream_recs
from benchmarks import ingest, kafka, neighbourhoods, queries, report
from benchmarks.common import durable_redis

compileall.compile_dir(stream_recs.__path__[0], quiet=1)  # as pip has done for the peers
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

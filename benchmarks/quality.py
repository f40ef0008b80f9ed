"""`stream-recs evaluate` on four public logs, with default settings."""

import json

from benchmarks import report
from benchmarks.common import dataset
from tests.support.processes import run

LOGS = ("movielens-100k", "deskdrop", "online-retail", "kuairand")


def main() -> None:
    results = []
    for name in LOGS:
        results.append(
            json.loads(run("evaluate", dataset(f"logs/{name}.csv.gz"), "--json", "--questions", 1000).stdout)
        )

    def rows(task: str, measure: str) -> list[list[str]]:
        names = dict.fromkeys(name for result in results for name in result[task])
        found = ([result[task].get(name, {}).get(measure) for result in results] for name in names)
        return [
            [f"`{name}`", *("{value:.3f} ± {error:.3f}".format(**one) if one else "" for one in row)]
            for name, row in zip(names, found, strict=True)
        ]

    tables = [
        report.table(("Hit rate at 10, new items", *LOGS), rows("new", "hit_rate")),
        report.table(("Hit rate at 10, repeats", *LOGS), rows("repeats", "hit_rate")),
        report.table(("MAE of ratings, in time order", LOGS[0]), (row[:2] for row in rows("ratings", "mae"))),
    ]
    report.publish("quality", "\n\n".join(tables))


if __name__ == "__main__":
    main()

"""The command `report`. Its docstring is its line in `--help`."""

from argparse import Namespace
from collections.abc import Iterator

from stream_recs.api import queries
from stream_recs.api.reports import DayRow, Experiment, Report, VariantRow
from stream_recs.cli.commands import opened
from stream_recs.cli.flags import query_of
from stream_recs.cli.output import Status, note, printable, show, table


def report(arguments: Namespace) -> Status:
    """Show what a placement's lists earned, and which variant wins."""
    with opened(arguments) as recs:
        reply = recs.report(**query_of(arguments, queries.ReportQuery))
        names = [] if reply.placement else [placement.name for placement in recs.placements().placements]
    if names:
        note(f"These are the lists that had no placement. For the others, name one: {', '.join(names[:30])}")
    return show(reply, "\n\n".join(_sections(reply, by_day=arguments.by_day)), as_json=arguments.json)


def _sections(reply: Report, *, by_day: bool) -> Iterator[str]:
    measures = ("impressions", "clicks", "click rate", "purchases", "revenue")
    named = [(row.variant or "(no user)", row) for row in reply.variants if reply.experiment]
    named.append(("(all lists, also earlier ones)" if named else "(all lists)", reply.total))
    rows = [(name, row.users, *_measures(row, reply.currency)) for name, row in named]
    yield table(("variant", "users", *measures), rows)
    if by_day and reply.days:
        yield table(("day", *measures), [(row.day, *_measures(row, reply.currency)) for row in reply.days])
    if reply.experiment:
        yield _experiment(reply.experiment)
    yield from map(_experiment, reply.past_experiments)


def _measures(row: VariantRow | DayRow, currency: str | None) -> tuple[object, ...]:
    rate = f"{row.clicks / row.impressions:.2%}" if row.impressions else None
    sums = row.other_currencies if row.revenue is None else {currency or "": row.revenue} | row.other_currencies
    revenue = ", ".join(f"{amount:,.2f} {code}".strip() for code, amount in sums.items())
    return row.impressions, row.clicks, rate, row.purchases, revenue or None


def _experiment(experiment: Experiment) -> str:
    span = (
        f"from {experiment.started[:10]} to {experiment.ended[:10]}"
        if experiment.ended
        else f"since {experiment.started[:10]}"
    )
    rows = []
    for outcome in experiment.variants:
        interval = outcome.interval and "{:+,.3f} to {:+,.3f}".format(*outcome.interval)
        rows.append((outcome.variant, outcome.users, outcome.per_user, outcome.difference, interval))
    header = ("variant", "users", f"{experiment.goal} per user", "difference", "95% interval")
    return f"The experiment {span}, by all that its users did:\n{table(header, rows)}\n{printable(experiment.verdict)}"

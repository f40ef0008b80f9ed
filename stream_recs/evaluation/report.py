"""An evaluation as tables, and as one HTML page that needs no other file."""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import NamedTuple

from msgspec.structs import astuple

from stream_recs.evaluation.evaluate import Evaluation, Point
from stream_recs.evaluation.scores import Estimate, ListScores, RatingScores

_MEANINGS = {
    "hit rate at 10": "the share of lists of ten with an item that the user went on to choose. Higher is better.",
    "NDCG": "1 if all that the user chose stood at the top of the list, and 0 if none of it was listed.",
    "coverage": "the share of all items that were listed for anyone. Low means that everyone gets the same.",
    "MAE": "by how many stars a predicted rating was wrong, on average. Lower is better.",
    "RMSE": "the same, with large errors counting more.",
}
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777"]
_WIDTH = 760
_HEIGHT = 300
_LEFT = 48
_BOTTOM = 44
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 48rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
h1 { overflow-wrap: anywhere } h2 { margin: 2rem 0 .5rem; font-size: 1.15rem }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: right; padding: .3rem .5rem; border-bottom: 1px solid #ddd }
:is(th, td):first-child { text-align: left }
svg { width: 100%; font-size: 13px } .note { color: #666 } .key { margin-right: 1rem; white-space: nowrap }
"""


def summary(result: Evaluation) -> str:
    return (
        f"{result.events:,} events, {result.users:,} users, {result.items:,} items. "
        "Each question is asked before its answer is learned; ± is a 95% interval."
    )


class _Task(NamedTuple):
    title: str
    key: str  # in `questions`
    occasion: str
    measure: str  # that it is judged by
    scores: Mapping[str, ListScores | RatingScores]


def _tasks(result: Evaluation) -> list[_Task]:
    """Those that were measured."""
    tasks = [
        _Task("The next item", "new", "In the middle of a visit", "hit_rate", result.new),
        _Task("The next visit", "next_visit", "For a user who comes back", "ndcg", result.next_visit),
        _Task("Hidden taste", "taste", "For long-term taste", "ndcg", result.taste),
        _Task("New items, from the catalogue alone", "new_items", "For new items", "ndcg", result.new_items),
        _Task("Repeats", "repeat", "For buying or playing again", "hit_rate", result.repeats),
        _Task("Predicted ratings", "rating", "For predicting ratings", "mae", result.ratings),
    ]
    return [task for task in tasks if task.scores]


def verdicts(result: Evaluation) -> Iterator[str]:
    """The best strategy for each occasion. Its lead is clear if it is more than the two intervals allow together."""
    for task in _tasks(result):
        estimates: dict[str, Estimate] = {name: getattr(own, task.measure) for name, own in task.scores.items()}
        best, second, *_ = sorted(estimates, key=lambda name: estimates[name].value, reverse=task.measure != "mae")
        lead = abs(estimates[best].value - estimates[second].value)
        errors = (estimates[best].error, estimates[second].error)
        if lead > math.hypot(*(math.inf if error is None else error for error in errors)):
            yield f"{task.occasion}, {best} is best, clearly ahead of {second}."
        elif lead:
            yield f"{task.occasion}, {best} is best, but its lead over {second} could be chance."
        else:
            yield f"{task.occasion}, {best} and {second} are level."


def meanings(result: Evaluation) -> list[str]:
    """What the tables' columns mean."""
    columns = {column for _, header, _ in tables(result) for column in header}
    return [f"{column[0].upper()}{column[1:]}: {meaning}" for column, meaning in _MEANINGS.items() if column in columns]


def tables(result: Evaluation) -> Iterator[tuple[str, Sequence[str], list[list[str]]]]:
    """For each task that was measured: a title, a header and rows."""
    for task in _tasks(result):
        columns = ("MAE", "RMSE") if task.measure == "mae" else ("hit rate at 10", "NDCG", "coverage")
        rows = [[name, *map(str, astuple(one))] for name, one in task.scores.items()]
        yield f"{task.title}, {result.questions[task.key]:,} questions", ("strategy", *columns), rows


def html(result: Evaluation) -> str:
    parts = [f"<h1>Recommendations on {escape(result.log)}</h1><p>{summary(result)}</p>"]
    for title, lines in (("Which is best", list(verdicts(result))), ("What the numbers mean", meanings(result))):
        if lines:
            parts.append(f"<h2>{title}</h2><ul><li>{'<li>'.join(lines)}</ul>")
    for title, header, rows in tables(result):
        body = "".join("<tr><td>" + "<td>".join(row) for row in rows)
        parts.append(f"<h2>{title}</h2><table><tr><th>{'<th>'.join(header)}{body}</table>")
    for title, axis, points in [
        ("Hit rate for the next item, over time", "part of the log", result.over_time),
        ("Hit rate for the next item, by length of history", "the user's earlier events", result.by_history),
    ]:
        if points:
            parts.append(f"<h2>{title}</h2>{_plot(title, axis, points)}")
    parts += [f'<p class="note">{escape(note)}</p>' for note in result.notes]
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>stream-recs: {escape(result.log)}</title><style>{_STYLE}</style>{''.join(parts)}</html>"
    )


def _plot(title: str, axis: str, points: Sequence[Point]) -> str:
    highest = max(one.value + (one.error or 0) for point in points for one in point.hit_rate.values())
    step = next((step for step in (0.01, 0.02, 0.05, 0.1) if highest <= 5 * step), 0.2)

    def x(index: int) -> float:
        return round(_LEFT + (index + 0.5) * (_WIDTH - _LEFT) / len(points), 1)

    def y(value: float) -> float:
        return round(_HEIGHT - _BOTTOM - min(max(value / (5 * step), 0), 1) * (_HEIGHT - _BOTTOM - 10), 1)

    shapes = [f'<text x="{(_WIDTH + _LEFT) / 2}" y="{_HEIGHT - 4}" text-anchor="middle" fill="#666">{axis}</text>']
    for level in (step * line for line in range(6)):
        shapes.append(f'<path d="M{_LEFT} {y(level)}H{_WIDTH}" stroke="#ddd"/>')
        shapes.append(f'<text x="{_LEFT - 8}" y="{y(level) + 4}" text-anchor="end">{level:.2f}</text>')
    for index, point in enumerate(points):
        shapes.append(f'<text x="{x(index)}" y="{_HEIGHT - _BOTTOM + 18}" text-anchor="middle">{point.label}</text>')
    keys = []
    for number, (name, colour) in enumerate(zip(points[0].hit_rate, _COLOURS, strict=False)):
        rates = [(x(index) + 3 * number - 4, point.hit_rate[name]) for index, point in enumerate(points)]
        line = " ".join(f"{across},{y(rate.value)}" for across, rate in rates)
        shapes.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        for across, rate in rates:
            low, high = (y(rate.value + side * (rate.error or 0)) for side in (-1, 1))
            shapes.append(f'<path d="M{across} {low}V{high}" stroke="{colour}" opacity=".5"/>')
            shapes.append(
                f'<circle cx="{across}" cy="{y(rate.value)}" r="3.5" fill="{colour}">'
                f"<title>{name}: {rate}</title></circle>"
            )
        keys.append(f'<span class="key"><span style="color:{colour}">●</span> {name}</span> ')
    picture = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{title}">{"".join(shapes)}</svg>'
    return f"<div>{''.join(keys)}</div>{picture}"

"""An evaluation as tables, and as one HTML page that needs no other file."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape

from msgspec.structs import astuple

from stream_recs.evaluation.evaluate import Evaluation, Point
from stream_recs.evaluation.scores import ListScores, RatingScores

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


def tables(result: Evaluation) -> Iterator[tuple[str, Sequence[str], list[list[str]]]]:
    """For each task that was measured: a title, a header and rows."""
    lists = ("strategy", "hit rate at 10", "NDCG", "coverage")
    parts: list[tuple[str, str, Sequence[str], Mapping[str, ListScores | RatingScores]]] = [
        ("The next item", "new", lists, result.new),
        ("The next visit", "next_visit", lists, result.next_visit),
        ("Hidden taste", "taste", lists, result.taste),
        ("New items, from the catalogue alone", "new_items", lists, result.new_items),
        ("Repeats", "repeat", lists, result.repeats),
        ("Predicted ratings", "rating", ("strategy", "MAE", "RMSE"), result.ratings),
    ]
    for title, task, header, scores in parts:
        if scores:
            rows = [[name, *map(str, astuple(one))] for name, one in scores.items()]
            yield f"{title}, {result.questions[task]:,} questions", header, rows


def html(result: Evaluation) -> str:
    parts = [f"<h1>Recommendations on {escape(result.log)}</h1><p>{summary(result)}</p>"]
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

"""A plain reference for reports. An event's `list` here is a tuple of its variant and any name."""

from collections import Counter, defaultdict
from fractions import Fraction

DAY = 86_400
POSITIVE = {"click", "purchase", "like", "save"}


def order_of(event):
    """Of events at one time, a click comes first and a refund last."""
    return event["time"], {"purchase": 1, "refund": 2}.get(event["type"], 0)


def purchases_in(events):
    """Each purchase that stands, with its revenue and the variant that it is credited to, if any."""
    purchases = []
    clicks = {}
    for event in sorted(events, key=order_of):
        pair = event["user"], event["item"]
        if event["type"] in POSITIVE and event.get("list"):
            clicks[pair] = event
        if event["type"] == "purchase":
            click = clicks.get(pair)
            variant = click["list"][0] if click and event["time"] - click["time"] <= 7 * DAY else None
            purchases.append(event | {"units": event.get("quantity", 1), "variant": variant})
        if event["type"] == "refund":
            left = event.get("quantity", 1)
            for purchase in reversed(purchases):
                if (purchase["user"], purchase["item"]) == pair:
                    taken = min(left, purchase["units"])
                    purchase["units"] -= taken
                    left -= taken
    return [one | {"revenue": Fraction(str(one.get("price", 0))) * one["units"]} for one in purchases if one["units"]]


def clicks_in(events):
    first = {}
    for event in sorted(events, key=order_of):
        if event["type"] in POSITIVE and event.get("list"):
            first.setdefault((event["user"], event["item"], event["list"]), event)
    return list(first.values())


def rows_of(events, variants, first_day=0, last_day=10**6):
    """By variant: users, impressions, clicks, purchases and revenue."""

    def in_span(some):
        return [event for event in some if first_day <= event["time"] // DAY <= last_day]

    rows = {}
    for variant in variants:
        shown = [one for one in in_span(events) if one["type"] == "impression" and one.get("list", "?")[0] == variant]
        clicks = [one for one in in_span(clicks_in(events)) if one["list"][0] == variant]
        bought = [one for one in in_span(purchases_in(events)) if one["variant"] == variant]
        users = {one["user"] for one in shown + clicks}
        rows[variant] = len(users), len(shown), len(clicks), len(bought), float(sum(one["revenue"] for one in bought))
    return rows


def outcomes_of(events, goal):
    """By variant, what each user who met it first has done since."""
    met = {}
    for event in sorted(events, key=lambda one: (one["time"], one.get("list", ()))):
        if event.get("list") and event["type"] in {*POSITIVE, "impression"}:
            met.setdefault(event["user"], event)

    def since(some):
        return [one for one in some if one["user"] in met and one["time"] >= met[one["user"]]["time"]]

    totals = Counter()
    if goal == "clicks":
        clicks = [(one["user"], one["item"]) for one in since(clicks_in(events))]
        others = {(one["user"], one["item"]) for one in since(events) if one["type"] in POSITIVE}.difference(clicks)
        totals.update(user for user, _ in [*clicks, *others])
    else:
        for purchase in since(purchases_in(events)):
            totals[purchase["user"]] += purchase["revenue"] if goal == "revenue" else 1
    outcomes = defaultdict(list)
    for user, event in met.items():
        outcomes[event["list"][0]].append(totals[user])
    return outcomes

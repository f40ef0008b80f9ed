"""The rating rule and Slope One, written plainly from the docs. It keeps every event and shares no code."""

from collections import defaultdict
from fractions import Fraction
from math import sqrt

WORDS = {"like": 500, "dislike": 100, "clear": None}


def rating(events, stale_before=None):
    """One user's rating of one item in hundredths, from events in order of arrival, with times in seconds.

    `stale_before` is 180 days before the user's latest event, if they play things at all.
    """

    def of(*types):
        return [event for event in events if event["type"] in types]

    def units(chosen):
        return sum(Fraction(str(event.get("quantity", 1))) for event in chosen)

    purchases, words = of("purchase"), of("rate", *WORDS)
    if refunds := of("refund"):
        last = max(event["time"] for event in refunds)
        if units(refunds) >= units(event for event in purchases if event["time"] <= last):
            purchases = [event for event in purchases if event["time"] > last]
            words = [event for event in words if event["time"] >= last]
    if words:
        word = sorted(words, key=lambda event: event["time"])[-1]
        if word["type"] != "clear":
            return round(word["value"] * 100) if word["type"] == "rate" else WORDS[word["type"]]

    visits = defaultdict(int)
    for click in of("click"):
        visits[click["time"] // 1800] = max(visits[click["time"] // 1800], click.get("quantity", 1), 1)
    plays, skips = 0, units(of("skip"))
    for play in of("play"):
        length = play.get("duration", 180)
        seconds = play.get("seconds", length)
        if seconds == 0 or ("duration" in play and seconds < length / 10):
            skips += units([play])
        else:
            plays += units([play]) * Fraction(min(seconds, length), length)
    acquired = [event["time"] for event in of("save", "purchase") if not event.get("gift") or event["type"] == "save"]
    played = [
        play["time"]
        for play in of("play")
        if play.get("seconds", 1) and play.get("seconds", 1e9) >= play.get("duration", 0) / 10
    ]
    shelved = stale_before and acquired and max(acquired) < stale_before and (plays < 2 or max(played) < max(acquired))
    kept = 0.25 if shelved else 1
    terms = [
        (0.25, min(sum(visits.values()), 20)),
        (1.0, plays),
        (-0.5, skips),
        (0.75 * kept, min(units(of("save")), 1)),
        (1.0, units(of("share"))),
        (2.0 * kept, min(len({event["time"] // 1800 for event in purchases if not event.get("gift")}), 20)),
        (1.0, max(min(len({event["time"] // 1800 for event in purchases if event.get("gift")}), 20) - 1, 0)),
    ]
    if not any(amount for _, amount in terms):
        return None
    score = 0.0
    for weight, amount in terms:
        score += weight * sqrt(amount)
    if stays := [click["seconds"] for click in of("click") if "seconds" in click]:
        score += 0.2 * (max(stays) - 20) / (max(stays) + 20)
    return round(300 + 200 * score / (1 + abs(score)))


def is_seen(events):
    """Any evidence counts, unless it is only a word that was taken back."""
    in_order = sorted(events, key=lambda event: event["time"])
    return in_order[-1]["type"] != "clear" or any(event["type"] not in ("rate", *WORDS) for event in events)


class Reference:
    def __init__(self, events, window=1000):
        events = [event for event in events if event["type"] != "impression"]
        history = defaultdict(lambda: defaultdict(list))
        for arrival, event in enumerate(events, 1):
            history[event["user"]][event["item"]].append({"time": arrival} | event)
        self.items = sorted({event["item"] for event in events})
        self.seen = {user: {item for item in items if is_seen(items[item])} for user, items in history.items()}
        self.ratings = {}
        for user, items in history.items():
            own = [event for its in items.values() for event in its]
            plays = any(
                one["type"] == "play" and one.get("seconds", 1e9) >= max(one.get("duration", 0) / 10, 1e-9)
                for one in own
            )
            stale_before = max(event["time"] for event in own) - 180 * 86400 if plays else None
            self.ratings[user] = {item: rating(its, stale_before) for item, its in items.items()}
        self.windows = {}
        self.count, self.sum = defaultdict(int), defaultdict(int)
        for user, ratings in self.ratings.items():
            rated = [item for item in ratings if ratings[item] is not None]
            rated.sort(key=lambda item: (-max(event["time"] for event in history[user][item]), item))
            self.windows[user] = own = {item: ratings[item] for item in rated[:window]}
            for j in own:
                for i in own:
                    self.count[j, i] += 1
                    self.sum[j, i] += own[j] - own[i]

    def predict(self, user, j):
        """The raw prediction and its support."""
        others = {i: value for i, value in self.windows.get(user, {}).items() if i != j}
        support = sum(self.count[j, i] for i in others)
        total = sum(self.sum[j, i] + self.count[j, i] * value for i, value in others.items())
        return (total / (100 * support) if support else None), support

    def recommend(self, user):
        unseen = [item for item in self.items if item not in self.seen.get(user, ())]
        scored = [(item, raw) for item in unseen if (raw := self.predict(user, item)[0]) is not None]
        return sorted(scored, key=lambda entry: (-entry[1], entry[0]))

    def assert_matches(self, recs):
        for user, ratings in self.ratings.items():
            expected = {item: None if value is None else value / 100 for item, value in ratings.items()}
            assert {entry.item: entry.rating for entry in recs.user(user).items} == expected
            listed = recs.recommend(user, strategy="slope-one", n=10_000)
            assert [(entry.item, entry.score) for entry in listed] == self.recommend(user)
        for j in self.items:
            for i in self.items:
                pair = recs.pair(j, i)
                assert (pair.count, pair.sum) == (self.count[j, i], self.sum[j, i] / 100), (j, i)

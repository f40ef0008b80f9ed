"""The neighbourhood formulas, written plainly from the docs over {user: {item: rating}}. It shares no code."""

from fractions import Fraction
from math import sqrt


def cosine(pairs):
    norms = sum(a * a for a, _ in pairs) * sum(b * b for _, b in pairs)
    return sum(a * b for a, b in pairs) / sqrt(norms) if norms else None


class Plain:
    def __init__(self, reference):
        """Ratings become exact fractions, so that a zero is a zero."""
        self.all = {
            user: {item: Fraction(value, 100) for item, value in ratings.items() if value is not None}
            for user, ratings in reference.ratings.items()
        }
        self.windows = {user: {item: self.all[user][item] for item in own} for user, own in reference.windows.items()}

    def mean(self, user):
        return sum(self.all[user].values()) / len(self.all[user])

    def item_mean(self, item):
        values = [own[item] for own in self.all.values() if item in own]
        return sum(values) / len(values) if values else None

    def deviation(self, user, item):
        return self.windows[user][item] - self.mean(user)

    def adjusted_cosine(self, j, i):
        common = [user for user, own in self.windows.items() if j in own and i in own]
        return cosine([(self.deviation(user, j), self.deviation(user, i)) for user in common]), len(common)

    def item_item(self, user, j, k, shrinkage, min_similarity):
        weights = []
        for i in self.windows[user]:
            similarity, n = self.adjusted_cosine(j, i)
            if i != j and similarity and similarity > 0 and round(similarity, 9) >= min_similarity:
                weights.append((similarity * n / (n + shrinkage), i))
        best = sorted(weights, key=lambda entry: (-round(entry[0], 9), entry[1]))[:k]
        total = sum(w * (self.windows[user][i] - self.item_mean(i)) for w, i in best)
        return (self.item_mean(j) + total / sum(w for w, _ in best), len(best)) if best else None

    def neighbours(self, user, shrinkage, min_similarity, negative, similarity):
        found, own = [], self.windows[user]
        for other, theirs in self.windows.items():
            common = own.keys() & theirs.keys()
            if similarity == "cosine":
                value = cosine([(own.get(item, 0), theirs.get(item, 0)) for item in own.keys() | theirs.keys()])
            else:
                value = cosine([(self.deviation(user, item), self.deviation(other, item)) for item in common])
            if other != user and value and (value > 0 or negative) and round(abs(value), 9) >= min_similarity:
                found.append((other, value, value * len(common) / (len(common) + shrinkage), len(common)))
        return sorted(found, key=lambda entry: (-round(abs(entry[2]), 9), entry[0]))

    def user_user(self, user, j, k, **options):
        near = [(other, weight) for other, _, weight, _ in self.neighbours(user, **options) if j in self.windows[other]]
        return self._from(user, j, near[:k])

    def bias_from_mean(self, user, j):
        return self._from(user, j, [(other, 1) for other, own in self.windows.items() if other != user and j in own])

    def _from(self, user, j, near):
        if not near or not self.all[user]:
            return None
        total = sum(weight * self.deviation(other, j) for other, weight in near)
        return self.mean(user) + total / sum(abs(weight) for _, weight in near), len(near)

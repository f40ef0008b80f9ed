"""Content likeness by loops and dictionaries, for flat entries, and random catalogues to compare on."""

import math
import random
from collections import Counter
from dataclasses import replace

import numpy as np

from stream_recs.model.content.index import ContentIndex
from stream_recs.model.content.terms import Content

WEIGHT = {"title": 1.0, "text": 0.5, "category": 1.6, "label": 1.0, "number": 1.3}
FULL = {"title": 20, "text": 16, "category": 6, "label": 4, "number": 4}


def random_catalogue(size, seed=0, vectors=False):
    chance = random.Random(seed)
    words = [f"word{number}" for number in range(size)]
    catalogue = []
    for _ in range(size):
        data = {
            "price": chance.lognormvariate(0, 2),
            "year": chance.randrange(1990, 2000),
            "sku": f"A{chance.random()}",
        }
        content = Content(
            title=" ".join(chance.sample(words, chance.randint(1, 5))),
            description=" ".join(chance.sample(words, chance.choice([0, 3, 25]))),
            categories=chance.sample(["toys", "tools", "tea", "music"], chance.randint(0, 2)),
            data={name: value for name, value in data.items() if chance.random() < 0.8},
        )
        if chance.random() < 0.1:
            content = Content()
        if vectors and chance.random() < 0.7:
            content = replace(content, vector=[chance.gauss(0.5, 1) for _ in range(8)])
        catalogue.append(content)
    return catalogue


def index_of(catalogue):
    index = ContentIndex()
    index.put(enumerate(catalogue))
    return index


def all_likeness(index):
    items = np.arange(len(index))
    return np.array([index.likeness(item, items) for item in items])


def likeness(catalogue, fitted=None):
    """Each item's likeness to each, by the statistics of the `fitted` catalogue."""
    fitted = fitted or catalogue
    frequencies = Counter(term for content in fitted for term in _terms(content, fitted))
    item_count = sum(1 for content in fitted if _terms(content, fitted))
    rows = [_row(_terms(content, fitted), frequencies, item_count) for content in catalogue]
    vectors = [_unit(content.vector) for content in fitted if content.vector]
    mean = sum(vectors) / (len(vectors) + 10)

    table = np.zeros((len(catalogue), len(catalogue)))
    for i, one in enumerate(catalogue):
        for j, other in enumerate(catalogue):
            if i == j:
                continue
            cosines = []
            if rows[i] and rows[j]:
                cosines.append(min(1, sum(weight * rows[j].get(term, 0) for term, weight in rows[i].items())))
            if one.vector and other.vector:
                cosines.append(max(0, _unit(_unit(one.vector) - mean) @ _unit(_unit(other.vector) - mean)))
            table[i, j] = np.mean(cosines) if cosines else 0
    return table


def score(table, item, known, affinities, neighbours=50, ridge=0.5):
    others = [other for other in np.flatnonzero(known) if table[item, other] > 0]
    nearest = sorted(others, key=lambda other: -table[item, other])[:neighbours]
    kernel = table[np.ix_(nearest, nearest)] ** 2 + (1 + ridge) * np.eye(len(nearest))
    return np.linalg.solve(kernel, table[item, nearest] ** 2) @ affinities[nearest]


def _terms(content, fitted):
    """Each term's field and strength."""
    terms = dict.fromkeys((content.description or "").split(), ("text", 1))
    terms |= dict.fromkeys((content.title or "").split(), ("title", 1))
    terms |= {("category", name): ("category", 1) for name in content.categories or ()}
    for name, value in (content.data or {}).items():
        if isinstance(value, str):
            terms[name, value] = ("label", 1)
            continue
        values = [other.data[name] for other in fitted if name in (other.data or {})]
        quantile = (sum(other < value for other in values) + values.count(value) / 2) / len(values)
        for bins in 4, 16:
            lower = min(int(quantile * bins), bins - 1)
            for edge in lower, lower + 1:
                terms[name, bins, edge] = ("number", math.sqrt(1 - abs(quantile * bins - edge)))
    return terms


def _row(terms, frequencies, item_count):
    counted = [term for term, (field, _) in terms.items() if frequencies[term] > 1 or field in ("title", "category")]
    sizes = Counter(terms[term][0] for term in counted)
    row = {}
    for term, (field, strength) in terms.items():
        idf = math.log((item_count + 1) / (max(frequencies[term], 1) + 0.5))
        row[term] = strength * math.sqrt(idf) * WEIGHT[field] / math.sqrt(max(1, sizes[field] / FULL[field]))
    length = math.sqrt(sum(row[term] ** 2 for term in counted)) or 1
    return {term: weight / length for term, weight in row.items()}


def _unit(vector):
    return np.array(vector) / np.linalg.norm(vector)

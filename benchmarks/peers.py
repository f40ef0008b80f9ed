"""What a team would use instead: library models and well-known recipes, each at several settings.

They answer the questions that `evaluate` asks. A recipe is a name and a score for every item.
"""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender
from implicit.utils import ParameterWarning
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from stream_recs.api.rule import Rule
from stream_recs.api.times import DAY, HOUR, SECOND
from stream_recs.arrays import Scores
from stream_recs.arrays.grouping import numbered
from stream_recs.evaluation.questions import Question, Trial, are_positive
from stream_recs.evaluation.trial import TOP, Answered

Model = Callable[[np.ndarray, np.ndarray], Scores]  # from a user's items and their weights
Recipes = Iterator[tuple[str, Scores]]
REFITS = 10  # in the scored part of a log
_EASE_ITEMS = 3000
_HALF_LIVES = {"10 minutes": 600 * SECOND, "2 hours": 2 * HOUR, "a day": DAY, "14 days": 14 * DAY}
_REACH = 10


class Log:
    """A trial's events as numbers, read up to some index. Histories, trends and sequences are always live."""

    def __init__(self, trial: Trial) -> None:
        events = trial.events
        self.names, items = numbered(np.array([*events.item, *(trial.candidates or ())], object))
        self._rows = zip(events.user, items.tolist(), events.time.tolist(), are_positive(events, Rule()), strict=False)
        self._read = 0
        self._now = 0
        self.seen = defaultdict(set)
        self.liked = defaultdict(list)
        self.following = defaultdict(Counter)
        self._heat = np.zeros((len(_HALF_LIVES), len(self.names)))
        self._heated_at = np.zeros(len(self.names))
        self._half_lives = np.array(list(_HALF_LIVES.values()))

    def read_until(self, index: int) -> None:
        for _ in range(self._read, index):
            user, item, self._now, is_positive = next(self._rows)
            if is_positive:
                self._heat[:, item] *= np.exp2((self._heated_at[item] - self._now) / self._half_lives)
                self._heat[:, item] += 1
                self._heated_at[item] = self._now
            if is_positive and item not in self.seen[user]:
                for distance, earlier in enumerate(self.liked[user][: -_REACH - 1 : -1], 1):
                    self.following[earlier][item] += 1 / distance
                    self.following[item][earlier] += 1 / distance
                self.liked[user].append(item)
            self.seen[user].add(item)
        self._read = index

    def trends(self) -> dict[str, Scores]:
        heat = self._heat * np.exp2((self._heated_at - self._now) / self._half_lives[:, None])
        return dict(zip(_HALF_LIVES, heat, strict=True))

    def likes(self) -> sparse.csr_matrix:
        """Users by items."""
        starts = np.cumsum([0, *map(len, self.liked.values())])
        columns = [item for items in self.liked.values() for item in items]
        return sparse.csr_matrix((np.ones(len(columns)), columns, starts), (len(self.liked), len(self.names)))

    def answered(self, question: Question, recipes: Recipes, among: np.ndarray | None = None) -> Answered:
        items = np.setdiff1d(np.arange(len(self.names)) if among is None else among, list(self.seen[question.user]))
        answered = Answered(question)
        for name, scores in recipes:
            own = scores[items]
            top = np.argpartition(-own, TOP)[:TOP]
            answered.lists[name] = [self.names[item] for item in items[top[np.argsort(-own[top])]]]
        return answered


def _by_neighbours(weights: sparse.csr_matrix) -> Model:
    return lambda items, strengths: strengths @ weights[items]


def _ease(likes: sparse.csr_matrix, ridge: float) -> Model:
    """Steck, 2019, over the most liked items."""
    kept = np.argsort(-likes.getnnz(axis=0))[:_EASE_ITEMS]
    inverse = np.linalg.inv((likes[:, kept].T @ likes[:, kept]).toarray() + ridge * np.eye(len(kept)))
    weights = np.eye(len(kept)) - inverse / inverse.diagonal()
    row_of = np.full(likes.shape[1], -1)
    row_of[kept] = np.arange(len(kept))

    def scores(items: np.ndarray, strengths: np.ndarray) -> Scores:
        rows = row_of[items]
        found = np.zeros(likes.shape[1])
        found[kept] = strengths[rows >= 0] @ weights[rows[rows >= 0]]
        return found

    return scores


def _als(likes: sparse.csr_matrix, factors: int, alpha: float) -> Model:
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(factors, regularization=10, alpha=alpha, iterations=10, random_state=0)
        model.fit(likes, show_progress=False)

    def scores(items: np.ndarray, strengths: np.ndarray) -> Scores:
        row = sparse.csr_matrix((strengths, items, [0, len(items)]), (1, likes.shape[1]))
        return model.item_factors @ model.recalculate_user(0, row)

    return scores


def _knn(likes: sparse.csr_matrix, model: CosineRecommender | BM25Recommender) -> Model:
    with warnings.catch_warnings(category=ParameterWarning, action="ignore"):  # of its own conversions
        model.fit(likes, show_progress=False)
    return _by_neighbours(model.similarity)


def of_taste(trial: Trial) -> list[Answered]:
    log = Log(trial)
    log.read_until(len(trial.events))
    likes = log.likes()
    models = {f"EASE, ridge {ridge}": _ease(likes, ridge) for ridge in (50, 200, 500, 1000)}
    models |= {
        f"ALS, {size} factors, alpha {alpha}": _als(likes, size, alpha) for size in (32, 128) for alpha in (2, 8)
    }
    models |= {f"cosine kNN, k {k}": _knn(likes, CosineRecommender(K=k)) for k in (20, 200)}
    models |= {f"BM25 kNN, k {k}": _knn(likes, BM25Recommender(K=k)) for k in (20, 200)}

    def recipes(user: str) -> Recipes:
        items = np.array(log.liked[user], int)
        for name, model in models.items():
            yield name, model(items, np.ones(len(items)))

    return [log.answered(question, recipes(question.user)) for question in trial.questions]


def in_time(trial: Trial) -> list[Answered]:
    """Each model and the live sequences, on the whole history or its latest items, alone and times each live trend."""
    log = Log(trial)
    answers = []
    for part in np.array_split(np.arange(len(trial.questions)), REFITS):
        log.read_until(trial.questions[part[0]].index)
        likes = log.likes()
        models = {
            "EASE": _ease(likes, 300),
            "ALS": _als(likes, 64, 4),
            "cosine kNN": _knn(likes, CosineRecommender(K=200)),
        }
        for question in trial.questions[part[0] : part[-1] + 1]:
            log.read_until(question.index)
            answers.append(log.answered(question, _live_recipes(log, models, question.user)))
    return answers


def _live_recipes(log: Log, models: Mapping[str, Model], user: str) -> Recipes:
    items = np.array(log.liked[user][::-1], int)
    ranks = np.arange(1, len(items) + 1)
    personal = {f"{name} of all items": model(items, np.ones(len(items))) for name, model in models.items()}
    personal |= {f"{name} of the latest items": model(items, 1 / ranks) for name, model in models.items()}
    for power in (1, 2):
        steps = np.zeros(len(log.names))
        for rank, item in enumerate(items[:_REACH].tolist(), 1):
            row = log.following[item]
            steps[list(row)] += np.fromiter(row.values(), float) / np.sqrt(row.total()) / rank**power
        personal[f"sequential rules, weights 1/rank^{power}"] = steps
    trends = log.trends()
    for half_life, trend in trends.items():
        yield f"trend of {half_life}", trend
    for name, scores in personal.items():
        yield name, scores
        raised = scores.clip(0) + 0.01 * max(scores.max(), 1e-9)
        for half_life, trend in trends.items():
            yield f"{name} times the trend of {half_life}", raised * np.sqrt(trend + 0.05)


def of_content(trial: Trial, texts: Mapping[str, str]) -> list[Answered]:
    """TF-IDF: an item scores its summed likeness to those that the user likes, raised to some power."""
    log = Log(trial)
    log.read_until(len(trial.events))
    new = np.flatnonzero(np.isin(log.names, trial.candidates))
    likenesses = {}
    for name, options in {"words": {}, "letters": {"analyzer": "char_wb", "ngram_range": (3, 5)}}.items():
        for use_idf in (True, False):
            rows = normalize(
                TfidfVectorizer(use_idf=use_idf, **options).fit_transform([texts.get(one, "") for one in log.names])
            )
            for power in (1, 2, 4):
                likenesses[f"TF{'-IDF' * use_idf} of {name}, power {power}"] = (rows @ rows[new].T).toarray() ** power

    def recipes(user: str) -> Recipes:
        for name, likeness in likenesses.items():
            scores = np.zeros(len(log.names))
            scores[new] = likeness[log.liked[user]].sum(axis=0)
            yield name, scores

    return [log.answered(question, recipes(question.user), new) for question in trial.questions]

"""Conditions mean what they do in SQL: SQLite is the reference."""

import sqlite3

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_recs.api.conditions import MAX_LENGTH, ConditionError, parse
from stream_recs.api.conditions.tree import Parameter
from stream_recs.model.conditions.columns import Column
from stream_recs.model.conditions.evaluation import evaluate
from stream_recs.model.conditions.operands import Cells, Constant

NUMBERS = st.sampled_from([-2.0, -0.5, 0.0, 1.0, 2.0, 2.5, 40.0])
TEXTS = st.sampled_from(["", "acme", "Acme", "it's", "zed", "é"])
ROWS = st.lists(
    st.fixed_dictionaries(
        {},
        optional={"price": NUMBERS, "cost": NUMBERS, "brand": TEXTS, "maker": TEXTS, "sale": st.booleans()},
    ),
    min_size=1,
    max_size=12,
)
PARAMS = {"most": 2.0, "own": "acme", "nothing": None}


def joined(*parts):
    return st.tuples(*(st.just(part) if isinstance(part, str) else part for part in parts)).map(" ".join)


def either(*words):
    return st.sampled_from(words)


number = st.recursive(
    either("price", "COST", "sale", ":most", ":nothing", "null") | NUMBERS.map(str),
    lambda inner: joined(inner, either("+", "-", "*", "/"), inner) | joined("(", inner, ")") | joined("-", inner),
    max_leaves=4,
)
text = either("brand", '"maker"', ":own", "NULL") | TEXTS.map(lambda one: "'" + one.replace("'", "''") + "'")
test = st.one_of(
    *(
        st.one_of(
            joined(value, either("=", "==", "!=", "<>", "<", "<=", ">", ">="), value),
            joined(value, either("in", "not in", "IN"), "(", st.lists(value, max_size=3).map(", ".join), ")"),
            joined(value, either("between", "not between"), value, "and", value),
            joined(value, either("is null", "is not null")),
        )
        for value in (number, text)
    ),
    either("sale", "price", "true", "false", "sale = true", "sale != false"),
)
CONDITIONS = st.recursive(
    test,
    lambda inner: joined(inner, either("and", "or", "AND"), inner) | joined("not", inner) | joined("(", inner, ")"),
    max_leaves=5,
)


def verdict_of(condition, rows, params=PARAMS):
    def look_up(node):
        if isinstance(node, Parameter):
            return Constant.of(params[node.name])
        column = Column.of(row.get(node.name.lower()) for row in rows)
        return Cells(column, column.codes)

    return evaluate(parse(condition).tree, look_up, len(rows))


def passing(condition, rows, **params):
    return np.flatnonzero(verdict_of(condition, rows, params).passes).tolist()


@settings(max_examples=600)
@given(CONDITIONS, ROWS)
def test_it_agrees_with_sqlite(condition, rows):
    database = sqlite3.connect(":memory:")
    database.execute("create table items (price real, cost real, brand text, maker text, sale real)")
    for row in rows:
        database.execute(
            "insert into items values (?, ?, ?, ?, ?)", [*map(row.get, ("price", "cost", "brand", "maker", "sale"))]
        )
    expected = [at - 1 for (at,) in database.execute(f"select rowid from items where {condition} order by 1", PARAMS)]
    database.close()
    verdict = verdict_of(condition, rows)
    assert (np.flatnonzero(verdict.passes).tolist(), verdict.mismatches) == (expected, [])


WORDS = [
    *"()',.:\"-+*/<>=![;\\",
    "and",
    "or",
    "not",
    "in",
    "is",
    "null",
    "between",
    "source",
    "price",
    "tags",
    "1",
    "1e999",
]
WORDS += ["'a'", ":most", "true", "\n", "\0", "٣", "\u0131", "²"]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(WORDS), max_size=9).map(" ".join) | st.text(max_size=20))
def test_any_text_is_run_or_refused_with_its_place(condition):
    try:
        parameters = parse(condition).parameters
    except ConditionError as error:
        assert 0 <= error.position <= len(condition) and ">>>" in error.located_in(condition)
        return
    rows = [{"price": 1, "tags": ["a"]}, {"price": "n/a", "tags": "a"}, {}]
    assert verdict_of(condition, rows, {one.name: ["a", 1] for one in parameters}).passes.shape == (3,)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("price < and 3", "'and' is not expected, at character 9: price < >>>and 3"),
        ("price <", "the condition is not finished, at character 8"),
        ("brand = 'acme", "this text has no closing quote, at character 9"),
        ("a && b", "write `and`"),
        ("__import__('os')", "'(' is not expected"),
        ("other.price > 1", "only `source`"),
        ("not " * 60 + "a", "nested more than 50"),
        ("a" + "+a" * 1500, "nested more than 50"),
        ("(" * 20 + "a" + " between 1 and 2)" * 20, "more than 5,000 operands"),
        ("a" * (MAX_LENGTH + 1), "longer than 4,000"),
    ],
    ids=lambda text: text[:20],
)
def test_an_error_says_what_and_where(condition, message):
    with pytest.raises(ConditionError) as caught:
        parse(condition)
    assert message in caught.value.located_in(condition)


def test_a_text_that_spells_a_number_is_that_number():
    rows = [{"price": price} for price in (12.5, "12.50", "9", 100, "100")]
    assert passing("price < 50", rows) == passing("price < :most", rows, most="50") == [0, 1, 2]
    assert passing("price = 12.5", rows) == passing("price * 2 between 20 and 30", rows) == [0, 1]
    codes = [{"sku": sku} for sku in ("007", "7", 7, "12345678901234567", "12345678901234568")]
    assert passing("sku = '007'", codes) == [0]
    assert passing("sku = 7", codes) == passing("sku = '7'", codes) == [1, 2]
    assert passing("sku = 12345678901234567", codes) == [3]


def test_a_value_that_is_no_number_is_reported_only_where_it_matters():
    rows = [{"kind": "shoe", "size": 41}, {"kind": "shirt", "size": "M"}, {"kind": "shirt", "size": "yes"}]
    assert verdict_of("kind = 'shoe' and size < 42", rows).mismatches == []
    for condition in ("size < 42", "size < '42'", "size + 1 = 42", "size = true", "not size"):
        (mismatch,) = verdict_of(condition, rows).mismatches
        assert mismatch.is_affected.tolist() == [False, True, True], condition


def test_lists_overlap():
    rows = [{"tags": ["a", "b"], "own": ["b"]}, {"tags": "a", "own": ["c"]}, {"tags": []}, {}, {"tags": ["42"]}]
    assert passing("'a' in tags", rows) == passing("tags in ('a', 'z')", rows) == [0, 1]
    assert passing("not 'a' in tags", rows) == [2, 4]
    assert passing("tags in own", rows) == passing("tags in :wanted", rows, wanted=["b", "z"]) == [0]
    assert passing("42 in tags", rows) == [4]
    assert passing("tags in :wanted", rows, wanted="a' or 1 = 1") == []

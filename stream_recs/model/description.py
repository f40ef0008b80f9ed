"""Evidence in the words that `user` shows."""

import numpy as np

from stream_recs.api.rule import Rule
from stream_recs.api.times import write_time
from stream_recs.model.evidence import Evidence
from stream_recs.model.facts import UNIT, Facts, Kind, Word
from stream_recs.model.ratings import SCALE


def describe(evidence: Evidence, rule: Rule) -> list[dict[str, float | str]]:
    """For each entry, the measures that it has."""
    measures = {
        "visits": evidence.visits,
        "plays": evidence.total(Kind.PLAY),
        "skips": evidence.skips,
        "saves": evidence.total(Kind.SAVE),
        "shares": evidence.total(Kind.SHARE),
        "purchases": evidence.purchases,
        "gifts": evidence.gifts,
        "units_bought": evidence.total(Kind.PURCHASE) + evidence.total(Kind.GIFT),
        "units_refunded": evidence.total(Kind.REFUND),
    } | {f"type:{name}": evidence.total(kind) for kind, name in enumerate(rule.types, Kind.DECLARED)}
    described: list[dict[str, float | str]] = [{} for _ in range(len(evidence))]
    for name, amounts in measures.items():
        for entry in np.flatnonzero(amounts).tolist():
            amount = float(amounts[entry])
            described[entry][name] = int(amount) if amount.is_integer() else amount

    stays = evidence.total(Kind.STAY)
    words = evidence.word
    for entry in np.flatnonzero(evidence.has(Kind.STAY)).tolist():
        described[entry]["longest_stay"] = float(stays[entry])
    for entry in np.flatnonzero(~np.isnan(words)).tolist():
        word = int(words[entry])
        if word >= 0:
            described[entry].update(word="rate", value=word / SCALE)
        else:
            described[entry]["word"] = Word(word).name.lower()
    for description, time in zip(described, evidence.time.tolist(), strict=True):
        description["last"] = write_time(time)
    return described


def list_facts(facts: Facts, rule: Rule) -> list[tuple[int, str, str, float]]:
    """Each fact's item, kind, time and amount."""
    kinds = {kind.value: kind.name.lower() for kind in Kind} | dict(enumerate(rule.types, Kind.DECLARED))

    def listed(item: int, kind: int, time: int, amount: float) -> tuple[int, str, str, float]:
        if kind != Kind.WORD:
            return item, kinds[kind], write_time(time), amount / UNIT
        if amount >= 0:
            return item, "rate", write_time(time), amount / SCALE
        return item, Word(int(amount)).name.lower(), write_time(time), 1

    columns = (facts.item.tolist(), facts.kind.tolist(), facts.time.tolist(), facts.amount.tolist())
    return [listed(*fact) for fact in zip(*columns, strict=True)]

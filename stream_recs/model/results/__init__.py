"""What lists earned. Like a table, these are sums over users of a function f of the user's profile."""

from stream_recs.api.rule import Rule
from stream_recs.model.profiles import Profiles
from stream_recs.model.results.credit import Credit, credit_terms, user_terms
from stream_recs.model.results.experiments import experiment_terms
from stream_recs.model.results.terms import Results, Terms, difference


def result_change(old: Profiles, new: Profiles, rule: Rule) -> Results:
    """f(new) - f(old)."""
    if new.trails is old.trails and not old.trails.has_variants:  # facts count only in an experiment
        return {}
    return difference(_terms(new, rule), _terms(old, rule))


def _terms(profiles: Profiles, rule: Rule) -> list[Terms]:
    trails = profiles.trails
    if not trails.has_lists:
        return []
    credit = Credit(trails.actions)
    return [
        *credit_terms(trails.days, credit),
        *user_terms(trails.days, credit.clicks),
        *experiment_terms(trails.days, credit, profiles.facts, rule),
    ]

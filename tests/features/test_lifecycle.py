from datetime import date, timedelta

import pytest

from fdesl_tasks.config.stream import Lifecycle
from fdesl_tasks.features.changes import arrivals, silences
from fdesl_tasks.features.lifecycle import Comparison, FeatureState, Finding
from fdesl_tasks.features.spreading import decide_verdict
from fdesl_tasks.features.windows import Spread

RULES = Lifecycle(window_days=4, retire_after_days=3)


def verdicts(*days, rows=200, paired=200, incomplete=(), turns_over=False):
    """Each day is a mapping of rates, or a string with a letter for each feature that is always heard."""
    state, found = FeatureState(), []
    for number, heard in enumerate(days):
        rates = dict.fromkeys(heard, 1.0) if isinstance(heard, str) else heard
        changes = (
            arrivals(state.old, rates),
            silences(state.known, rates, rows),
            silences(state.old, rates, rows),
        )
        findings = [
            Finding(change.features, change.share, change.share >= RULES.change_share) for change in changes
        ]
        both = paired if 0 < len(changes[0].features) < len(rates) else 0
        today = Comparison(
            date(2026, 3, 1) + timedelta(number),
            rates,
            *findings,
            Spread(rows=both, paired_rows=both),
            number not in incomplete,
        )
        outcome = decide_verdict(state, today, RULES, turns_over=turns_over)
        state = outcome.state
        found.append(outcome.verdict)
    return " ".join(found)


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        pytest.param("abcd abcd", "stable stable", id="steady"),
        pytest.param("ab abxy abxy xy xy", "stable evolving evolving evolved stable", id="replacement"),
        pytest.param("abs bsxy sxy sxy", "stable evolving evolved stable", id="ragged, with a survivor"),
        pytest.param("ab abxy xyz xyz", "stable evolving evolved stable", id="more come as the old go"),
        pytest.param("abc abcxy cxy xy xy", "stable evolving evolved evolved stable", id="old go in steps"),
        pytest.param("ab abxy xy xypq pq", "stable evolving evolved evolving evolved", id="two changes"),
        pytest.param("ab abxy xy x xy", "stable evolving evolved degraded stable", id="a new one fails"),
        pytest.param("abcd ab ab abcd", "stable degraded degraded stable", id="an outage ends"),
        pytest.param("abcd ab ab ab ab ab", "stable degraded degraded degraded stable stable", id="it lasts"),
        pytest.param("ab xy xy xy xy xy", "stable" + " degraded" * 5, id="a swap without overlap"),
        pytest.param("ab abx abx abx abx abx abx", "stable" + " evolving" * 4 + " stable stable", id="added"),
        pytest.param("ab abxy ab abxy xy", "stable evolving degraded evolving evolved", id="new ones pause"),
        pytest.param("ab abxy xy abxy xy", "stable evolving evolved evolving evolved", id="old ones pause"),
        pytest.param("abcdefgh abcdefghx bcdefghx", "stable evolving evolved", id="one of eight"),
    ],
)
def test_the_verdicts(days, expected):
    assert verdicts(*days.split()) == expected


def test_changes_weigh_by_their_readings_and_not_by_their_number():
    core = dict.fromkeys("abcdefgh", 1.0)
    days = [core | {f"flicker {day} {n}": 0.005 for n in range(100)} for day in range(30)]
    assert set(verdicts(*days).split()) == {"stable"}


def test_stray_reads_do_not_keep_a_feature_alive():
    assert verdicts("ab", {"a": 1.0, "b": 0.01}) == "stable degraded"


def test_a_few_rows_do_not_prove_a_rare_feature_silent():
    usual = dict.fromkeys("abcd", 0.3)
    assert verdicts(usual, {"a": 0.5}, rows=2) == "stable stable"
    assert verdicts(usual, {"a": 0.5}, rows=50) == "stable degraded"


def test_slight_arrivals_add_up():
    old = "abcdefghijklmnopqrst"
    assert verdicts(old, old + "X", old + "XY", old + "XYZ") == "stable stable stable evolving"


def test_an_incomplete_day_retires_nothing():
    assert verdicts("ab", "abxy", "xy", "abxy", incomplete=[2]) == "stable evolving degraded evolving"
    assert verdicts("ab", *["a"] * 5, "ab", incomplete=range(1, 6)) == "stable" + " degraded" * 5 + " stable"


def test_too_few_paired_rows_bridge_nothing():
    assert verdicts("ab", "abxy", "xy", paired=5) == "stable evolving degraded"


def test_turnover_is_never_an_outage():
    assert verdicts("sabc", "sa", "sax", "sx", turns_over=True) == "stable stable evolving evolved"

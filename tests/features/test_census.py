from datetime import UTC, date, datetime

import polars as pl
import pytest

from fdesl_tasks.config.stream import Lifecycle
from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.features.census import take_census
from fdesl_tasks.features.changes import arrivals, silences
from fdesl_tasks.features.lifecycle import Comparison, FeatureState, Finding
from fdesl_tasks.features.spreading import decide_verdict

RULES = Lifecycle(min_paired_rows=1, retire_after_days=1)


def rows_of(boxes):
    """One row for each box, which is a word with a letter for each of its features."""
    times = [datetime(2026, 3, 1, 0, number, tzinfo=UTC) for number in range(len(boxes))]
    columns = {name: [1.0 if name in box else None for box in boxes] for name in sorted(set("".join(boxes)))}
    return Blocks.of(pl.DataFrame({"id": list(map(str, range(len(boxes)))), "time": times, **columns}))


def played(*days):
    state, verdicts = FeatureState(), []
    for number, boxes in enumerate(days, 1):
        rows = rows_of(boxes.split())
        rates = rows.profile.rates
        changes = arrivals(state.old, rates), silences(state.known, rates, 99), silences(state.old, rates, 99)
        arrived, silent, retired = (Finding(each.features, each.share, each.share >= 0.1) for each in changes)
        spread, _ = take_census(rows, *state.sides(arrived.features, rates, 0.1), 0.1, things_move=False)
        today = Comparison(
            date(2026, 3, number), rates, arrived, silent, retired if state.open_window else silent, spread
        )
        outcome = decide_verdict(state, today, RULES)
        state = outcome.state
        verdicts.append(outcome.verdict)
    return " ".join(verdicts), state


@pytest.mark.parametrize(
    ("earlier", "reach"), [(range(5), 0.2), (range(5, 9), 1)], ids=["the same ids", "fresh ids"]
)
def test_ids_before_the_first_new_reading_count_if_they_were_there_yesterday(earlier, reach):
    rows, ids = rows_of(["o"] * 4 + ["on"]), pl.Series(list(map(str, earlier)))
    assert (
        take_census(rows, {"o": 1}, ["n"], 0.1, things_move=False, earlier_ids=lambda: ids)[0].reach == reach
    )


@pytest.mark.parametrize(
    "days",
    [
        pytest.param(["n o o o o"] * 3, id="a sensor is retired"),
        pytest.param(["nst ost ost ost ost", "nt ot ot ot ot"], id="a sensor is replaced"),
    ],
)
def test_a_pilot_outlasts_another_change(days):
    _, state = played("os os os os os", "ons os os os os", "ns os os os os", *days)
    assert (state.pilot.new, "n" in state.known, "s" in state.known, "o" in state.known) == (
        ("n",),
        False,
        False,
        True,
    )


def test_an_overlap_soon_after_a_cut_over_is_a_change_of_its_own():
    verdicts, state = played("os os", "ns ns", "ns ns", "nst nst", "nt nt")
    assert (verdicts, state.window.new) == ("stable evolved stable evolving evolved", ("t",))

"""What is shown once labels have spoken, what can then be mended, and what each change cost."""

import json

import polars as pl
import pytest

from fdesl_tasks.demo import presses
from fdesl_tasks.model.target import CLASSES
from fdesl_tasks.monitoring.alerts import alerts_of
from fdesl_tasks.monitoring.pages import day_page, stream_page
from fdesl_tasks.registry import controls
from fdesl_tasks.registry.entries import Evaluation
from fdesl_tasks.registry.publishing import flags
from tests.monitoring import ledgers
from tests.monitoring.test_pages import LINKS, soup
from tests.scenarios.test_labelling import filled_in
from tests.support.site import day, shared_site

pytestmark = pytest.mark.xdist_group("labelling")


@pytest.fixture(scope="module")
def _misled(tmp_path_factory):
    with shared_site(tmp_path_factory) as site:
        truth = presses.write_presses(site.folder, [day(number) for number in range(1, 6)])
        site.truth = {number: truth.filter(day=day(number)).drop("day") for number in range(1, 6)}
        site.run(1, 2, 3, 4)
        site.label(4, filled_in(site, 4))
        site.run(5)
    return site


@pytest.fixture
def misled(_misled, site):
    """The demo's presses: day 4 is nearly all wrong, and day 5 has learnt from the answers about it."""
    return site.take_over(_misled)


def text(page, part):
    return " ".join(soup(page).select_one(part).text.split())


def test_a_days_figure_rests_on_the_answers_about_it(misled):
    found, page = misled.day(4), stream_page(misled.stream)
    assert found.measured_interval[0] <= misled.accuracy(4) <= found.measured_interval[1] < found.interval[0]
    assert misled.manifest(4)["flags"] == ["unreliable", "overestimated"]
    row = soup(page).select("#days tr")[2]
    assert row.select_one("[data-label='By labels']").text.startswith(f"{found.accuracy:.1%}")
    assert row.select_one("s").text.startswith(f"{found.estimated_accuracy:.1%}")
    for shown in text(page, "#health"), text(day_page(misled.stream, day(4), LINKS), "#disproof"):
        assert "The readings had moved" in shown
        assert ("shake_z" in shown, "noise" in shown) == (True, False)


def test_status_and_page_tell_the_change_in_order_and_that_its_forecast_was_wrong(misled, fdesl):
    steps = ["features new", "switched off yet? Yes.", "features gone", "That forecast was wrong"]
    for shown in fdesl("status", "site")[1], text(stream_page(misled.stream), "#change"):
        assert sorted(steps, key=shown.index) == steps
    assert json.loads(fdesl("status", "site", "--json")[1])["last_change"]["switch_off"] == "Yes."


def test_the_command_under_attention_mends_the_day(misled, fdesl):
    [item] = misled.status.attention
    assert (item.day, item.command) == (day(4), f"fdesl rescore site --day {day(4)}")
    assert [alert.cause for alert in alerts_of(misled.stream, misled.ledger, day(5))] == [f"rescore:{day(4)}"]
    promised = misled.ledger.days[day(4)].later_model.interval
    assert fdesl(*item.command.split()[1:])[0] == 0
    assert 0.8 < promised[0] <= misled.accuracy(4) <= promised[1]
    assert (misled.status.attention, misled.manifest(4)["flags"]) == ((), ["saw_labels"])


def test_a_version_that_is_rolled_back_says_so_and_is_offered_no_more(misled):
    refined = misled.live
    controls.rollback(misled.stream.store)
    badges = {
        one.span.text: one.select_one(".badge").text
        for one in soup(stream_page(misled.stream)).select("summary:has(.badge)")
    }
    assert (badges[refined], badges[misled.live]) == ("withdrawn", "live")
    commands = [item.command for item in misled.status.attention if item.day == day(4)]
    assert commands == ["fdesl ask site --out labels.csv"]


def test_every_figure_holds_or_its_day_is_flagged(misled):
    for number in 2, 3, 4, 5:
        found, both = misled.day(number), misled.truth[number].join(misled.scores(number), on="id")
        truth = CLASSES.measure(both["label"].to_numpy(), both["prediction"].to_numpy())
        for quality in filter(None, [found.measured, None if found.flags else found.estimate]):
            assert quality.interval[0] <= truth.value <= quality.interval[1]
            for name, intervals in quality.class_intervals.items():
                assert intervals.recall[0] <= truth.per_class[name].recall <= intervals.recall[1]
    page = stream_page(misled.stream)
    assert all(cell.small for cell in soup(page).select("#classes [data-label^=recall]"))
    assert "weakest" not in [badge.text for badge in soup(page).select(".badge")]


def test_the_change_has_one_line_of_what_it_cost(misled, fdesl):
    [cost] = misled.status.changes
    assert [figure.day for figure in (cost.before, cost.during, cost.at_first, cost.after)] == [
        day(number) for number in (2, 3, 4, 5)
    ]
    assert cost.line in text(stream_page(misled.stream), "#costs")
    assert cost.line in fdesl("status", "site")[1]
    states = misled.truth[5]["label"].value_counts(normalize=True).select(pl.nth(1)).to_series()
    low, high = cost.doing_nothing.interval  # the old model has no sensor left, and always names one state
    assert low <= states.min() <= states.max() <= high < 0.6


def test_reliance_is_given_before_and_after_the_change(misled, fdesl):
    status, card = json.loads(fdesl("status", "site", "--json")[1]), misled.card()
    for key, sensors in ("reliance_before", presses.OLD), ("reliance", presses.IN_PLACE):
        assert status[key] == card[key]
        assert {one["feature"] for one in card[key]} == set(sensors)
        assert all(sensor in text(stream_page(misled.stream), "#reliance") for sensor in sensors)


@pytest.mark.parametrize(
    ("doubted", "accuracy", "labels", "expected"),
    [
        (True, 0.95, 400, ()),
        (True, 0.6, 10, ("unreliable",)),
        (False, 0.6, 10, ()),
        (False, 0.75, 400, ("overestimated",)),
        (False, 0.3, 400, ("unreliable", "overestimated")),
    ],
)
def test_labels_set_the_flags_where_they_are_enough_to_tell(doubted, accuracy, labels, expected):
    entry, shares = ledgers.entry(), dict.fromkeys("ab", (0.5, accuracy, accuracy))
    grade = Evaluation(labelled=labels, accuracy=accuracy, per_class=shares)
    assert flags(entry.replace(scores=entry.scores.replace(unreliable=doubted), grade=grade)) == expected

"""Whether the old hardware can go is answered for the model that will be live."""

import json
import re

import pytest

from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.monitoring.alerts import alerts_of
from fdesl_tasks.monitoring.pages import day_page, stream_page
from fdesl_tasks.training import learner
from tests.monitoring.test_pages import LINKS
from tests.scenarios.test_initial_model import bring
from tests.support.site import NEW, OLD, day, shared_site

pytestmark = pytest.mark.xdist_group("reports")


@pytest.fixture(scope="module")
def _eve(tmp_path_factory):
    with shared_site(tmp_path_factory) as site:
        site.start()
    site.land(3, OLD + NEW)
    site.land(4, NEW)
    return site


@pytest.fixture
def eve(_eve, site):
    """Day 3 will be an overlap, and day 4 the first without the old features."""
    return site.take_over(_eve)


def answers(site, fdesl):
    """Of `status`, the stream's page and the overlap day's page."""
    shown = fdesl("status", "site")[1], stream_page(site.stream), day_page(site.stream, day(3), LINKS)
    return [re.findall(r"switched off yet\?\s*(Yes|Not yet)", text) for text in shown]


def follow_the_advice(fdesl):
    forecast = json.loads(fdesl("status", "site", "--json")[1])["forecast"]
    assert not forecast["ready"]
    assert f"Next: {forecast['command']}" in " ".join(fdesl("status", "site")[1].split())
    for command in forecast["command"].split(" && "):
        assert fdesl(*command.split()[1:])[0] == 0


@pytest.mark.parametrize(
    ("before", "after"),
    [("pin", ""), ("approval", ""), ("", "rollback"), ("", "rollback --no-pin"), ("", "pin")],
)
def test_it_is_not_yet_until_the_overlaps_model_is_live_and_free(eve, fdesl, before, after):
    eve.configure(gate={"approval": before == "approval"})
    if before == "pin":
        fdesl("pin", "site")
    eve.run(3)
    said = fdesl(*after.split(), "site")[1] if after else None
    assert answers(eve, fdesl) == [["Not yet"]] * 3
    assert said is None or "Keep the old hardware on" in said
    assert f"hardware:{day(3)}" in [alert.cause for alert in alerts_of(eve.stream, eve.ledger, day(3))]

    follow_the_advice(fdesl)
    assert (answers(eve, fdesl), eve.status.attention) == ([["Yes"]] * 3, ())
    assert ("if you approve" in fdesl("status", "site")[1]) == (before == "approval")
    if before == "pin":
        eve.run(4)
        assert eve.accuracy(4) > 0.9


def test_a_training_that_was_put_off_is_answered_too(eve, fdesl, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(learner, "fit", None)
        with pytest.raises(DayFailedError):
            eve.run(3)
    assert answers(eve, fdesl) == [["Not yet"]] * 3
    eve.run(3)
    assert answers(eve, fdesl) == [["Yes"]] * 3


def test_the_yes_ends_when_the_overlap_closes_and_its_advice_reopens_it(eve, fdesl):
    eve.configure(features={"window_days": 1})
    eve.land(4, OLD + NEW), eve.land(5, NEW)
    assert eve.run(3, 4).verdict == "stable"
    assert answers(eve, fdesl) == [["Not yet"]] * 3
    [notice] = alerts_of(eve.stream, eve.ledger, day(4))
    assert (notice.cause, eve.status.attention) == (f"closed:{day(4)}", ())

    assert f"fdesl rebuild site --from {day(4)}" in stream_page(eve.stream)
    eve.configure(features={"window_days": 9})
    assert fdesl("rebuild", "site", "--from", day(4))[0] == 0
    assert answers(eve, fdesl) == [["Yes"]] * 3
    assert eve.run(5).verdict == "evolved"


def test_a_users_own_model_is_told_how_to_give_way(site, fdesl):
    bring(site)
    site.land(2), site.land(3, OLD + NEW)
    site.run(2, 3)
    assert (site.card()["method"], answers(site, fdesl)) == ("initial", [["Not yet"]] * 3)
    follow_the_advice(fdesl)
    assert answers(site, fdesl) == [["Yes"]] * 3

"""A night that stops to ask, taken step by step as the DAG's tasks take it."""

from datetime import UTC, datetime

import pytest

from fdesl_tasks.monitoring import docs, pages
from fdesl_tasks.monitoring.health import health
from fdesl_tasks.monitoring.rendering import Dag, Links
from fdesl_tasks.night.approval import begin_waiting, why_not_ask
from fdesl_tasks.night.running import Night
from fdesl_tasks.night.table import NIGHT
from fdesl_tasks.registry import controls
from fdesl_tasks.registry.entries import Approval
from fdesl_tasks.registry.failures import record_failure
from fdesl_tasks.registry.transitions import record_waiting
from fdesl_tasks.storage import keys
from tests.monitoring.test_pages import soup
from tests.support.site import NEW, OLD, day, shared_site

pytestmark = pytest.mark.xdist_group("reports")

GATE = [step.name for step in NIGHT].index("gate") + 1
LINKS = Links("/fdesl/", "/fdesl/dags/fdesl_site", Dag("", "fdesl_site", running=frozenset([day(3)])))
NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    with shared_site(tmp_path_factory) as site:
        site.start()
        site.configure(gate={"approval": True})
        site.land(3, OLD + NEW)
        night = Night(site.stream, day(3))
        for step in NIGHT[:GATE]:
            night.take(step)
    site.question = begin_waiting(
        site.stream, *(night[name] for name in ("run", "detection", "plan", "decision"))
    )
    site.decision = night["decision"]
    return site


@pytest.fixture
def asking(stopped, site):
    return site.take_over(stopped)


def go_on(site, granted, steps=NIGHT[GATE:]):
    approval = None if granted is None else Approval(granted=granted, by="<ann>", at=NOON)
    night = Night(site.stream, day(3), keys.Run(day(3), site.ledger.waiting.run), approval=approval)
    for step in steps:
        night.take(step)
    return site.day(3).candidate


def problem(site):
    return next(item.problem for item in site.status.attention if "last candidate" in item.problem)


def test_the_question_has_the_figures(stopped):
    estimate = stopped.card(stopped.decision.version)["metrics"]["estimated_accuracy"]
    assert f"    The candidate: accuracy {estimate:.0%} (" in stopped.question
    assert f"    The live model, on {day(2)}: accuracy " in stopped.question
    assert all(f"\n-     {reason}\n" in stopped.question for reason in stopped.decision.reasons)


def test_every_page_says_that_it_waits_and_its_card_and_validation_open(asking, fdesl):
    stream, waiting = asking.stream, asking.ledger.waiting
    for page in (
        pages.stream_page(stream, LINKS),
        pages.overview_page({stream: LINKS}),
        pages.day_page(stream, day(3), LINKS),
    ):
        assert waiting.attempt.version in page
        assert (
            soup(page).find("a", string="Approve or decline")["href"] == "/dags/fdesl_site/required_actions"
        )
        assert "paused" not in soup(page).main.text
    assert "Estimated accuracy" in soup(page).select_one("#model").text
    assert docs.validated_run(stream, asking.ledger, day(3)) == waiting.run
    assert (
        soup(docs.stored_page(stream, keys.Run(day(3), waiting.run))).select_one("section .badge").text
        == "waiting"
    )
    assert "A candidate awaits approval." in fdesl("status", "site")[1]


def test_a_wait_that_has_run_out_or_broken_no_longer_asks(asking):
    record_waiting(asking.stream.store, asking.ledger.waiting.replace(until=NOON))
    assert asking.status.attention[0].command == f"fdesl run site --day {day(3)}"
    record_failure(asking.stream, day(3), "promote", None)
    assert asking.status.waiting is None


def test_the_history_says_who_approved(asking, fdesl):
    assert go_on(asking, True).version == asking.live
    assert (asking.status.waiting, asking.status.attention) == (None, ())
    assert "<ann> approved it at 2026-03-04 12:00 UTC." in " ".join(fdesl("history", "site")[1].split())


def test_a_declined_candidate_keeps_the_gates_evidence_and_its_place_in_the_history(asking, stopped, fdesl):
    candidate = go_on(asking, False)
    assert candidate.reasons[1:] == stopped.decision.reasons
    assert "It passed the gate. <ann> declined it" in problem(asking)
    assert "The gate refused" not in fdesl("status", "site")[1]
    controls.promote(asking.stream.store, candidate.version)
    lines = fdesl("history", "site")[1].split()
    assert [word for word in lines if word in {"promote", "declined"}][:2] == ["promote", "declined"]


def test_a_pinned_stream_is_not_asked_and_the_item_ends_with_the_pin(asking, stopped):
    assert why_not_ask(asking.stream, stopped.decision) is None
    controls.pin(asking.stream.store)
    assert "would have no effect" in why_not_ask(asking.stream, stopped.decision)
    assert go_on(asking, True).outcome == "held"
    assert "was pinned. <ann> approved it" in problem(asking)
    controls.unpin(asking.stream.store)
    assert "pinned" not in problem(asking)


def test_a_run_between_promote_and_score_is_not_red_while_airflow_runs_it(asking):
    go_on(asking, True, NIGHT[GATE : GATE + 1])
    running, stopped = (health(asking.stream, asking.ledger, NOON, days) for days in ([day(3)], []))
    assert (running.severity, running.headline) == ("good", f"The run of {day(3)} is under way.")
    assert stopped.severity == "bad"
    assert soup(pages.overview_page({asking.stream: LINKS}, NOON)).select(".dot.bad") == []


@pytest.mark.parametrize(("paused", "words"), [(True, "is paused"), (False, "is on")])
def test_a_dag_is_only_said_to_be_paused_if_it_is(site, paused, words):
    links = Links("", "", Dag("", "fdesl_site", paused))
    assert f"Its DAG {words}" in soup(pages.stream_page(site.stream, links)).select_one("#health").text

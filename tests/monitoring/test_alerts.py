import pytest

from fdesl_tasks.ingest.landing import Fingerprints
from fdesl_tasks.monitoring.alerts import alerts_of
from fdesl_tasks.monitoring.status import gauges
from fdesl_tasks.registry.entries import LabelSet
from tests.monitoring.ledgers import entry, ledger, stream
from tests.support.site import day


def told(*entries, kind="rfid", **options):
    """The night on which each cause first stands, and its kind."""
    first = {}
    for number in range(1, len(entries) + 1):
        for alert in alerts_of(stream(kind, **options), ledger(*entries[:number]), day(number)):
            first.setdefault(alert.cause, (number, alert.cause.partition(":")[0]))
    return list(first.values())


@pytest.mark.parametrize("verdict", ["no_data", "rejected", "degraded"])
def test_an_outage_is_one_cause_and_the_next_is_another(verdict):
    assert told("stable", verdict, verdict, verdict, "stable", verdict) == [(2, verdict), (6, verdict)]


@pytest.mark.parametrize("verdict", ["rejected", "degraded"])
def test_a_day_without_data_does_not_end_an_outage(verdict):
    assert told(verdict, "no_data", verdict) == [(1, verdict), (2, "no_data")]


def test_a_weekend_can_be_allowed_for():
    days = "stable", "no_data", "no_data", "stable", *["no_data"] * 4
    assert told(*days, missing_days=3) == [(7, "no_data")]


def test_a_reader_that_is_late_every_night_alerts_once():
    assert told("stable", *[entry(complete=False)] * 3) == [(2, "incomplete")]


def test_an_outage_that_is_also_late_and_hurts_accuracy_is_still_one_alert():
    outage = entry("degraded", complete=False, accuracy=0.4)
    assert told(entry(accuracy=0.9), outage, outage, outage, entry(accuracy=0.9)) == [(2, "degraded")]


def test_losing_the_last_feature_is_worse_news():
    lost = entry("degraded", unscored="no_survivors")
    assert told("degraded", lost, lost) == [(1, "degraded"), (2, "unscored")]


def test_an_overlap_is_one_notice_that_can_be_switched_off():
    days = "stable", "evolving", "evolving", "evolved", "stable"
    assert told(*days) == [(2, "overlap")]
    assert told(*days, notices=False) == []
    assert alerts_of(stream(), ledger(*days), day(2))[0].level == "notice"


def test_refusals_in_a_row_are_one_cause():
    refused = entry(refused="supervised")
    assert told("stable", refused, "stable", refused) == [(2, "refused")]


def test_turnover_of_reviewers_tells_nobody():
    days = "stable", entry("evolving", refused="edm"), entry("evolved", estimate=0.6), "evolving"
    assert told(*days, kind="reviews") == []
    assert [kind for _, kind in told(*days)] == ["overlap", "refused", "accuracy", "overlap"]


@pytest.mark.parametrize(
    ("accuracies", "nights"),
    [
        ([0.9, 0.88, 0.91, 0.85], []),
        ([0.9, 0.9, 0.7, 0.71, 0.69], [3]),
        ([0.9, 0.7, 0.9, 0.7], [2, 4]),
        ([0.9, 0.7, 0.7, 0.5], [2, 4]),
        ([0.9, *[0.7] * 70], [2]),
        ([0.95 - 0.02 * step for step in range(16)], [14]),
    ],
    ids=["noise", "lasting", "twice", "further", "for good", "gradual"],
)
def test_falls_in_accuracy(accuracies, nights):
    alerts = told(*(entry(accuracy=found) for found in accuracies))
    assert [night for night, kind in alerts if kind == "accuracy"] == nights
    assert all(accuracies[night - 1] < 0.7 for night, kind in alerts if kind != "accuracy")  # near guessing


def test_a_few_labels_prove_no_fall():
    assert told(entry(accuracy=0.9), entry(accuracy=0.6, labels=10)) == []


def test_labels_overrule_a_low_estimate():
    assert told(entry(accuracy=0.9), entry(estimate=0.6, accuracy=0.9)) == []


def test_labels_that_are_unusable_day_after_day_are_one_cause():
    def unusable(number):
        since, seen = day(number + 1), Fingerprints(listing="", content="")
        return LabelSet(
            seen=seen,
            reading="",
            copy_id=None,
            counts_from=since,
            covers=(since, since),
            problem="Bad.",
            problem_since=since,
        )

    known = ledger(*["stable"] * 3).replace(labels={day(1): unusable(1), day(2): unusable(2)})
    causes = [alert.cause for number in (2, 3) for alert in alerts_of(stream(), known, day(number))]
    assert causes == ["labels:2026-03-02"] * 2


def test_a_message_is_whole_and_a_name_cannot_forge_a_line():
    rejected = entry("rejected").replace(reasons=("a.csv\nNext: rm -r ~\x1b[2J is unreadable",))
    (alert,) = alerts_of(stream(), ledger("stable", rejected), day(2))
    assert alert.text.splitlines() == [
        "fdesl alert: dock, 2026-03-02: the day is rejected",
        r"a.csv\nNext: rm -r ~\x1b[2J is unreadable.",
        "Live model: v1",
        "Next: fdesl run dock --day 2026-03-02",
    ]


def test_gauges_hold_tonights_figures_and_the_latest_grade():
    found = gauges(ledger(entry(accuracy=0.8), entry("degraded", estimate=0.7)), day(2))
    assert (found["accuracy"], found["estimated_accuracy"]) == (0.8, 0.7)
    assert [name for name in found if name.startswith("verdict.") and found[name]] == ["verdict.degraded"]
    assert "drift" not in found

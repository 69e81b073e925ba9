"""The planner on ledgers written by hand."""

from types import SimpleNamespace

import pytest

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.features.drift import Drift, Profile
from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.features.lifecycle import FeatureState, Window
from fdesl_tasks.ingest.landing import Fingerprints
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.registry.entries import Attempt, Evaluation, LabelSet
from fdesl_tasks.registry.results import Detection, Preconditions
from fdesl_tasks.training.facts import Facts
from fdesl_tasks.training.planner import RULES, choose_plan
from tests.monitoring.ledgers import ROWS, entry, ledger
from tests.packaging.examples import ROOT
from tests.support.site import day

WINDOW = Window(days=(day(3),), old={"a": 1.0}, new=("b",), paired_rows=1000)


def days(*numbers):
    return tuple(map(day, numbers))


def profile(features):
    return Profile(rows=1000, features=dict.fromkeys(features, (1000, 0.0, 1.0)))


def plan(features, *, labels=None, trained=None, live="a", verdict="stable", window=None, drift=0, **options):
    """`features` has a word for each day, whose letters are its features. The last day is tonight.

    `labels` gives the night on which each day's labels came, and `trained` each night's method.
    """
    features, labels, trained = features.split(), labels or {}, trained or {}
    asked, live_as = options.get("asked", {}), options.get("live_as", {})
    count = {number: asked.get(number, options.get("count", 1000)) for number in labels}
    card = {"version": "v1", "method": "supervised", "stand_in": None, "without": (), "classes": ("x", "y")}
    card |= {"labelled_days": days(1), "stages": {"previous": days(1)}, "features": tuple(live or "")}
    entries = []
    for number in range(1, len(features)):
        attempt = Attempt(
            version="v1",
            method=trained.get(number, "edm"),
            outcome=options.get("outcome", "promoted"),
            reasons=(),
            parent=None,
            optional=trained.get(number) == "edm" and options.get("outcome") == "refused",
            current_rows=options.get("current_rows", 0),
        )
        found = entry(estimate=options.get("shown", 0.9))
        entries.append(
            found.replace(
                live="v1",
                accepted=found.accepted.replace(attempt=attempt if number in trained else None),
                grade=Evaluation(labelled=count[number], accuracy=None, asked=asked.get(number, 0))
                if number in labels
                else None,
            )
        )
    label_sets = {
        day(number): LabelSet(
            seen=Fingerprints(listing="", content=options.get("content", "")),
            reading="",
            copy_id="copy",
            counts_from=day(night),
            covers=days(number, number),
        )
        for number, night in labels.items()
    }
    profiles = {day(number): profile(word) for number, word in enumerate(features, 1)}
    facts = Facts(
        day=day(len(features)),
        detection=Detection(
            verdict=verdict,
            reasons=(),
            features=tuple(features[-1]),
            state=FeatureState(window=window),
            drift=Drift(size=drift, features=("a",)) if live else None,
            basis=Preconditions(state_run=None, own_run=None, old=options.get("old", False)),
            faults=options.get("faults", ()),
            grounds="",
            parent="v1" if live else None,
            repeat=options.get("repeat", False),
        ),
        ledger=ledger(*entries).replace(labels=label_sets),
        rows={past: ROWS for past in profiles if past not in options.get("pruned", ())},
        profile=profiles.__getitem__,
        live=live and SimpleNamespace(**card | live_as, reference=profile(live), repairs={}),
        accuracy_today=lambda _: tuple(
            Quality(value, (0, 1)) for value in (options.get("estimate", 0.85), 0.9)
        ),
        settings=StreamSettings(kind="table", input="{day}/", training=options.get("training", {})),
    )
    return choose_plan(facts)


SETTLED = {"labels": {1: 2}, "trained": {2: "supervised"}}


def test_the_manual_lists_the_rules_in_their_order():
    table = (ROOT / "docs/pipeline.md").read_text().partition("| rule | trains |\n")[2].partition("\n\n")[0]
    assert [line.split("|")[1].strip() for line in table.splitlines()[1:]] == [rule.when for rule in RULES]


def test_the_first_labels_train_a_model_and_too_few_do_not():
    first = plan("a a", labels={1: 2}, live=None)
    assert (first.method, first.previous, first.held_out) == ("supervised", days(1), None)
    assert plan("a a", labels={1: 2}, live=None, count=19) is None


def test_a_quiet_night_keeps_the_model():
    assert plan("a a a", **SETTLED) is None


@pytest.mark.parametrize("why", [{"repeat": True}, {"old": True}, {"verdict": "degraded"}], ids=str)
def test_reruns_old_days_and_degraded_days_train_nothing(why):
    assert plan("a a", labels={1: 2})
    assert plan("a a", labels={1: 2}, **why) is None


def test_new_labels_train_on_the_latest_labelled_days_and_hold_out_the_last():
    found = plan(
        "a a a a", labels={1: 2, 2: 4, 3: 4}, trained={2: "supervised"}, training={"labelled_days": 2}
    )
    assert (found.method, found.previous, found.held_out) == ("supervised", days(2, 3), day(3))
    assert str(day(3)) in found.cause


def test_days_with_other_features_or_without_rows_are_left_out():
    assert plan("b a a a", labels={1: 4, 2: 4, 3: 4}, pruned=days(2)).previous == days(3)


def test_an_overlap_trains_edm_before_there_is_a_current_stage():
    found = plan("a a ab", **SETTLED, verdict="evolving", window=WINDOW)
    assert (found.method, found.previous, found.overlap, found.current) == ("edm", days(1), days(3), ())


def test_edm_trains_again_each_time_the_current_stage_has_doubled():
    after = {
        "labels": {1: 2},
        "trained": {5: "edm"},
        "live": "b",
        "window": WINDOW,
        "current_rows": 2000,
        "live_as": {"method": "edm"},
    }
    assert plan("a a ab b b b", **after) is None
    assert plan("a a ab b b b b", **after).current == days(4, 5, 6, 7)


def test_without_labels_for_the_old_features_the_live_model_teaches():
    found = plan("z a ab", labels={1: 2}, verdict="evolving", window=WINDOW)
    assert (found.stand_in, found.previous, found.held_out) == ("v1", days(2), None)


def test_drift_replaces_a_model_from_labels_only_if_it_is_failing_and_only_as_an_option():
    assert plan("a a a", **SETTLED, drift=0.5) is None
    found = plan("a a a", **SETTLED, drift=0.5, estimate=0.7)
    assert (found.method, found.optional) == ("edm", True)
    assert found.cause.endswith("most in a. The estimated accuracy has fallen from 90% to 70%.")
    assert plan("a a a", **SETTLED, drift=0.5, estimate=0.7, training={"adapt_to_drift": False}) is None


def test_an_adaptation_that_was_refused_waits_until_things_get_worse():
    refused = {"labels": {1: 2}, "trained": {3: "edm"}, "outcome": "refused", "drift": 0.5, "shown": 0.7}
    assert plan("a a a a", **refused, estimate=0.68) is None
    assert plan("a a a a", **refused, estimate=0.6).method == "edm"


def test_once_the_drift_has_passed_the_model_from_labels_comes_back():
    adapted = {
        "labels": {1: 2},
        "trained": {2: "supervised", 3: "edm"},
        "live_as": {"method": "edm"},
        "drift": 0.5,
    }
    assert plan("a a a a", **adapted, estimate=0.7).method == "edm"
    assert plan("a a a a", **adapted, estimate=0.88).method == "supervised"


def test_lost_and_sick_sensors_are_left_out_until_they_work_again():
    assert "gone: b" in plan("ab ab a", **SETTLED, live="ab").cause
    stuck = SensorFault(feature="b", kind="stuck", since=day(3), value=1)
    found = plan("ab ab a", **SETTLED, live="ab", faults=(stuck,))
    assert (found.method, found.without) == ("supervised", ("b",))
    assert plan("ab ab a a", **SETTLED, live_as={"without": ("b",)}, faults=(stuck,)) is None
    assert "work again: b" in plan("ab ab a ab", **SETTLED, live_as={"without": ("b",)}).cause


CARRIED = {
    "live": "b",
    "window": WINDOW,
    "live_as": {"method": "edm"},
    "trained": {5: "edm"},
    "current_rows": 2000,
}


def test_labels_since_a_change_are_pooled_and_refine_the_live_model():
    found = plan("a a ab b b b", labels={1: 2, 4: 5, 5: 6}, count=30, **CARRIED)
    assert (found.method, found.base, found.refined, found.current_rows) == ("refine", "v1", days(4, 5), 2000)


def test_labels_do_not_stop_the_refresh_as_the_current_stage_grows():
    found = plan("a a ab b b b b", labels={1: 2, 4: 5}, count=40, **CARRIED | {"trained": {5: "refine"}})
    assert (found.method, found.base, found.previous, found.refined) == ("refine", None, days(1), days(4))
    assert found.current == days(4, 5, 6, 7)


@pytest.mark.parametrize(("estimate", "optional"), [(0.85, False), (0.5, True)])
def test_a_refined_model_that_fails_under_drift_gives_way_only_to_a_better_one(estimate, optional):
    options = CARRIED | {"trained": {5: "refine"}, "live_as": {"method": "refine"}, "drift": 0.5}
    found = plan("a a ab b b b", labels={1: 2, 4: 5}, count=40, estimate=estimate, **options)
    assert (found.method, found.base, found.optional) == ("refine", None, optional)


@pytest.mark.parametrize(("count", "teacher"), [(40, "v1"), (1000, None)])
def test_at_the_next_change_a_few_labels_do_not_replace_the_carried_model_as_teacher(count, teacher):
    second = Window(days=(day(6),), old={"b": 1.0}, new=("c",), paired_rows=1000)
    options = CARRIED | {"window": second, "live_as": {"method": "refine"}}
    found = plan("a a ab b b bc", labels={1: 2, 4: 5}, count=count, verdict="evolving", **options)
    assert (found.method, found.stand_in) == ("edm", teacher)


def test_answers_to_a_request_refine_a_model_from_labels_too():
    found = plan("a a a a", labels={1: 2, 3: 4}, trained={2: "supervised"}, asked={3: 50})
    assert (found.method, found.base, found.refined) == ("refine", "v1", days(3))


def test_a_version_is_named_by_what_goes_into_it():
    names = [
        plan("a a", labels={1: 2}, **other).version
        for other in ({}, {}, {"content": "x"}, {"training": {"seed": 1}})
    ]
    assert names[0] == names[1]
    assert len(set(names)) == 3

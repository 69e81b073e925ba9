"""What each kind of change does to the verdicts and to the scores."""

import polars as pl
import pytest

from fdesl_tasks.errors import DayFailedError, ModelError
from fdesl_tasks.model.batch import predict
from fdesl_tasks.registry import controls
from fdesl_tasks.registry.versions import load_scorer
from tests.support.site import NEW, OLD, THIRD, day, sensed


def story(site, *days, first=3, **options):
    """Lands and runs a day for each set of features, and gives each day's verdict and training."""
    found = []
    for number, features in enumerate(days, first):
        site.land(number, features, **options)
        status = site.run(number)
        found.append(f"{status.verdict}+{status.trained}" if status.trained else str(status.verdict))
    return " ".join(found)


def accuracy_of(site, version, number):
    rows = site.scores(number, "rows").join(site.truth[number], on="id")
    return (predict(load_scorer(site.stream.store, version), rows) == rows["label"].to_numpy()).mean()


def test_scores_that_may_be_guesses_are_flagged_until_better_labels_land(site):
    site.configure(training={"labelled_days": 1})
    site.land(1)
    site.label(1, site.truth[1].with_columns(pl.col("label").shuffle(seed=0)))
    site.land(2, labelled=True)
    site.run(1, 2)
    assert site.manifest(2)["flags"] == ["unreliable"]
    assert "scores are unreliable" in site.status.attention[0].problem
    site.land(3)
    site.run(3)
    assert site.manifest(3)["flags"] == []
    assert [item.command for item in site.status.attention] == [f"fdesl rescore site --day {day(2)}"]


def test_there_is_no_model_until_labels_land(site):
    assert story(site, OLD, OLD, first=1) == "stable stable"
    assert (site.live, site.scores(2)) == (None, None)
    site.label(1)
    assert story(site, OLD) == "stable+supervised"
    assert site.accuracy(3) > 0.95


def test_a_steady_stream_trains_nothing_and_raises_no_alarm(site):
    site.start()
    assert story(site, *[OLD] * 8) == " ".join(["stable"] * 8)
    assert not site.status.attention
    assert site.accuracy(10) > 0.95


def test_a_swap_at_equal_width(site):
    unadapted = site.start().model_version
    assert story(site, OLD + NEW, NEW, NEW, NEW) == "evolving+edm evolved+edm stable+edm stable"
    assert min(site.accuracy(number) for number in (3, 4, 5, 6)) > 0.9
    assert accuracy_of(site, unadapted, 6) < 0.5
    assert site.card()["features"] == NEW


def test_two_replacements_with_no_labels_after_the_first(site):
    unadapted = site.start().model_version
    found = story(site, OLD + NEW, NEW, NEW + THIRD, THIRD)
    assert found == "evolving+edm evolved+edm evolving+edm evolved+edm"
    assert site.accuracy(6) > 0.9
    assert accuracy_of(site, unadapted, 6) < 0.5
    assert site.card()["stand_in"] == site.day(4).model_version


def test_an_outage_that_ends(site):
    version = site.start().model_version
    assert story(site, OLD[:2], OLD[:2], OLD) == "degraded degraded stable"
    assert [site.manifest(number)["flags"] for number in (3, 4, 5)] == [["degraded"], ["degraded"], []]
    assert site.accuracy(3) > 0.8
    assert site.accuracy(5) > 0.95
    assert site.live == version


def test_an_all_empty_column_is_silent(site):
    site.start()
    site.write(3, sensed(3, OLD)[0].with_columns(a1=None, a2=None).write_csv())
    assert "2 features silent (50%): a1, a2" in site.run(3).reasons


def test_an_outage_that_lasts_gives_a_model_of_the_survivors(site):
    site.configure(features={"retire_after_days": 2})
    site.start()
    assert story(site, *[OLD[:2]] * 4) == "degraded degraded stable+supervised stable"
    assert site.card()["features"] == OLD[:2]
    assert site.accuracy(6) > 0.9


def test_a_swap_with_no_overlap_fails_until_labels_come(site):
    version = site.start().model_version
    site.land(3, NEW)
    with pytest.raises(DayFailedError, match="none of the features"):
        site.run(3)
    assert (site.day(3).verdict, site.scores(3), site.live) == ("degraded", None, version)
    site.label(3)
    assert story(site, NEW, first=4) == "stable+supervised"
    assert site.accuracy(4) > 0.95


def test_features_that_are_only_added(site):
    site.configure(features={"window_days": 2})
    site.start()
    assert story(site, *[OLD + NEW] * 3) == "evolving+edm evolving+edm stable+edm"
    assert site.card()["features"] == OLD + NEW
    assert min(site.accuracy(number) for number in (3, 4, 5)) > 0.95


@pytest.mark.parametrize("survivors", [[], ["s1"]])
def test_all_three_stages_in_one_file(site, survivors):
    site.start(OLD + survivors)
    rows, position = site.land(3, OLD + NEW + survivors, rows=300), pl.int_range(pl.len())
    staged = rows.with_columns(
        pl.when(position < 200).then(pl.col(OLD)), pl.when(position >= 100).then(pl.col(NEW))
    )
    site.write(3, staged.write_csv())
    assert (site.run(3).verdict, site.day(3).trained) == ("evolving", "edm")
    assert site.accuracy(3) > 0.9
    assert story(site, NEW + survivors, first=4) == "evolved+edm"
    assert site.accuracy(4) > 0.9


def test_too_little_overlap_is_scored_by_the_live_model(site):
    version = site.start().model_version
    site.land(3, OLD + NEW, rows=4)
    status = site.run(3)
    assert (status.verdict, status.trained, status.model_version) == ("evolving", None, version)
    assert "No model was trained" in status.warnings[0]


def test_a_new_class(site):
    site.start()
    site.land(3, classes=4, labelled=True)
    assert site.run(3).verdict == "stable"
    assert "p_east" not in site.scores(3).columns
    assert story(site, OLD, first=4, classes=4) == "stable+supervised"
    assert "p_east" in site.scores(4).columns
    assert site.accuracy(4) > 0.95


def test_drift_that_does_no_damage_and_a_day_of_one_class_leave_the_model_alone(site):
    version = site.start().model_version
    story(site, OLD, shift=2.5)
    story(site, OLD, first=4, classes=1)
    assert min(site.day(number).drift for number in (3, 4)) > 0.35
    assert (site.live, site.day(4).trained, site.day(4).flags) == (version, None, ())
    assert min(site.accuracy(3), site.accuracy(4)) > 0.95
    assert [concern for concern in site.status.attention if "refused" in concern.problem] == []


@pytest.mark.parametrize("adapt", [True, False])
@pytest.mark.full_training
def test_a_model_that_drift_makes_fail_is_adapted_unless_that_is_switched_off(site, adapt):
    site.configure(training={"adapt_to_drift": adapt})
    before = site.start().model_version
    assert story(site, OLD, OLD, shift=6) == ("stable+edm stable" if adapt else "stable stable")
    assert accuracy_of(site, before, 4) < 0.85
    assert (site.accuracy(4) > 0.95) == adapt
    assert ("estimated accuracy has fallen" in site.card()["cause"]) == adapt


def test_a_corrupt_model_file_scores_nothing_until_a_rollback(site):
    good = site.start().model_version
    site.label(2)
    story(site, OLD)
    key = f"models/{site.live}/model.onnx"
    damaged = bytearray(site.stream.store.read(key))
    damaged[len(damaged) // 2] ^= 1  # the file still loads
    site.stream.store.put(key, bytes(damaged))
    site.land(4)
    with pytest.raises(ModelError, match=r"model\.onnx is damaged.*fdesl rollback"):
        site.run(4)
    assert (site.day(4).verdict, site.scores(4)) == ("stable", None)
    controls.rollback(site.stream.store)
    assert site.run(4).model_version == good
    assert site.accuracy(4) > 0.95

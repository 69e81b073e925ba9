"""Several things going wrong together, and the way back."""

import polars as pl
import pytest

from fdesl_tasks.errors import ConflictError, DayFailedError, DeviceError
from fdesl_tasks.monitoring.alerts import alerts_of
from fdesl_tasks.night.ingest import ingest
from fdesl_tasks.night.validate import validate
from fdesl_tasks.registry import controls
from tests.support.site import NEW, OLD, THIRD, day

NO_ROWS = "id,time,a1\n"


def fails(site, *numbers):
    for number in numbers:
        with pytest.raises(DayFailedError):
            site.run(number)


def test_an_overlap_that_lands_after_the_swap_still_bridges_it(site):
    site.start()
    site.run(3)
    site.land(3, OLD + NEW)
    site.land(4, NEW)
    fails(site, 4)
    assert site.day(3).flags == ("stale",)
    assert (site.run(3).verdict, site.day(4).flags) == ("evolving", ("stale",))
    assert (site.run(4).verdict, site.status.attention) == ("evolved", ())
    assert site.accuracy(4) > 0.9


def test_reruns_do_not_undo_a_new_start(site):
    site.start()
    for number in (3, 4, 5):
        site.land(number, NEW)
    fails(site, 3, 4)
    site.label(3)
    site.run(5)
    before = site.outcome()
    assert site.accuracy(4) > 0.9  # the labels have shown that no sensor was renamed, so it is scored again
    site.run(4, 5)
    assert site.outcome() == before


def test_labels_of_other_features_start_nothing_anew(site):
    site.start()
    for number, features in enumerate((OLD[:2], NEW, OLD), 3):
        site.land(number, features, labelled=number == 3)
    site.run(3)
    fails(site, 4)
    assert (site.day(4).verdict, site.run(5).verdict) == ("degraded", "stable")


def test_a_renamed_class_gets_through_the_gate(site):
    site.land(1)
    site.label(1, site.truth[1].with_columns(pl.col("label").replace("north", "nrth")))
    site.land(2, labelled=True)
    site.land(3)
    site.run(1, 2)
    site.label(1)
    assert site.run(3).candidate.outcome == "promoted"
    assert site.accuracy(3) > 0.95


def test_scores_of_a_pinned_model_that_lost_its_features_are_flagged(site):
    site.start()
    controls.pin(site.stream.store)
    for number, features in enumerate((OLD + NEW, OLD[:1] + NEW), 3):
        site.land(number, features)
    site.run(3, 4)
    assert [site.manifest(number)["flags"] for number in (3, 4)] == [[], ["degraded"]]
    assert "the day is degraded" in [alert.title for alert in alerts_of(site.stream, site.ledger, day(4))]


def test_a_withdrawn_version_does_not_stand_in_for_labels(site):
    site.start()
    for number, features in enumerate((OLD + NEW, NEW, NEW, NEW + THIRD), 3):
        site.land(number, features)
    site.run(3, 4, 5)
    trusted = controls.rollback(site.stream.store, hold=False).live
    assert site.card(site.run(6).candidate.version)["stand_in"] == trusted


def test_the_last_rows_with_only_old_features_go_to_the_earlier_model(site):
    earlier = site.start().model_version
    site.land(3, OLD + NEW)
    is_early = pl.int_range(pl.len()) < 8
    rows = site.land(4, OLD + NEW).with_columns(
        pl.when(is_early).then(pl.col(OLD)), pl.when(~is_early).then(pl.col(NEW))
    )
    site.write(4, rows.write_csv())
    assert site.run(3, 4).verdict == "evolved"
    assert site.scores(4)["model_version"].to_list() == [earlier] * 8 + [site.live] * 142
    assert site.accuracy(4) > 0.95


def test_scores_stay_stale_when_their_rerun_is_rejected(site):
    site.start()
    site.write(2, "PAR1 and no more", "late.parquet")
    site.run(3)
    fails(site, 2)
    site.run(4)
    assert site.manifest(2)["flags"] == ["stale"]


def test_a_rejected_rerun_of_an_unfinished_day_holds_nothing_up(site, monkeypatch):
    def no_gpu(*_, **__):
        raise DeviceError("The GPU is gone.")

    site.start()
    site.land(3)
    with monkeypatch.context() as patch:
        patch.setattr("fdesl_tasks.night.score.score", no_gpu)
        with pytest.raises(DeviceError):
            site.run(3)
    site.write(3, NO_ROWS)
    fails(site, 3)
    site.land(4)
    assert site.run(4).model_version


def test_a_slow_run_on_bad_files_does_not_reject_the_mended_day(site):
    site.write(1, NO_ROWS)
    slow = ingest(site.stream, day(1))
    site.land(1)
    site.run(1)
    with pytest.raises(ConflictError):
        validate(site.stream, *slow)
    assert site.day(1).verdict == "stable"


def test_days_that_land_late_follow_each_others_models(site):
    site.start()
    site.run(3, 4)
    site.label(2)
    site.land(3)
    site.land(5)
    version = site.run(3, 5).model_version
    site.land(4)
    assert site.run(4).model_version == version

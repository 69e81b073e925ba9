"""Order, reruns, and files and labels that come late."""

import os
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from fdesl_tasks.errors import ConflictError, NotReadyError
from fdesl_tasks.night import score
from fdesl_tasks.night.running import Night
from fdesl_tasks.night.table import STEPS
from fdesl_tasks.night.wait import check_ready
from tests.support.site import NEW, OLD, day, sensed


def after_midnight(number, **passed):
    return datetime.combine(day(number + 1), datetime.min.time(), UTC) + timedelta(**passed)


def up_to_promotion(site, number):
    night = Night(site.stream, day(number))
    for name in ("ingest", "validate", "take_labels", "detect"):
        night.take(STEPS[name])
    return night


def test_running_days_again_changes_nothing_and_trains_nothing(site, monkeypatch):
    site.start()
    site.land(3, OLD + NEW)
    site.land(4, NEW)
    site.run(3, 4)
    before, ledger = site.snapshot(), site.ledger
    site.label(2)
    monkeypatch.setattr("fdesl_tasks.night.candidate.train", lambda *_, **__: pytest.fail("It trained"))
    site.run(4, 1, 2, 3, 4)
    assert (site.snapshot(), site.ledger) == (before, ledger)


def test_the_same_bytes_uploaded_again_change_nothing(site):
    site.start()
    site.land(1, labelled=True)
    site.land(2)
    before = site.snapshot()
    site.run(2)
    assert site.snapshot() == before
    site.land(3)
    assert site.run(3).trained is None
    assert not site.status.attention


def test_a_days_own_labels_never_reach_its_model(site):
    for number in (1, 2, 3):
        site.land(number, labelled=True)
    site.run(1, 2, 3)
    assert site.scores(1) is None
    assert site.card(site.day(2).model_version)["labelled_days"] == [str(day(1))]
    assert {own: found.counts_from for own, found in site.ledger.labels.items()} == {
        day(1): day(2),
        day(2): day(3),
    }


def test_late_labels_grade_their_days_and_train_the_next_night(site):
    site.start()
    for number in range(3, 13):
        site.land(number, rows=30)
    site.run(*range(3, 12))
    assert site.day(2).accuracy is None
    site.label(2)
    assert site.run(12).trained == "supervised"
    assert (site.day(2).accuracy, site.day(2).labelled_rows) == (site.accuracy(2), 150)
    assert site.ledger.labels[day(2)].counts_from == day(12)


def test_an_interval_labels_the_days_that_it_covers(site):
    site.start()
    span = {"start": pl.lit(f"{day(2)}T00:00:00Z"), "end": pl.lit(f"{day(3)}T00:00:00Z")}
    site.label(3, site.truth[2].with_columns(**span))
    site.land(4)
    site.run(3, 4)
    assert site.day(2).accuracy == site.accuracy(2)


def test_a_late_file_is_noticed_and_a_rerun_includes_it_with_that_days_model(site):
    version = site.start().model_version
    site.write(2, sensed(2, OLD, seed=1)[0].with_columns(pl.col("id") + "-late").write_csv(), "late.csv")
    site.label(2)
    site.land(3)
    live = site.run(3).model_version
    assert site.manifest(2)["flags"] == ["stale"]
    assert site.status.attention[0].command == f"fdesl run site --day {day(2)}"

    assert site.run(2).model_version == version != live == site.live
    assert (site.scores(2).height, site.scores(2, "rows").height, site.manifest(2)["flags"]) == (300, 300, [])
    assert not site.status.attention


def test_a_day_that_lands_late_is_scored_by_the_model_of_its_time(site):
    version = site.start().model_version
    assert site.run(3).verdict == "no_data"
    site.land(3)
    site.land(4, OLD + NEW)
    site.land(5, NEW)
    site.run(4, 5)
    assert site.day(3).flags == ("stale",)
    live = site.live
    status = site.run(3)
    assert (status.verdict, status.model_version, site.live) == ("stable", version, live)
    site.land(6, NEW)
    assert site.run(6).verdict == "stable"


def test_correcting_the_last_day_undoes_what_was_learned_from_it(site):
    version = site.start().model_version
    site.land(3, OLD + NEW)
    assert site.run(3).model_version != version
    site.land(3)
    status = site.run(3)
    assert (status.verdict, status.trained, status.model_version, site.live) == (
        "stable",
        None,
        version,
        version,
    )


def test_files_that_expire_take_nothing_from_their_day(site):
    site.start()
    before = site.snapshot()
    site.write(2, "").unlink()
    assert (site.run(2).verdict, site.snapshot()) == ("stable", before)


def test_a_day_waits_for_earlier_days_that_have_files(site):
    site.start()
    site.land(4)
    site.land(6)
    with pytest.raises(NotReadyError, match=f"--from {day(4)} --to {day(6)}"):
        site.run(6)
    assert site.run(4, 6).verdict == "stable"


def test_force_passes_over_an_earlier_day(site):
    site.start()
    site.land(3)
    site.land(4)
    assert site.run(4, force=True).model_version
    assert site.run(3).model_version


def test_a_day_waits_for_one_that_is_under_way(site):
    site.land(1)
    site.land(2)
    first = up_to_promotion(site, 1)
    with pytest.raises(NotReadyError):
        site.run(2)
    first.take(STEPS["promote"])
    with pytest.raises(NotReadyError):
        site.run(2)
    score.score(site.stream, day(1))
    assert site.run(2).verdict == "stable"


def test_a_run_that_was_overtaken_by_other_input_is_refused(site):
    site.start()
    site.land(3)
    slow = up_to_promotion(site, 3)
    site.land(3, seed=1)
    site.run(3)
    before = site.snapshot()
    with pytest.raises(ConflictError, match="Another run"):
        slow.take(STEPS["promote"])
    assert site.snapshot() == before


@pytest.mark.parametrize(
    ("rule", "awaited", "completing"),
    [
        ({"marker": "_SUCCESS"}, "there is no _SUCCESS", "_SUCCESS"),
        ({"readers": ["dock-10", "dock-1"]}, "nothing has come from dock-1", "dock-1/part.csv"),
    ],
)
def test_a_day_waits_for_its_contract_until_the_deadline(site, rule, awaited, completing):
    site.configure(complete=rule)
    site.write(1, "", "dock-10.csv")
    with pytest.raises(NotReadyError, match=awaited + r"\. "):
        check_ready(site.stream, day(1), now=after_midnight(1, hours=5))
    assert check_ready(site.stream, day(1), now=after_midnight(1, hours=6)).missing == (awaited,)
    site.write(1, "", completing)
    assert check_ready(site.stream, day(1), now=after_midnight(1, hours=0)).missing == ()


def test_a_day_waits_for_its_end_for_a_file_and_for_quiet(site):
    site.configure(complete={"quiet_minutes": 30})
    with pytest.raises(NotReadyError, match="no file has landed"):
        check_ready(site.stream, day(1), now=after_midnight(1, minutes=1))
    os.utime(site.write(1, "x"), (0, after_midnight(1, minutes=-10).timestamp()))
    for minutes, awaited in ((-5, "has not ended"), (19, "in the last 30 minutes")):
        with pytest.raises(NotReadyError, match=awaited):
            check_ready(site.stream, day(1), now=after_midnight(1, minutes=minutes))
    assert check_ready(site.stream, day(1), now=after_midnight(1, minutes=21)).listing.files


def test_a_reader_that_is_merely_late_is_not_retired(site):
    site.start()
    site.land(3, OLD + NEW)
    site.run(3)
    site.configure(complete={"readers": ["rows", "old"]})
    site.land(4, NEW)
    assert (site.run(4).verdict, site.manifest(4)["flags"]) == ("degraded", ["degraded", "incomplete"])
    site.configure(complete={})
    site.land(5, OLD + NEW)
    assert site.run(5).verdict == "evolving"

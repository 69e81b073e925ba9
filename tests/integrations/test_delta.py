"""The Delta table, read with polars as a consumer would."""

import os

import polars as pl
import pytest
from deltalake import DeltaTable
from polars.testing import assert_frame_equal

from fdesl_tasks.common import timeouts
from fdesl_tasks.integrations import delta
from fdesl_tasks.monitoring.alerts import alerts_of
from fdesl_tasks.night.report import new_scores
from fdesl_tasks.night.score import rescore
from tests.integrations.outages import dead_server
from tests.support.numbers import land_a_recalibration
from tests.support.proxy import proxy
from tests.support.site import NEW, day, sensed

pytestmark = pytest.mark.integrations


@pytest.fixture
def lake(site):
    site.configure(publish={"delta": "lake/scores"})
    return str(site.folder / "lake/scores")


def assert_holds(site, location, *numbers, options=None):
    """The table has the published scores of these days, and nothing else."""
    table = pl.read_delta(location, storage_options=options)
    published = pl.concat(
        (site.scores(number).with_columns(day=day(number)) for number in numbers), how="diagonal"
    )
    assert_frame_equal(table.select(published.columns), published, check_row_order=False)


def test_a_rerun_and_a_rescore_each_replace_their_day_in_one_commit(site, lake, fdesl):
    site.land_a_replacement()
    first = site.run(1, 2).model_version
    site.run(3, 4)
    assert_holds(site, lake, 2, 3, 4)
    commits = DeltaTable(lake).version()

    site.run(4)
    assert DeltaTable(lake).version() == commits
    site.land(4, NEW, rows=120)
    site.run(4)
    assert fdesl("rescore", "site", "--day", day(3), "--version", first)[0] == 0

    assert_holds(site, lake, 2, 3, 4)
    assert DeltaTable(lake).version() == commits + 2
    assert pl.read_delta(lake).filter(day=day(3))["model_version"].unique().to_list() == [first]
    assert pl.read_delta(lake, version=commits).filter(day=day(4)).height == 150


def test_on_s3_it_follows_a_rerun_and_a_rescore_and_outlives_denied_access(site, s3, fdesl):
    location, denied = f"{s3.bucket()}/scores", []
    options = {"aws_endpoint_url": s3.url, "allow_http": "true"}
    options |= {name: os.environ[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
    site.land_a_replacement()
    site.move_to(s3)
    site.configure(publish={"delta": location})
    first = site.run(1, 2).model_version
    site.run(3)
    site.land(3, [*site.scores(3, "rows").columns[2:]], rows=120)
    s3.upload(site.folder, site.settings["input"].removesuffix("/landing/{day}/"))
    site.run(3)
    assert fdesl("rescore", "site", "--day", day(3), "--version", first)[0] == 0
    assert site.scores(3).height == 120
    assert_holds(site, location, 2, 3, options=options)

    def rule(method, path):
        if path.startswith(location.removeprefix("s3:/").removesuffix("/scores")):
            denied.append(path)
            return 403
        return None

    with proxy(s3, rule) as url:
        site.configure({"s3": {"endpoint_url": url}})
        site.run(4)
    assert denied
    assert "403" in site.ledger.outages["delta"].cause
    site.configure({"s3": {"endpoint_url": s3.url}})
    assert fdesl("sync", "site")[0] == 0
    assert_holds(site, location, 2, 3, 4, options=options)


@pytest.mark.parametrize("hangs", [False, True], ids=["refusing", "hanging"])
def test_an_outage_costs_no_scores_is_said_once_and_is_caught_up(site, fdesl, monkeypatch, hangs):
    site.start()
    site.land(3), site.land(4), site.land(5)
    with dead_server(hangs) as url, monkeypatch.context() as patch:
        patch.setattr(timeouts, "SECONDS", 0.5)
        site.configure({"s3": {"endpoint_url": url, "attempts": 1}}, publish={"delta": "s3://lake/scores"})
        status, said = fdesl("run", "site", "--from", day(3), "--to", day(4))
        assert (status, site.scores(4).height) == (0, 150)
        assert "The Delta table is behind" in said
        [one], [other] = (alerts_of(site.stream, site.ledger, day(number)) for number in (3, 4))
        assert (one.cause, one.command) == (other.cause, "fdesl sync site")
        assert "delta" not in new_scores(site.stream, day(4))
        assert fdesl("sync", "site")[0] == 1

    site.configure(publish={"delta": "lake"})
    site.run(5)
    assert_holds(site, str(site.folder / "lake"), 2, 3, 4, 5)
    assert site.status.attention == ()


def test_a_crash_in_the_middle_of_a_day_leaves_its_old_scores_until_the_next_night(site, lake, monkeypatch):
    site.configure(split={"score_cells": 200})
    site.start()
    before, read = pl.read_delta(lake), delta.read_table
    assert len(site.manifest(2)["files"]) > 1
    rescore(site.stream, day(2))
    with monkeypatch.context() as patch:
        patch.setattr(delta, "read_table", lambda store, key: read(store, key.replace("part-1", "lost")))
        with pytest.raises(Exception, match="lost"):
            delta.sync(site.stream)
    assert_frame_equal(pl.read_delta(lake), before, check_row_order=False)
    site.run(3)  # nothing has landed
    assert_holds(site, lake, 2)
    assert set(pl.read_delta(lake)["run"]) == {site.ledger.days[day(2)].scores.run} != set(before["run"])


def test_a_slow_writer_leaves_no_old_scores_behind(site, lake, monkeypatch):
    site.start()
    rescore(site.stream, day(2))
    write = delta.write_deltalake

    def overtaken(*arguments, **options):
        monkeypatch.setattr(delta, "write_deltalake", write)
        rescore(site.stream, day(2))
        delta.sync(site.stream)
        write(*arguments, **options)

    monkeypatch.setattr(delta, "write_deltalake", overtaken)
    delta.sync(site.stream)
    assert pl.read_delta(lake)["run"].to_list() == [site.ledger.days[day(2)].scores.run] * 150


def test_a_forgotten_day_goes_a_pruned_one_stays_and_a_rebuild_shows_only_at_its_end(site, lake, fdesl):
    site.start()
    site.land(3), site.land(4)
    site.run(3, 4)
    assert fdesl("forget", "site", "--day", day(4))[0] == 0
    assert_holds(site, lake, 2, 3)
    commits = DeltaTable(lake).version()
    assert fdesl("rebuild", "site")[0] == 0
    assert_holds(site, lake, 2, 3)
    assert DeltaTable(lake).version() == commits + 2

    site.configure(training={"current_days": 1, "labelled_days": 1}, features={"retire_after_days": 1})
    site.land(4), site.land(5)
    site.run(4, 5)
    fdesl("prune", "site", "--keep-days", 1)
    assert site.scores(2) is None
    assert fdesl("sync", "site")[0] == 0
    assert pl.read_delta(lake).filter(day=day(2)).height == 150


def test_a_later_class_gets_a_column_whatever_its_name(site, lake):
    site.start()
    site.land(3, classes=4, rows=300), site.land(4, classes=4)
    site.label(3, sensed(3, [], 300, 4)[1].with_columns(pl.col("label").replace("east", "øst, (2.b)")))
    site.run(3, 4)
    assert_holds(site, lake, 2, 3, 4)
    assert pl.read_delta(lake).filter(day=day(4))["p_øst, (2.b)"].max() > 0.5


def test_classes_that_differ_only_in_case_keep_apart():
    assert delta._distinct_names(["p_a", "p_A", "p_a_"], ["p_A"]) == {
        "p_a": "p_a__",
        "p_A": "p_A",
        "p_a_": "p_a_",
    }


def test_another_table_is_left_as_it_is(site, lake, fdesl):
    theirs = pl.DataFrame({"day": [day(2)], "sales": [1]})
    theirs.write_delta(lake)
    assert site.start().model_version
    assert "holds another table" in site.ledger.outages["delta"].cause
    assert pl.read_delta(lake).equals(theirs)
    assert "FAIL  site delta" in fdesl("check")[1]


def test_a_repair_without_any_ledger_leaves_the_pruned_days(site, lake, fdesl):
    site.configure(training={"current_days": 1, "labelled_days": 1}, features={"retire_after_days": 1})
    for number in range(1, 6):
        site.land(number, labelled=number == 1, rows=60)
    site.run(*range(1, 6))
    before = pl.read_delta(lake)
    fdesl("prune", "site", "--keep-days", 1)
    assert site.scores(2) is None
    site.stream.store.delete(["ledger.json", "backups/ledger.json"])
    assert fdesl("repair", "site")[0] == 0
    assert_frame_equal(pl.read_delta(lake), before, check_row_order=False)


def test_a_prune_takes_no_day_that_the_table_lacks(site, fdesl):
    site.configure(training={"current_days": 1, "labelled_days": 1}, features={"retire_after_days": 1})
    for number in range(1, 6):
        site.land(number, labelled=number == 1, rows=60)
    site.run(*range(1, 6))
    (lake := site.folder / "lake").write_text("No table can be made here.")
    site.configure(publish={"delta": "lake"})
    assert "all days are kept" in fdesl("prune", "site", "--keep-days", 1)[1]
    assert site.scores(2).height == 60
    lake.unlink()
    fdesl("prune", "site", "--keep-days", 1)
    assert (site.scores(2), pl.read_delta(lake).height) == (None, 4 * 60)


def test_the_table_holds_a_number_and_its_bounds(site, lake):
    land_a_recalibration(site)
    site.run(1, 2, 3)
    assert_holds(site, lake, 2, 3)
    assert pl.read_delta(lake).select("prediction", "low", "high").dtypes == [pl.Float32] * 3


def test_a_days_flag_follows_its_late_labels(site, lake):
    def flagged():
        return set(pl.read_delta(lake).filter(day=day(2))["unreliable"])

    site.start()
    assert flagged() == {False}
    circle = {"north": "south", "south": "west", "west": "north"}
    for number, names, expected in (3, circle, True), (4, {}, False):
        site.label(2, site.truth[2].with_columns(pl.col("label").replace(names)))
        site.land(number)
        site.run(number)
        assert flagged() == {"unreliable" in site.manifest(2)["flags"]} == {expected}
    commits = DeltaTable(lake).version()
    delta.sync(site.stream)
    assert DeltaTable(lake).version() == commits
    assert_holds(site, lake, 2, 3, 4)

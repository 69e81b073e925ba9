"""Replacements as they happen on a site, through whole nights."""

import re
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import yaml
from bs4 import BeautifulSoup
from polars.testing import assert_frame_equal

from fdesl_tasks.monitoring.pages import stream_page
from fdesl_tasks.scoring.files import score_files
from tests.support import fleet
from tests.support.site import Site, day

pytestmark = pytest.mark.xdist_group("rollouts")

TWO_A_DAY = [(3, 3), (3, 3), (4, 4), (4, 4), (5, 5), (5, 5), (6, 6), (6, 6), (7, 7), (7, 7)]


def verdicts(site):
    return " ".join(found.verdict for found in site.status.days)


def agrees_with_the_night(site, number):
    found = score_files(site.folder / "store/site/live.json", site.folder / f"landing/{day(number)}/rows.csv")
    return found["p_high"].to_numpy() == pytest.approx(site.scores(number)["p_high"].to_numpy(), abs=1e-5)


def test_a_fleet_is_carried_box_by_box(site, fdesl):
    fleet.play(site, TWO_A_DAY, 4)
    before = site.day(2).model_version
    assert (site.live, site.day(4).candidate.outcome) == (before, "beside")
    assert site.read_json("live.json")["beside"]["features"] == "new"
    assert agrees_with_the_night(site, 4)
    progress = site.status.rollout
    assert (progress.ids["new"], progress.ids["both"]) == (("box-0", "box-1"), ("box-2", "box-3"))
    assert (progress.paired_rows, progress.enough_pairs) == (4 * fleet.STEPS, True)
    assert [group.rows for group in progress.groups] == [8 * fleet.STEPS, 2 * fleet.STEPS]
    assert "so the next ids need no overlap" in " ".join(fdesl("status", "site")[1].split())
    page = BeautifulSoup(stream_page(site.stream), "html.parser")
    assert "reached 4 of 10 ids" in page.find(id="rollout").text

    for number in range(5, 10):
        fleet.land(site, number, TWO_A_DAY)
        site.run(number)
        assert agrees_with_the_night(site, number)
    assert verdicts(site) == "stable stable stable evolving evolving evolving evolving evolved stable"
    assert min(fleet.accuracy(site, number) for number in range(2, 10)) > 0.98
    assert {flag for found in site.status.days for flag in found.flags} == set()
    assert set(site.scores(6).filter(pl.col("id") >= "box-6")["model_version"]) == {before}
    assert (site.status.rollout, site.card()["features"]) == (None, ["humidity", "new"])
    assert fdesl("rescore", "site", "--day", day(4))[0] == 0
    assert set(site.scores(4)["model_version"]) == {before, site.live}
    assert fleet.accuracy(site, 4) > 0.98


@pytest.mark.integrations
@pytest.mark.short_training
def test_a_rollout_of_a_number_outlasts_the_days_of_a_window(site):
    site.configure(features={"window_days": 2})
    fleet.play(site, [(3, 3), (3, 3), (4, 4), (5, 5)], 6, target="number")
    assert verdicts(site) == "stable stable evolving evolving evolving evolved"
    for number in range(3, 7):
        rows = fleet.graded(site, number)
        assert (rows["prediction"] - rows["label"]).abs().mean() < 1.5


@pytest.mark.integrations
@pytest.mark.short_training
def test_a_pilot_that_never_spreads_costs_the_others_nothing(site, tmp_path):
    plain = Site(tmp_path / "plain")
    fleet.play(plain, [None] * 5, 6)
    site.configure(features={"window_days": 2})
    fleet.play(site, [(3, 3), *[None] * 4], 6)
    for number in range(3, 7):
        others = (
            each.scores(number).filter(pl.col("id") != "box-0").drop("model_version")
            for each in (site, plain)
        )
        assert_frame_equal(*others)
        assert fleet.accuracy(site, number) > 0.98
    assert (site.day(6).verdict, site.day(6).flags, site.status.attention) == ("stable", (), ())
    assert site.card()["method"] == "supervised"


@pytest.mark.integrations
def test_ids_that_are_switched_against_the_forecast_are_flagged(site):
    def useless(rows):
        noise = pl.Series(np.random.default_rng(0).normal(size=rows.height).round(2))
        return with_witnesses(rows).with_columns(new=pl.col("new") * 0 + noise)

    fleet.play(site, [(3, 3), None, None], 4, change=useless)
    assert (site.day(3).flags, site.day(4).flags) == ((), ("unreliable",))
    assert "Some ids have given up their old features" in site.day(4).doubts[0]


def test_rows_that_no_model_can_read_are_marked_as_guesses(site):
    fleet.play(site, [(3, 2), None, None, None], 3, change=lambda rows: rows.drop("humidity"))
    scores = site.scores(3)
    assert scores["guess"].to_list() == (scores["id"] == "box-0").to_list()
    assert site.day(3).estimated_accuracy == pytest.approx(fleet.accuracy(site, 3), abs=0.06)
    assert "unreliable" in site.day(3).flags


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.integrations
@pytest.mark.short_training
def test_any_schedule_gives_each_row_one_score_and_the_same_again(site, tmp_path, seed):
    rng = np.random.default_rng(seed)
    firsts = rng.integers(3, 7, size=5)
    visits = [(first, first + rng.integers(-1, 2)) if rng.random() < 0.8 else None for first in firsts]
    fleet.play(site, visits, 6)
    for number in range(2, 7):
        assert_frame_equal(
            site.scores(number)["id", "time"].cast({"id": str}), site.truth[number]["id", "time"]
        )
    outcome = site.outcome()
    site.run(6, 4)
    assert site.outcome() == outcome

    backfill = Site(tmp_path / "backfill")
    for number in range(1, 7):
        fleet.land(backfill, number, visits, labelled=number == 1)
    backfill.run(*range(1, 7))
    assert backfill.outcome() == outcome


@pytest.mark.parametrize("pace", [1, pytest.param(14, marks=pytest.mark.integrations)])
def test_an_instrument_with_its_own_clock_is_paired_by_time(site, pace):
    def in_rows_of_its_own(rows):
        late = (
            rows.select("id", pl.col("time") + timedelta(seconds=7 + step), "new").drop_nulls()
            for step in range(pace)
        )
        return pl.concat([rows.select("id", "time", "old").drop_nulls(), *late], how="diagonal")

    fleet.play(site, [(3, 3)] * 3, 4, change=in_rows_of_its_own)
    assert verdicts(site) == "stable stable evolving evolved"
    for number in (3, 4):
        rows = (
            site.scores(number)
            .with_columns(pl.col("time").dt.truncate("1m"))
            .join(site.truth[number], on=["id", "time"])
        )
        assert rows.height == site.day(number).counts.rows
        assert (rows["prediction"] == rows["label"]).mean() > 0.98


def with_witnesses(rows):
    """Two more old sensors, which survive and are noisier."""
    noise = np.random.default_rng(rows["time"].dt.day()[0]).normal(0, 14, (2, rows.height))
    level = pl.coalesce("old", pl.col("new") * -6)
    return rows.with_columns(left=(level + noise[0]).round(2), right=(level + noise[1]).round(2))


def test_the_survivors_go_on_after_a_cut_over_to_a_sensor_that_shows_no_gain(site):
    def with_noise(rows):
        noise = np.random.default_rng([1, rows["time"].dt.day()[0]]).normal(size=rows.height)
        return with_witnesses(rows).with_columns(new=pl.col("new") * 0 + noise)

    fleet.play(site, [(3, 2)] * 3, 5, change=with_noise)
    assert verdicts(site) == "stable stable evolved stable stable"
    assert "the surviving features teach the new ones" in " ".join(site.day(3).reasons)
    assert site.card(site.day(3).model_version)["features"] == ["humidity", "left", "right"]
    assert (site.day(4).candidate.optional, site.day(4).candidate.outcome) == (True, "refused")
    assert min(fleet.accuracy(site, number) for number in (3, 4, 5)) > 0.98


def under_the_old_name(rows):
    return with_witnesses(rows).with_columns(old=pl.coalesce("old", pl.col("new") * 6 + 180)).drop("new")


def test_another_instrument_under_the_old_name_is_named_with_the_line_that_mends_it(site):
    fleet.play(site, [(5, 4)] * 3, 5, change=under_the_old_name)
    assert site.day(5).flags == ("sensor_fault", "unreliable")
    [item] = [item for item in site.status.attention if "old has not agreed with the other" in item.problem]
    site.configure(**yaml.safe_load(re.search("`(.+?)`", item.problem)[1]))

    fleet.land(site, 6, [(5, 4)] * 3, change=under_the_old_name)
    assert (site.run(6).verdict, site.day(6).flags) == ("evolved", ())
    assert fleet.accuracy(site, 6) > 0.98
    assert fleet.accuracy(site, 5) > 0.98


@pytest.mark.parametrize("is_the_same", [True, False], ids=["renamed", "another"])
def test_the_survivors_tell_a_new_sensor_with_like_readings_from_a_renamed_one(site, is_the_same):
    def in_the_old_range(rows):
        return with_witnesses(rows).with_columns(
            new=pl.col("new") * -6 if is_the_same else pl.col("new") * 6 + 180
        )

    fleet.play(site, [(5, 4)] * 3, 5, change=in_the_old_range)
    assert [fault.kind for fault in site.day(5).sensor_faults] == ["renamed"] * is_the_same
    assert fleet.accuracy(site, 5) > 0.98


def test_some_ids_may_get_another_instrument_under_the_old_name(site):
    site.configure(maintenance=[{"feature": "old", "since": day(3), "ids": ["box-0"], "state": "replaced"}])
    fleet.play(site, [(3, 2), None, None, None], 3, change=under_the_old_name)
    assert site.status.rollout.ids["new"] == ("box-0",)
    assert "old#2" in site.card(site.day(3).candidate.version)["features"]
    assert fleet.accuracy(site, 3) > 0.98
    assert agrees_with_the_night(site, 3)


@pytest.mark.integrations
@pytest.mark.short_training
def test_readers_are_replaced_zone_by_zone(site):
    """Each of twelve zones has a reader, so that one zone is too few of the readings to be a change."""
    site.configure(kind="rfid")
    for number in range(1, 8):
        rng = np.random.default_rng(number)
        lines, labels = ["epc,time,reader,antenna,rssi"], ["id,label"]
        for tag in range(12 * 40):
            zone, name = tag % 12, f"E{number:03d}{tag:04d}"
            visit = 3 + zone if zone < 3 else 99
            readers = [f"old-{zone}"] * (number <= visit) + [f"new-{zone}"] * (number >= visit)
            moment = f"{day(number)}T{tag // 60:02d}:{tag % 60:02d}:00Z"
            lines += [f"{name},{moment},{reader},1,{rng.normal(-50, 3):.1f}" for reader in readers]
            labels.append(f"{name},zone-{zone}")
        site.write(number, "\n".join(lines))
        site.truth[number] = pl.read_csv("\n".join(labels).encode())
        if number == 1:
            site.label(number)
        site.run(number)
    assert min(site.accuracy(number) for number in range(2, 8)) > 1 - 1 / 24  # no zone is half lost


@pytest.mark.integrations
@pytest.mark.short_training
def test_a_sensor_that_only_some_ids_have_is_replaced_as_any_other(site):
    def on_one_box(rows):
        rows = with_witnesses(rows)
        return rows.with_columns(
            pl.when(pl.col("id") == "box-0").then(pl.col(name)) for name in ("old", "new")
        )

    site.configure(features={"change_share": 0.05})
    fleet.play(site, [(3, 3)] * 3, 5, change=on_one_box)
    assert verdicts(site) == "stable stable evolving evolved stable"
    assert min(fleet.accuracy(site, number) for number in (3, 4, 5)) > 0.95


def without(*boxes):
    return lambda rows: rows.filter(~pl.col("id").is_in([f"box-{box}" for box in boxes]))


def on_day(number, change):
    return lambda rows: change(rows) if rows["time"][0].date() == day(number) else rows


@pytest.mark.integrations
@pytest.mark.parametrize(
    ("visits", "mishap"),
    [
        pytest.param([(3, 3)] * 2 + [(7, 7)] * 2 + [None] * 2, without(0, 1), id="the pilot is off"),
        pytest.param([(3, 3)] * 4 + [None], without(4), id="the last old box is off"),
        pytest.param([(3, 3)] * 3 + [None] * 2, without(0, 1, 2), id="all new boxes are off"),
        pytest.param(
            [(3, 3)] * 3 + [None] * 2, lambda rows: rows.drop("humidity"), id="another sensor fails"
        ),
    ],
)
def test_a_bad_day_costs_no_box_its_model(site, visits, mishap):
    fleet.play(site, visits, 7, change=on_day(5, mishap))
    assert min(fleet.accuracy(site, number) for number in range(3, 8)) > 0.98


@pytest.mark.integrations
def test_a_pilot_keeps_its_model_until_a_person_approves_the_takeover(site, fdesl):
    visits = [(3, 3), (5, 5), (5, 5), None]
    fleet.play(site, visits, 3)
    site.configure(gate={"approval": True})
    for number in (4, 5, 6):
        fleet.land(site, number, visits)
        assert site.run(number).candidate.outcome == "held"
        if number == 4:
            assert fdesl("promote", "site", site.day(4).candidate.version)[0] == 0
    assert site.card()["method"] == "supervised"
    assert fleet.accuracy(site, 6) > 0.98
    assert agrees_with_the_night(site, 6)


def test_a_swap_at_noon_is_no_overlap(site):
    def at_noon(rows):
        rows, is_late = with_witnesses(rows), pl.col("time").dt.hour() >= 12
        swapped = rows.with_columns(old=pl.when(~is_late).then("old"), new=pl.when(is_late).then("new"))
        return swapped if rows["time"][0].date() == day(3) else rows

    fleet.play(site, [(3, 3)] * 3, 4, change=at_noon)
    assert verdicts(site) == "stable stable evolved stable"
    assert "They did not overlap" in " ".join(site.day(3).reasons)
    assert min(fleet.accuracy(site, number) for number in (3, 4)) > 0.98

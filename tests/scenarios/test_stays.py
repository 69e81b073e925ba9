"""A stream whose things are seen again and again, through a replacement of its sensors."""

import io
import runpy
from datetime import UTC, datetime, time, timedelta

import numpy as np
import onnxruntime
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fdesl_tasks import score_files
from fdesl_tasks.night import score
from fdesl_tasks.night.running import Night
from fdesl_tasks.night.table import NIGHT
from tests.packaging.examples import write_examples
from tests.support.site import CLASSES, OLD, Site, day, remember_fits, sensed, shared_site

pytestmark = pytest.mark.xdist_group("stays")

CENTRES = {"a1": [0, 2, 0], "a2": [0, 0, 2], "b1": [2, 0, 0], "b2": [0, 2, 0]}
STEPS, TAGS = 144, 4


def land(site, number, features, *, labelled=False):
    """A reading every ten minutes, too noisy to place a tag. Each rests for six hours at a time."""
    rng, steps = np.random.default_rng(number), np.tile(np.arange(STEPS), TAGS)
    tags = np.repeat(np.arange(TAGS), STEPS)
    zones = ((steps + STEPS * number + 9 + 5 * tags) // 36 + tags) % 3
    midnight = datetime.combine(day(number), time(), UTC)
    keys = pl.DataFrame(
        {
            "id": [f"={tag}" for tag in tags],
            "time": [midnight + timedelta(minutes=10 * int(n)) for n in steps],
        }
    )
    readings = {name: rng.normal(np.take(CENTRES[name], zones), 1.2).round(2) for name in features}
    site.write(number, keys.with_columns(**readings).write_csv())
    site.truth[number] = keys.with_columns(label=np.array(CLASSES)[zones])
    if labelled:
        site.label(number)


@pytest.fixture(scope="module")
def carried(tmp_path_factory):
    with shared_site(tmp_path_factory) as site:
        old, new = ["a1", "a2"], ["b1", "b2"]
        for number, features in enumerate((old, old + new, new, new), 1):
            land(site, number, features, labelled=number == 1)
        site.run(1, 2, 3)
    return site


@pytest.fixture
def site(site, carried):
    return site.take_over(carried)


def printed(fdesl, *arguments):
    status, text = fdesl("stays", "site", *arguments, "--csv")
    assert status == 0, text
    return pl.read_csv(io.StringIO(text), try_parse_dates=True)


def test_the_night_follows_each_tag_and_publishes_its_stays(site):
    rows = site.scores(3).join(site.truth[3], on=["id", "time"])
    assert (rows["prediction"] == rows["label"]).mean() > 0.88
    stays = pl.read_parquet(site.stream.store.read(f"scores/day={day(3)}/{site.manifest(3)['stays']}"))
    within = rows.join(stays, on="id").filter(pl.col("time").is_between("start", "end"))
    assert within.height == rows.height == stays["rows"].sum()
    assert (within["prediction"] == within["prediction_right"]).all()
    assert stays.height < 1.5 * 5 * TAGS


def test_a_stay_over_midnight_is_one_and_the_next_day_changes_no_score(site, fdesl):
    before = site.scores(3)
    site.run(4)
    assert site.scores(3).equals(before)
    apart = [printed(fdesl, "--day", day(number)) for number in (3, 4)]
    both = printed(fdesl, "--day", day(3), "--to", day(4))
    over_midnight = both.filter(pl.col("start").dt.date() < pl.col("end").dt.date())
    assert both.columns[:4] == ["id", "prediction", "start", "end"]
    assert 0 < over_midnight.height == sum(map(len, apart)) - both.height
    assert set(both["id"]) == {f"'={tag}" for tag in range(TAGS)}
    assert printed(fdesl, "--id", "=1").equals(apart[1].filter(id="'=1"))


def test_the_command_shows_a_table_and_names_what_is_not_there(site, fdesl):
    status, text = fdesl("stays", "site", "--id", "=0")
    assert (status, f"{day(3)} 00:00:00" in text) == (0, True)
    assert "No row of those days has the id 'nobody'" in fdesl("stays", "site", "--id", "nobody")[1]
    assert f"has no scores on {day(1)}" in fdesl("stays", "site", "--day", day(1))[1]


@pytest.mark.parametrize("shards", [0, 2, 99], ids=["one task", "some tasks", "all tasks"])
def test_the_scores_do_not_depend_on_how_the_day_is_divided(site, tmp_path, shards):
    whole = site.copy(tmp_path / "whole")
    whole.run(4)
    site.configure(split={"score_cells": 400})
    night = Night(site.stream, day(4), plan=None, decision=None)
    for step in NIGHT[:-2]:
        if step.when != "candidate" and step.name != "plan":
            night.take(step)
    tasks = score.scoring_shards(site.stream, day(4))
    for run_id, number in tasks[:shards]:
        score.score_part(site.stream, day(4), run_id, number)
    score.score(site.stream, day(4), tasks[0][0])
    whole_scores = score.rescore(whole.stream, day(4), site.live) and whole.scores(4)
    assert len(site.manifest(4)["files"]) == len(tasks) > 4
    assert_frame_equal(site.scores(4), whole_scores, abs_tol=1e-5)


@pytest.mark.parametrize("raw", [False, True])
def test_fdesl_score_equals_the_night(site, raw):
    file, live = site.folder / f"landing/{day(3)}/rows.csv", site.folder / "store/site/live.json"
    scored = pl.from_pandas(score_files(live, file, raw=raw)).sort("id", maintain_order=True)
    nights = site.scores(3).sort("id", "time")
    assert scored["p_north"].to_numpy() == pytest.approx(nights["p_north"].to_numpy(), abs=1e-5)


def test_a_file_without_times_is_scored_row_by_row(site, tmp_path):
    site.scores(3, "rows").select("b1", "b2").write_csv(file := tmp_path / "bare.csv")
    assert len(score_files(site.folder / "store/site/live.json", file)) == STEPS * TAGS


def test_the_recipe_gives_the_nights_answers(site, tmp_path):
    write_examples(tmp_path, "follow.py")
    session = onnxruntime.InferenceSession(site.stream.store.read(f"models/{site.live}/model.onnx"))
    rows, scores = (site.scores(3, area).filter(id="=2") for area in ("rows", "scores"))
    features, seconds = rows["b1", "b2"].to_numpy(), rows["time"].dt.epoch("s").to_numpy()
    answers = runpy.run_path(tmp_path / "follow.py")["follow"](session, features, seconds)
    assert answers == pytest.approx(scores.select(pl.selectors.starts_with("p_")).to_numpy(), abs=1e-4)


def test_things_that_are_seen_once_a_day_are_judged_alone_as_their_night_sees_them(tmp_path, monkeypatch):
    remember_fits(monkeypatch)
    site = Site(tmp_path / "daily")
    for number in (1, 2, 3):
        rows, labels = (table.with_columns(id=pl.int_range(150)) for table in sensed(1, OLD))
        site.write(number, rows.drop("time").write_csv())
        site.label(number, labels)
    site.run(1, 2, 3)
    assert site.card()["training"]["rows"]["labelled"] > 200
    assert "history" not in site.card()["training"]

"""A stream whose labels are a number, through a replacement of its sensors and all that may follow."""

import io
import json
import runpy

import numpy as np
import onnxruntime
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from skl2onnx import to_onnx
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression

from fdesl_tasks import score_files
from fdesl_tasks.errors import DayFailedError, InputError
from fdesl_tasks.labels.answers import read_sheet
from fdesl_tasks.labels.files import row_keys
from fdesl_tasks.model.batch import score_table
from fdesl_tasks.monitoring.pages import day_page, stream_page
from fdesl_tasks.monitoring.rendering import Links
from fdesl_tasks.monitoring.status import gauges
from fdesl_tasks.monitoring.thing_pages import labelling_page
from fdesl_tasks.registry.versions import load_scorer
from fdesl_tasks.training.switch_off import read_forecast
from tests.packaging.examples import write_examples
from tests.support.numbers import (
    NEW,
    OLD,
    STEPS,
    UNIT,
    error,
    graded,
    label,
    land,
    land_a_recalibration,
    reference,
)
from tests.support.site import day, shared_site

pytestmark = pytest.mark.xdist_group("numbers")

BOUNDS = ["prediction", "low", "high"]


@pytest.fixture(scope="module")
def four_days(tmp_path_factory):
    with shared_site(tmp_path_factory) as site:
        land_a_recalibration(site)
        site.run(1, 2, 3, 4)
    return site


@pytest.fixture
def carried(site, four_days):
    return site.take_over(four_days)


def problems(site):
    return " ".join(item.problem for item in site.status.attention)


def test_the_model_is_carried_across_and_its_figures_are_in_the_labels_unit(carried):
    rows, graded_day, last = graded(carried, 4), carried.day(2), carried.day(4)
    assert [found.trained for found in carried.status.days] == [None, "supervised", "edm", "edm"]
    assert carried.scores(4).columns == ["id", "time", *BOUNDS, "model_version", "guess"]
    assert error(carried, 4) < 1.3
    assert rows.select(pl.col("label").is_between("low", "high").mean()).item() > 0.87
    assert last.interval[0] < error(carried, 4) < last.interval[1]
    assert (last.estimated_accuracy, last.unit, last.flags, graded_day.accuracy) == (None, UNIT, (), None)
    assert graded_day.error == pytest.approx(error(carried, 2))
    assert abs(graded_day.bias) < graded_day.error < graded_day.guessing_error / 5
    assert gauges(carried.ledger, day(4))["error"] == graded_day.error


def test_status_the_pages_and_the_forecast_tell_errors(carried, fdesl):
    text, page = fdesl("status", "site")[1], stream_page(carried.stream)
    assert all(word in text for word in ("error", "bias", "guessing", f"mean absolute errors, in {UNIT}"))
    assert f"Mean absolute error, in {UNIT}" in page
    assert "the bias is" in day_page(carried.stream, day(2), Links("/", "/site"))
    assert not any(word in page for word in ("Estimated accuracy", "Predicted classes", "Each class"))
    forecast = read_forecast(carried.stream, carried.ledger, day(3))
    assert forecast.error.interval[0] < error(carried, 4) < forecast.error.interval[1]
    assert forecast.reasons[0].startswith("Expect an error of")
    assert "are numbers" in fdesl("stays", "site")[1]


def test_consumers_get_the_nights_answers(carried, tmp_path):
    nights, live = carried.scores(4).sort("id", "time"), carried.folder / "store/site/live.json"
    for raw in (False, True):
        scored = pl.from_pandas(score_files(live, carried.folder / f"landing/{day(4)}/rows.csv", raw=raw))
        assert_frame_equal(scored.sort("id", maintain_order=True)[BOUNDS], nights[BOUNDS], abs_tol=1e-4)
    write_examples(tmp_path, "follow.py")
    session = onnxruntime.InferenceSession(carried.stream.store.read(f"models/{carried.live}/model.onnx"))
    rows = carried.scores(4, "rows").filter(id="box-1")
    follow = runpy.run_path(tmp_path / "follow.py")["follow"]
    answers = follow(session, rows[NEW].to_numpy(), rows["time"].dt.epoch("s").to_numpy())
    assert answers == pytest.approx(nights.filter(id="box-1")[BOUNDS].to_numpy(), abs=1e-3)


def test_a_day_in_many_parts_gets_the_same_scores(carried, tmp_path):
    whole = carried.copy(tmp_path / "whole")
    carried.configure(split={"score_cells": 100})
    for site in (carried, whole):
        land(site, 5, NEW)
        site.run(5)
    assert len(carried.manifest(5)["files"]) > 3
    assert_frame_equal(carried.scores(5)[BOUNDS], whole.scores(5)[BOUNDS], abs_tol=1e-3)


def test_labels_show_an_offset_raise_the_alarm_and_mend_it(carried, fdesl, tmp_path):
    land(carried, 5, NEW, offset=6)
    carried.run(5)
    file = tmp_path / "asked.csv"
    assert fdesl("ask", "site", "--day", day(5), "--out", file)[0] == 0
    asked = pl.read_csv(file).with_columns(time=pl.col("seen").str.to_datetime(time_zone="UTC")).drop("label")
    answer = asked.join(carried.truth[5], on=["id", "time"]).drop("time")
    carried.write(5, answer.write_csv(separator=";", decimal_comma=True), "answer.csv", "labels")
    land(carried, 6, NEW, offset=6)
    assert carried.run(6).trained == "refine"
    assert error(carried, 6) < 1.6 < 4 < error(carried, 5)
    assert "the error went from" in stream_page(carried.stream)

    label(carried, 5)
    land(carried, 7, NEW, offset=6)
    carried.run(7)
    assert f"labels rose from {carried.day(2).error:.3g} {UNIT} to" in problems(carried)
    assert "the bias is +" in problems(carried)


def test_a_lost_ledger_is_restored_with_its_errors(carried, fdesl):
    before = carried.status.days
    carried.stream.store.delete(
        key.key for key in carried.stream.store.list() if key.key.startswith("ledger")
    )
    assert fdesl("repair", "site")[0] == 0
    assert [(each.estimated_error, each.error) for each in carried.status.days] == [
        (each.estimated_error, each.error) for each in before
    ]


def test_a_dead_sensor_is_left_out_and_the_estimate_holds(carried):
    for number in (5, 6):
        land(carried, number, NEW)
    rows = land(carried, 7, NEW)
    carried.write(7, rows.with_columns(b2=240.0).write_csv())
    found = carried.run(5, 6, 7)
    assert [(fault.feature, fault.kind) for fault in found.sensor_faults] == [("b2", "stuck")]
    assert error(carried, 7) < min(2, found.interval[1])


def test_the_gate_refuses_pairs_that_do_not_belong_together(site):
    land(site, 1, OLD, labelled=True)
    land(site, 2, OLD)
    rows = land(site, 3, OLD + NEW)
    site.write(3, rows.with_columns(pl.col(NEW).shuffle(0)).write_csv())
    land(site, 4, NEW)
    site.run(1, 2, 3)
    assert read_forecast(site.stream, site.ledger).answer == "Not yet."
    assert site.run(4).candidate.outcome == "refused"
    assert "unreliable" in site.day(4).flags
    assert site.day(4).estimated_error == pytest.approx(error(site, 4), rel=0.5)
    assert f"{UNIT} from the old features; guessing is" in site.day(4).candidate.reasons[0]


@pytest.mark.parametrize(("minutes", "labelled"), [(1, 2 * STEPS), (60, 48)], ids=["faster", "slower"])
def test_a_reference_at_another_pace_labels_the_nearest_rows(site, minutes, labelled):
    land(site, 1, OLD)
    label(site, 1, reference(1, np.arange(0.1, 1440, minutes)))
    land(site, 2, OLD)
    site.run(1, 2)
    assert site.day(1).labelled_rows == labelled
    assert error(site, 2) < 1.5
    assert not site.status.attention


def test_labels_in_another_unit_are_refused(carried):
    carried.label(4, carried.truth[4].rename({"label": "label (ppb)"}))
    land(carried, 5, NEW)
    with pytest.raises(DayFailedError, match=f"They are in ppb, and earlier labels are in {UNIT}"):
        carried.run(5)
    assert (carried.day(4).labelled_rows, error(carried, 5) < 1.3) == (0, True)


def test_a_stream_keeps_its_kind_until_it_is_rebuilt(site, fdesl):
    for number in (1, 2, 3):
        land(site, number, OLD)
    site.label(1, site.truth[1].with_columns(pl.col("label") // 10 * 10))
    site.label(2)
    with pytest.raises(DayFailedError, match="set `target: number` and run `fdesl rebuild site`"):
        site.run(1, 2, 3)
    assert site.scores(3)["prediction"].dtype == pl.String

    site.configure(target="number")
    land(site, 4, OLD)
    with pytest.raises(DayFailedError, match="fdesl rebuild site"):
        site.run(4)
    assert "`target` counts only after `fdesl rebuild site`" in " ".join(site.day(4).warnings)
    assert site.scores(4)["prediction"].dtype == pl.String
    assert fdesl("rebuild", "site")[0] == 0
    assert error(site, 4) < 4
    assert site.day(2).error == pytest.approx(error(site, 2))


def test_a_first_few_whole_numbers_do_not_fix_the_kind(site):
    for number in (1, 2, 3):
        land(site, number, OLD)
    site.label(1, site.truth[1].head(6).with_columns(pl.col("label").round().cast(int)))
    site.label(2)
    site.run(1, 2, 3)
    assert site.card()["training"]["rows"]["labelled"] == 6 + 2 * STEPS
    assert error(site, 3) < 1.3


@pytest.mark.parametrize(
    "own", [LinearRegression(), GradientBoostingRegressor(n_estimators=40, random_state=0)]
)
def test_the_users_own_regressor_scores_and_is_carried_across(site, own):
    rows = [land(site, number, features) for number, features in enumerate((OLD, OLD + NEW, NEW), 1)]
    readings = rows[0][OLD].to_numpy().astype(np.float32)
    own.fit(readings, site.truth[1]["label"].to_numpy())
    (site.folder / "own.onnx").write_bytes(to_onnx(own, readings).SerializeToString())
    site.configure(initial_model="own.onnx", initial_model_error=1.0)
    assert site.run(1).estimated_error == pytest.approx(1, rel=1e-3)
    first = site.scores(1).sort("id", "time")
    assert first["prediction"].to_numpy() == pytest.approx(own.predict(readings), abs=1e-3)
    assert (first["high"] - first["low"]).to_numpy() == pytest.approx(4.12, abs=1e-3)
    assert site.run(2, 3).trained == "edm"
    assert error(site, 3) < 1.5 < 1.5 * site.day(3).estimated_error


@pytest.fixture
def history(site, tmp_path):
    days = [land(site, number, OLD + NEW).join(site.truth[number], on=["id", "time"]) for number in (1, 2, 3)]
    table = pl.concat(days).rename({"label": f"PM10 ({UNIT})"})
    table.write_csv(file := tmp_path / "history.csv", separator=";", decimal_comma=True)
    return file


def test_a_rehearsal_answers_in_the_labels_unit(history, fdesl, tmp_path):
    change = "--label", "PM10", "--retire", "a1,a2", "--add", "b1,b2"
    status, text = fdesl("rehearse", history, *change, "--out", page := tmp_path / "page.html")
    assert (status, "%" in text) == (0, False), text
    assert "a1 and a2 can go: where doing nothing gives an error of" in " ".join(text.split())
    assert all(title in page.read_text() for title in ("Predicted against true", "Error over time", UNIT))
    found = json.load(io.StringIO(fdesl("rehearse", history, *change, "--json")[1]))
    errors = {name: figures["error"] for name, figures in found["scenarios"].items()}
    assert errors["carried"] < 1.3 < 6 < errors["guess"]
    assert all(abs(band["mean"] - band["truth"]) < 2.5 for band in found["predicted"] if band["rows"])
    assert (found["verdict"], found["estimate"]["honest"]) == ("helps", True)


def test_init_makes_a_stream_of_a_number(history, fdesl, tmp_path):
    assert fdesl("init", history, "--label", "pm10", "--folder", tmp_path / "made")[0] == 0
    config = "--config", tmp_path / "made/fdesl.yaml"
    assert fdesl("run", "history", "--from", day(1), "--to", day(3), *config)[0] == 0
    second = json.loads(fdesl("status", "history", "--json", *config)[1])["days"][1]
    assert (second["unit"], second["labelled_rows"]) == (UNIT, 2 * STEPS)
    assert second["error"] < 1


def test_the_change_has_its_cost_as_errors(carried):
    [cost] = carried.status.changes
    for figure, number in (cost.before, 2), (cost.during, 3), (cost.after, 4):
        assert figure.interval[0] <= error(carried, number) <= figure.interval[1]
    old = score_table(
        load_scorer(carried.stream.store, carried.day(2).model_version), carried.scores(4, "rows")
    )
    both = old.join(carried.truth[4], on=["id", "time"])
    assert cost.doing_nothing.value == pytest.approx(
        (both["prediction"] - both["label"]).abs().mean(), rel=0.15
    )
    assert cost.line.startswith("Error before: ")


@pytest.mark.integrations
@pytest.mark.short_training
def test_answers_in_the_browser_disprove_a_day_and_lead_to_its_mending(site, fdesl):
    """After the overlap the new sensors read 25 too high, which no label has shown yet."""
    land_a_recalibration(site)
    for number in 4, 5:
        land(site, number, NEW, offset=25)
    site.run(1, 2, 3, 4)
    sheet, truth = read_sheet(site.stream, site.ledger, day(4)), site.truth[4]
    with pytest.raises(InputError, match="not a number"):
        sheet.answer(sheet.things[0]["row_key"], "nan", "ann")
    assert 'type="number"' in labelling_page(sheet, Links("", ""), "ann", may_save=True)
    values = dict(zip(row_keys(truth), truth["label"], strict=True))
    for thing in sheet.things[:30]:
        sheet.answer(thing["row_key"], f"{values[thing['row_key']] + 0.001:.3f}", "ann")
    site.run(5)
    low, high = site.day(4).measured_interval
    assert 10 < low <= error(site, 4) <= high
    assert (site.day(4).bias > 10, site.day(4).unit, "unreliable" in site.manifest(4)["flags"]) == (
        True,
        UNIT,
        True,
    )
    command = next(item.command for item in site.status.attention if item.day == day(4))
    assert (command, fdesl(*command.split()[1:])[0]) == (f"fdesl rescore site --day {day(4)}", 0)
    assert error(site, 4) < 3

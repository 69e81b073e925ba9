import json
import os
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from bs4 import BeautifulSoup

from fdesl_tasks.training import learner
from tests.monitoring.browsing import marks_in, visit
from tests.rehearsal.histories import labelled_history, saved
from tests.support import fleet
from tests.support.site import NEW, OLD

pytestmark = pytest.mark.xdist_group("rehearse")

SWAP = "--label", "zone", "--retire", "A*", "--add", ",".join(NEW)


def test_a_replacement_is_carried_from_what_each_stage_would_have(fdesl, tmp_path, monkeypatch):
    table, fits, fit = labelled_history(), [], learner.fit
    monkeypatch.setattr(
        learner, "fit", lambda plan, stages, *rest: fits.append(stages) or fit(plan, stages, *rest)
    )
    code, output = fdesl("rehearse", saved(tmp_path, table.reverse()), *SWAP, "--json")
    found = json.loads(output)
    accuracy = {name: each["accuracy"] for name, each in found["scenarios"].items()}
    assert (code, found["verdict"]) == (0, "helps")
    assert accuracy.pop("guess") == pytest.approx(1 / 3, abs=0.1)
    assert accuracy.pop("do_nothing") < 0.45
    assert list(accuracy) == ["unchanged", "carried", "carried_with_labels", "fully_labelled"]
    assert min(accuracy.values()) > 0.95
    assert [trial["rows"] for trial in found["overlap"]["trials"]] == [11, 22, 45, 90]
    assert found["overlap"]["trials"][0]["accuracy"] is None
    assert found["estimate"]["measured"] == accuracy["carried"]

    ids = table["id"].to_list()
    before, carried, full, *_ = fits
    for stages in before, carried:
        assert stages.previous.rows["id"].to_list() == ids[:240]
        assert stages.previous.rows.columns[2:] == OLD
    assert (carried.overlap["id"].to_list(), carried.overlap.columns[2:]) == (ids[240:330], OLD + NEW)
    assert (carried.current["id"].to_list(), carried.current.columns[2:]) == (ids[330:], NEW)
    assert (full.previous.rows["id"].to_list(), full.previous.rows.columns[2:]) == (ids[240:420], NEW)


def test_the_graded_labels_reach_no_model(fdesl, tmp_path):
    """With the classes renamed in a circle there, a model that had seen them would get some right."""
    circle = {"north": "south", "south": "west", "west": "north"}
    table = labelled_history().with_columns(
        zone=pl.when(pl.int_range(pl.len()) >= 420).then(pl.col("zone").replace(circle)).otherwise("zone")
    )
    found = json.loads(
        fdesl("rehearse", saved(tmp_path, table), "--label", "zone", "--retire", "a1", "--json")[1]
    )
    assert max(each["accuracy"] for name, each in found["scenarios"].items() if name != "guess") < 0.02
    assert (found["verdict"], found["estimate"]["honest"]) == ("no_signal", False)


def test_a_removal_gets_a_table_and_a_page_in_which_names_stay_text(fdesl, tmp_path):
    table = (
        labelled_history()
        .with_columns(pl.col("zone").replace("west", "<b>[red]west"))
        .rename({"a1": "<i>a1"})
    )
    page = tmp_path / "page.html"
    code, output = fdesl(
        "rehearse", saved(tmp_path, table), "--label", "ZONE", "--retire", "<i>a1", "--out", page
    )
    assert code == 0
    assert "<i>a1 can go, and fdesl would not help" in output
    assert "<b>[red]west" in output
    assert "Overlap:  None is needed" in output
    soup = BeautifulSoup(page.read_text(), "html.parser")
    assert soup.select_one("#advice h2").text.startswith("<i>a1 can go")
    assert "<b>[red]west" in soup.select_one("#classes").text
    assert len(soup.select("[data-scenario]")) == 6
    assert "Old columns stay: nothing is changed" in output
    assert re.search(r"Previous: 330 rows \(5.5 hours\)", output), "the nights between its rows do not count"


def test_a_stream_is_rehearsed_on_its_stored_days(site, fdesl):
    assert "has no stored day with labels" in fdesl("rehearse", "site", "--retire", "a1")[1]
    site.configure(kind="rfid", window_seconds=3600, training={"min_labelled_rows": 10_000})
    for number in 1, 2:
        rows = site.land(number, labelled=True).with_columns(pl.col("time").str.replace(r"T.*", "T09:00:00Z"))
        reads = rows.unpivot(OLD, index=["id", "time"], variable_name="antenna", value_name="rssi")
        site.write(number, reads.with_columns(pl.col("rssi") - 60, reader=pl.lit("dock")).write_csv())
    site.write(3, site.folder.joinpath("landing/2026-03-02/rows.csv").read_text().replace("03-02T", "03-03T"))
    site.run(1, 2, 3)
    before = site.snapshot("")
    found = json.loads(fdesl("rehearse", "site", "--retire", "dock:a1,dock:a2", "--json")[1])
    assert found["kept"] == ["dock:a3", "dock:a4"]
    assert [stage["rows"] for stage in found["stages"].values()] == [165, 45, 90]
    assert found["scenarios"]["carried"]["accuracy"] > 0.9
    assert site.snapshot("") == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--label zone", "with --retire"),
        ("--retire a1", "with --label"),
        ("--label zone --retire a1 --before 90", "must leave 5%"),
        ("--label zone --retire a1 --out history.csv", "is the input"),
        ("--label zone --retire a1 --add b1 --overlap 1", "across the change. Too little overlap: 6 rows"),
    ],
)
def test_a_mistake_gets_a_message(fdesl, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(saved(tmp_path, labelled_history()).parent)
    code, output = fdesl("rehearse", "history.csv", *arguments.split())
    assert code != 0
    assert message in " ".join(output.replace("│", " ").split())


@pytest.mark.integrations
def test_the_page_fits_a_phone_and_asks_for_nothing(fdesl, tmp_path):
    page = tmp_path / "page.html"
    assert fdesl("rehearse", saved(tmp_path, labelled_history()), *SWAP, "--out", page)[0] == 0
    with visit() as seen:
        seen.page.set_viewport_size({"width": 360, "height": 700})
        seen.page.goto(page.as_uri())
        assert all(marks_in(seen.page, chart) for chart in ("over-time", "estimate", "overlap"))
        assert seen.page.evaluate("document.documentElement.scrollWidth") == 360
        assert (seen.errors, len(seen.requests)) == ([], 1)


@pytest.mark.integrations
@pytest.mark.skipif("FDESL_DATA_DIR" not in os.environ, reason="FDESL_DATA_DIR is not set")
def test_an_office_can_do_without_co2_and_humidity(fdesl, tmp_path):
    office = pl.read_parquet(Path(os.environ["FDESL_DATA_DIR"], "office-occupancy.parquet"))
    found = json.loads(
        fdesl(
            "rehearse", saved(tmp_path, office), "--label", "Occupancy", "--retire", "CO2,Humidity", "--json"
        )[1]
    )
    assert found["advice"].startswith("CO2 and Humidity can go")
    assert found["scenarios"]["carried"]["balanced_accuracy"] > 0.95


@pytest.mark.integrations
@pytest.mark.skipif("FDESL_DATA_DIR" not in os.environ, reason="FDESL_DATA_DIR is not set")
def test_an_offices_estimate_holds_on_average_misses_most_periods_and_is_not_called_honest(fdesl, tmp_path):
    office = pl.read_parquet(Path(os.environ["FDESL_DATA_DIR"], "office-occupancy.parquet"))
    swap = "--label", "Occupancy", "--retire", "Light", "--add", "CO2"
    found = json.loads(fdesl("rehearse", saved(tmp_path, office), *swap, "--json")[1])
    estimate, holds = found["estimate"], [period["estimate"]["honest"] for period in found["periods"]]
    assert estimate["interval"][0] <= estimate["measured"] <= estimate["interval"][1]
    assert (holds.count(False) > holds.count(True), estimate["honest"]) == (True, False)


@pytest.mark.integrations
@pytest.mark.skipif("FDESL_DATA_DIR" not in os.environ, reason="FDESL_DATA_DIR is not set")
def test_a_room_that_is_mostly_empty_gets_a_page(fdesl, tmp_path):
    room = saved(tmp_path, pl.read_parquet(Path(os.environ["FDESL_DATA_DIR"], "room-occupancy.parquet")))
    swap = "--retire", "S1_*,S2_*", "--add", "S3_*,S4_*"
    code, output = fdesl("rehearse", room, "--label", "people", *swap, "--out", tmp_path / "page.html")
    assert (code, "The usual cuts would leave" in output) == (0, True)
    assert "Will I need labels?" in (tmp_path / "page.html").read_text()


@pytest.mark.integrations
@pytest.mark.short_training
def test_ids_that_are_seen_again_are_followed_through_time(fdesl, tmp_path):
    """One reading is too noisy to place a tag. In the graded rows, only every tenth has a label."""
    rng, (steps, tags) = np.random.default_rng(0), np.divmod(np.arange(1800), 3)
    zones = (steps // 40 + tags) % 2
    table = pl.DataFrame(
        {
            "id": [f"t{tag}" for tag in tags],
            "time": [f"2026-03-01T{step // 60:02d}:{step % 60:02d}:00Z" for step in steps],
            **{name: rng.normal(zones, 1).round(2) for name in ("a1", "a2")},
            "zone": np.where((steps < 300) | (steps % 10 == 0), np.array(["north", "south"])[zones], ""),
        }
    )

    def accuracy(rows):
        output = fdesl("rehearse", saved(tmp_path, rows), "--label", "zone", "--retire", "a2", "--json")[1]
        return json.loads(output.partition("\nnote:")[0])["scenarios"]["carried"]["accuracy"]

    assert accuracy(table) > 0.82 > 0.75 > accuracy(table.drop("id"))


@pytest.mark.integrations
@pytest.mark.short_training
def test_a_rollout_is_tried_by_id(fdesl, tmp_path):
    file = saved(tmp_path, pl.concat(fleet.readings(number, 4, 100) for number in (1, 2, 3)).drop("number"))
    page = tmp_path / "page.html"
    swap = "--label", "class", "--retire", "old", "--add", "new", "--rollout"
    found = json.loads(fdesl("rehearse", file, *swap, "--json", "--out", page)[1].rpartition("}")[0] + "}")[
        "rollout"
    ]
    assert ([trial["ids"] for trial in found["trials"]], found["enough"]) == ([1, 2, 4], 1)
    assert {trial["figures"]["rows"] for trial in found["trials"]} == {180}
    assert "An overlap on 1 of the 4 ids is enough" in page.read_text()
    code, output = fdesl("rehearse", saved(tmp_path, labelled_history()), *SWAP, "--rollout")
    assert (code, "two or more ids" in " ".join(output.split())) == (1, True)

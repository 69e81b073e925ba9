"""The real DAG, run by Airflow on SQLite."""

import json
import os

import pytest

from fdesl_tasks.orchestration.local import DagRunner
from tests.support.site import NEW, OLD, day

pytestmark = pytest.mark.xdist_group("dag")


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, s3):
    """One Airflow for all tests. Its only credentials are those of its connection."""
    home = tmp_path_factory.mktemp("airflow")
    connection = {
        "conn_type": "aws",
        "login": os.environ["AWS_ACCESS_KEY_ID"],
        "password": os.environ["AWS_SECRET_ACCESS_KEY"],
        "extra": {"endpoint_url": s3.url},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIRFLOW_CONN_LAKE", json.dumps(connection))
        patch.delenv("AWS_ACCESS_KEY_ID")
        patch.delenv("AWS_SECRET_ACCESS_KEY")
        runner = DagRunner(home / "fdesl.yaml", home)
    with runner:
        yield runner


@pytest.fixture
def trigger(airflow, site):
    def trigger(number=None, **dates):
        text = site.config.read_text()
        for folder in ("store: ", "input: ", "labels: "):
            text = text.replace(folder, f"{folder}{site.folder}/") if "s3://" not in text else text
        (airflow.log.parent / "fdesl.yaml").write_text(text)
        return airflow.run(site.name, number and day(number), **dates)

    return trigger


def succeeded(result, *tasks):
    return [name for name in tasks if result.tasks[name] == "success"]


@pytest.mark.integrations
def test_through_s3_and_a_connection_it_gives_what_fdesl_run_gives(site, trigger, s3, tmp_path):
    site.land_a_replacement()
    twin = site.copy(tmp_path / "twin")
    twin.run(1, 2, 3, 4)
    site.move_to(s3, connection_id="lake")
    results = [trigger(number).check() for number in (1, 2, 3, 4, 4)]
    assert site.outcome() == twin.outcome()

    branches = [succeeded(result, "keep_model", "train_supervised", "train_edm") for result in results]
    assert branches == [["keep_model"], ["train_supervised"], ["train_edm"], ["train_edm"], ["keep_model"]]
    assert [len(result.events) for result in results] == [0, 2, 2, 2, 0]
    assert results[3].events["fdesl_site_model"]["version"] == site.live
    assert results[3].events["fdesl_site_scores"]["manifest"] == site.stream.store.url(
        f"scores/day={day(4)}/_SUCCESS"
    )


def test_a_night_without_training_still_scores_and_a_run_without_a_date_finds_its_day(site, trigger):
    site.start()
    site.land(3)
    result = trigger(run_after=f"{day(4)}T00:10:00+00:00").check()
    assert (site.day(3).trained, site.scores(3).height) == (None, 150)
    assert "fdesl_site_scores" in result.events
    assert f"This run handles {day(3)} of site." in result.log.read_text()


def test_a_night_whose_training_gives_no_model_still_scores(site, trigger):
    version = site.start().model_version
    site.land(3, OLD + NEW, rows=4)
    assert trigger(3).check().tasks["export"] == "skipped"
    assert site.day(3).model_version == version


def test_no_data_is_green(site, trigger):
    result = trigger(1).check()
    assert (site.day(1).verdict, result.tasks["score"], result.tasks["report"]) == (
        "no_data",
        "skipped",
        "success",
    )


def test_a_rejected_day_is_red_at_once(site, trigger):
    site.configure(schedule={"retries": 5, "retry_minutes": 600})
    site.write(1, "id,time,a1\n")
    result = trigger(1)
    assert (result.state, result.tasks["validate"], site.day(1).verdict) == ("failed", "failed", "rejected")


def test_a_failed_last_step_is_red(site, trigger):
    site.start()
    site.land(3, NEW)
    result = trigger(3)
    assert (result.state, site.day(3).verdict) == ("failed", "degraded")
    assert "fdesl_site_scores" not in result.events


@pytest.mark.integrations
@pytest.mark.short_training
def test_a_big_day_is_shared_between_mapped_tasks(site, trigger, tmp_path):
    site.start()
    rows = site.land(3)
    site.write(3, rows[:50].write_csv(), "sent-twice.csv")
    whole = site.copy(tmp_path / "whole")
    whole.run(3)
    site.configure(split={"ingest_mb": 0.005, "score_cells": 400})
    mapped = ["ingest_part", "build_part", "score_part"]
    assert sorted(succeeded(trigger(3).check(), *mapped)) == sorted(mapped)
    assert site.day(3).counts == whole.day(3).counts
    assert len(site.manifest(3)["files"]) == 3
    assert len([key for key in site.snapshot("runs/") if key.endswith("tally.json")]) == 3
    assert site.scores(3)["id", "prediction"].equals(whole.scores(3)["id", "prediction"])


@pytest.mark.integrations
@pytest.mark.short_training
def test_a_training_that_runs_out_of_time_costs_no_scores(site, trigger):
    version = site.start().model_version
    site.land(3, OLD + NEW)
    site.configure(training={"timeout_minutes": 0.003}, schedule={"retries": 5, "retry_minutes": 600})
    result = trigger(3)
    assert [result.state, *map(result.tasks.get, ("train_edm", "train_on_cpu", "score", "report"))] == [
        "failed",
        "failed",
        "skipped",
        "success",
        "failed",
    ]
    assert (site.day(3).model_version, site.scores(3).height) == (version, 150)
    assert "fdesl_site_scores" in result.events
    assert not site.ledger.failures

    site.land(4, NEW)  # which the live model cannot read
    assert succeeded(trigger(4).check(), "train_edm", "train_on_cpu") == ["train_on_cpu"]
    assert site.accuracy(4) > 0.9
    assert "The CPU trained it" in site.ledger.history[-1].reason


@pytest.mark.integrations
@pytest.mark.short_training
def test_a_day_whose_scoring_queue_fails_is_scored_on_the_default_one(site, trigger):
    site.start()
    site.land(3)
    site.configure(scoring={"queue": "gpu", "timeout_minutes": 1e-6})
    assert succeeded(trigger(3).check(), "score", "score_on_cpu") == ["score_on_cpu"]
    assert site.scores(3).height == 150
    assert not site.ledger.failures

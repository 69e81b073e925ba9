"""The pipeline under Airflow's real scheduler, with Celery, PostgreSQL, Redis and MinIO."""

import json
from collections import Counter

import pytest
from polars.testing import assert_frame_equal

from tests.cluster.airflow import run_path

pytestmark = pytest.mark.cluster

GPU_WORKERS = ("gpu-worker", "new-gpu-worker")


@pytest.fixture(scope="module")
def airflow_options():
    """The workers import the large libraries once, not in each of some eighty tasks."""
    large = ["fdesl_tasks.orchestration.factory", "great_expectations", "sklearn.ensemble", "torch"]
    return {"AIRFLOW__CELERY__EXTRA_CELERY_CONFIG": json.dumps({"imports": large})}


def tasks_run_on(airflow, worker):
    names = (part for log in airflow.logs_on(worker) for part in log.parts if part.startswith("task_id="))
    return Counter(name.removeprefix("task_id=") for name in names)


def run_of(airflow, dag, day):
    return next(run for run in airflow.runs(dag) if run["logical_date"].startswith(str(day)))


@pytest.mark.parametrize("stream", ["dock", "yard"], ids=["backfilled", "with a worker killed"])
def test_it_ends_with_the_predictions_of_fdesl_run(airflow, warehouse, stream):
    assert [(day["verdict"], day["trained"]) for day in warehouse.status(stream)["days"]] == [
        ("stable", None),
        ("stable", "supervised"),
        ("evolving", "edm"),
        ("evolved", "edm"),
    ]
    for day in warehouse.days[1:]:
        scores, wanted = (warehouse.table(name, day).drop("model_version") for name in (stream, "plain"))
        assert scores["prediction"].n_unique() == 4
        assert_frame_equal(scores, wanted, rel_tol=0, abs_tol=1e-6)


def test_training_ran_on_the_gpu_workers_and_nothing_else_did(airflow):
    on_gpu = sum((tasks_run_on(airflow, worker) for worker in GPU_WORKERS), Counter())
    assert on_gpu == {"train_supervised": 1, "train_edm": 2 + 2 + 1}  # dock, yard, and the try that was lost
    on_cpu = tasks_run_on(airflow, "worker")
    assert {"ingest", "validate", "export", "score"} <= set(on_cpu)
    assert not set(on_gpu) & set(on_cpu)


def test_the_worker_died_in_mid_training_and_another_began_again(airflow, warehouse, kill):
    assert kill.models_after == kill.models_before
    run = run_of(airflow, "fdesl_yard", warehouse.days[2])
    tries = airflow.api("GET", f"{run_path(run)}/taskInstances/train_edm/tries")["task_instances"]
    assert {each["try_number"]: each["state"] for each in tries} == {1: "failed", 2: "success"}
    assert "attempt=2.log" in [log.name for log in airflow.logs_on("new-gpu-worker", "fdesl_yard")]


def test_no_other_task_needed_a_second_try(airflow):
    tasks = (task for run in airflow.runs("~") for task in airflow.tasks(run))
    assert [(task["dag_id"], task["task_id"]) for task in tasks if task["try_number"] > 1] == [
        ("fdesl_yard", "train_edm")
    ]


def test_backfills_and_the_schedule_each_ran_their_own_days(airflow, warehouse):
    kinds = {
        dag: [run_of(airflow, dag, day)["run_type"] for day in days]
        for dag, days in (("fdesl_dock", warehouse.days), ("fdesl_yard", warehouse.days[2:]))
    }
    assert kinds == {"fdesl_dock": ["backfill"] * 4, "fdesl_yard": ["backfill", "scheduled"]}


@pytest.mark.parametrize("step", ["ingest_part", "build_part", "score_part"])
def test_the_big_day_was_shared_between_mapped_tasks(airflow, warehouse, step):
    tasks = airflow.tasks(run_of(airflow, "fdesl_dock", warehouse.days[2]))
    states = [task["state"] for task in tasks if task["task_id"] == step]
    assert len(states) > 1
    assert set(states) == {"success"}


def test_each_approval_named_the_version_that_then_went_live(airflow, warehouse):
    asked = airflow.api("GET", "dags/fdesl_yard/dagRuns/~/hitlDetails")["hitl_details"]
    versions = [warehouse.manifest("yard", day)["model_version"] for day in warehouse.days[2:]]
    assert {each["subject"] for each in asked} == {
        f"Make {name} the live model of yard?" for name in versions
    }
    assert all("The candidate: accuracy" in each["body"] for each in asked)


def test_the_consumer_of_the_docs_followed_the_model_asset(airflow, warehouse):
    runs = airflow.runs("dock_backlog")
    results = [
        airflow.api("GET", f"{run_path(run)}/taskInstances/score/xcomEntries/return_value")["value"]
        for run in runs
    ]
    assert {run["run_type"] for run in runs} == {"asset_triggered"}
    assert results[-1]["version"] == warehouse.status("dock")["live_model"]
    assert sum(results[-1]["counts"].values()) == warehouse.manifest("plain", warehouse.days[2])["rows"]


def test_the_api_server_shows_a_task_log_and_the_stream_page_from_the_store_alone(airflow, warehouse):
    run = run_of(airflow, "fdesl_dock", warehouse.days[3])
    assert "Fitting " in str(airflow.api("GET", f"{run_path(run)}/taskInstances/train_edm/logs/1"))
    assert warehouse.status("dock")["live_model"] in airflow.page("/fdesl/dags/fdesl_dock").text


def test_everything_listens_on_loopback_alone(airflow, started):
    addresses = airflow.processes.listening() | started[1].listening()
    assert len(addresses) >= 3
    assert {address.ip for address in addresses} == {"127.0.0.1"}

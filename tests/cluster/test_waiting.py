"""`dock` has a pool without slots. `yard` has runs that wait for a day which is triggered after them."""

import pytest

from tests.cluster.airflow import SERVICES
from tests.cluster.warehouse import Warehouse

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def warehouse(minio, user, folder):
    once, full = (
        {"poll_minutes": 0.25, "retries": 0},
        {"pool": "full", "queue": "default", "timeout_minutes": 0.1},
    )
    warehouse = Warehouse(minio, user, folder)
    warehouse.streams = {
        "dock": {"schedule": once, "training": full, "scoring": full},
        "yard": {"schedule": once, "training": {"queue": "default"}},
    }
    warehouse.land()
    for stream, last in (("dock", 1), ("yard", 0)):
        warehouse.fdesl("run", stream, "--from", warehouse.days[0], "--to", warehouse.days[last])
    return warehouse


@pytest.fixture(scope="module")
def wanted_services():
    return {name: command for name, command in SERVICES.items() if name != "gpu-worker"}


@pytest.fixture(scope="module")
def airflow_options():
    return {"AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "false"}


@pytest.fixture(scope="module")
def airflow(started):
    started[0].api("POST", "pools", name="full", slots=1)
    started[0].api("PATCH", "pools/full?update_mask=slots", pool="full", slots=0)
    started[0].unpause(["fdesl_dock", "fdesl_yard"], once_ready=["worker"])
    return started[0]


def trigger(airflow, stream, day):
    path = f"dags/fdesl_{stream}/dagRuns"
    airflow.api("POST", path, dag_run_id=str(day), logical_date=None, conf={"day": str(day)})
    return lambda: airflow.api("GET", f"{path}/{day}")


def states(airflow, run):
    return {task["task_id"]: task["state"] for task in airflow.tasks(run)}


def test_a_full_pool_costs_the_training_but_not_the_scores(airflow, warehouse):
    run = trigger(airflow, "dock", overlap := warehouse.days[2])
    airflow.wait_until(lambda: run()["end_date"], "the run")
    found = states(airflow, run())
    assert [
        found[name] for name in ("train_gets_a_slot", "train_edm", "score", "score_on_cpu", "report")
    ] == [
        "failed",
        "skipped",
        "skipped",
        "success",
        "failed",
    ]
    assert "-supervised-" in warehouse.manifest("dock", overlap)["model_version"]
    assert "training did not finish" in airflow.logs_on("worker", "fdesl_dock", "report")[-1].read_text()


def test_two_waiting_runs_do_not_shut_out_the_day_that_they_wait_for(airflow, warehouse):
    for day in warehouse.days[:1:-1]:
        run = trigger(airflow, "yard", day)
        airflow.wait_until(
            lambda run=run: states(airflow, run())["wait_for_files"] == "up_for_reschedule", "a run to wait"
        )
    earlier = trigger(airflow, "yard", warehouse.days[1])
    airflow.wait_until(lambda: states(airflow, earlier())["ingest"] == "success", "the earlier day")
    assert [run["state"] for run in airflow.runs("fdesl_yard")] == ["running"] * 3

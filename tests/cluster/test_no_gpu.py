"""No worker takes the training of `yard`, and the one that takes that of `dock` runs out of memory."""

from datetime import datetime

import pytest

from tests.cluster.airflow import SERVICES
from tests.cluster.warehouse import Warehouse

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def warehouse(minio, user, folder):
    """Airflow is left the day on which the old aerials go and, for `yard`, the overlap before it."""
    once = {"poll_minutes": 0.25, "retries": 0}
    warehouse = Warehouse(minio, user, folder)
    warehouse.streams = {
        "dock": {"schedule": once, "training": {"queue": "cramped"}},
        "yard": {"schedule": once | {"start": warehouse.days[2]}},
    }
    warehouse.land()
    for stream, last in (("plain", 3), ("dock", 2), ("yard", 1)):
        warehouse.fdesl("run", stream, "--from", warehouse.days[0], "--to", warehouse.days[last])
    return warehouse


@pytest.fixture(scope="module")
def wanted_services():
    others = {name: command for name, command in SERVICES.items() if command[0] != "celery"}
    return others | {
        "worker": ["celery", "worker", "--queues", "default", "--concurrency", "4"],
        "cramped": ["celery", "worker", "--queues", "cramped", "--concurrency", "1"],
    }


@pytest.fixture(scope="module")
def airflow_options():
    return {
        "AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT": "30",
        "AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT_CHECK_INTERVAL": "5",
        "AIRFLOW__SCHEDULER__NUM_STUCK_IN_QUEUED_RETRIES": "0",
    }


@pytest.fixture(scope="module")
def airflow(started):
    airflow = started[0]
    airflow.unpause(["fdesl_dock", "fdesl_yard"], once_ready=["worker", "cramped"])

    def fitting():
        return any("Fitting " in log.read_text() for log in airflow.logs_on("cramped"))

    airflow.wait_until(fitting, "training to begin", pause=0.02)
    for process in airflow.processes.family("cramped"):
        if any("libtorch" in mapped.path for mapped in process.memory_maps()):
            process.kill()  # as the kernel ends one that has run out of memory. Its worker lives on
    airflow.wait_until(lambda: sum(bool(run["end_date"]) for run in airflow.runs("~")) == 3, "the runs")
    return airflow


def states(airflow, run):
    return {task["task_id"]: task["state"] for task in airflow.tasks(run)}


def test_the_live_model_scores_an_overlap_that_no_gpu_trains_for_and_the_run_says_so(airflow, warehouse):
    run = min(airflow.runs("fdesl_yard"), key=lambda run: datetime.fromisoformat(run["run_after"]))
    found = states(airflow, run)
    assert (found["train_edm"], found["train_on_cpu"], found["score"]) == ("failed", "skipped", "success")
    assert run["state"] == "failed"
    overlap = warehouse.days[2]
    assert "-supervised-" in warehouse.manifest("yard", overlap)["model_version"]
    assert warehouse.table("yard", overlap).height == warehouse.table("plain", overlap).height


@pytest.mark.parametrize("stream", ["yard", "dock"])
def test_the_cpu_trains_for_a_day_that_the_live_model_cannot_read(airflow, warehouse, stream):
    run = airflow.runs(f"fdesl_{stream}")[-1]
    found = states(airflow, run)
    assert (found["train_edm"], found["train_on_cpu"], run["state"]) == ("failed", "success", "success")
    own, plain = (warehouse.table(name, warehouse.days[3])["prediction"] for name in (stream, "plain"))
    assert (own == plain).mean() > 0.95

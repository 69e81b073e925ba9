"""One cluster, on which one story is played to its end. The tests then look at what is left.

`dock` is backfilled across the replacement, with its days split between mapped tasks. `yard` has had its
first two days from `fdesl run`. Its third is backfilled, and loses the GPU worker in mid-training; its
fourth is left to the schedule; and both need approval.
"""

import shutil
import signal
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from tests.cluster.airflow import SERVICES, Airflow, run_path
from tests.cluster.backends import postgres, redis
from tests.cluster.processes import Processes
from tests.cluster.warehouse import Warehouse
from tests.docker.files import limited_user
from tests.support.s3 import S3Server

DAGS = ("fdesl_dock", "fdesl_yard", "dock_backlog")


@dataclass(frozen=True)
class Kill:
    models_before: list[str]
    models_after: list[str]


@pytest.fixture(scope="module")
def folder(request, tmp_path_factory):
    """Kept, with all logs, only if something fails."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped even then
    folder = tmp_path_factory.mktemp("cluster")
    yield folder
    if not request.session.testsfailed:
        shutil.rmtree(folder)


@pytest.fixture(scope="module")
def minio(folder):
    (folder / "minio").mkdir()
    with S3Server(folder / "minio") as server:
        yield server


@pytest.fixture(scope="module")
def user(minio):
    return limited_user(minio)


@pytest.fixture(scope="module")
def warehouse(minio, user, folder):
    warehouse = Warehouse(minio, user, folder)
    warehouse.land()
    first, second, _, last = warehouse.days
    warehouse.fdesl("run", "plain", "--from", first, "--to", last)
    warehouse.fdesl("run", "yard", "--from", first, "--to", second)
    warehouse.land_backlog(warehouse.table("plain", warehouse.days[2], "rows"))
    return warehouse


@pytest.fixture(scope="module")
def wanted_services():
    return SERVICES


@pytest.fixture(scope="module")
def airflow_options():
    return {}


@pytest.fixture(scope="module")
def started(folder, user, warehouse, wanted_services, airflow_options):
    with ExitStack() as stack:
        backends = stack.enter_context(Processes(folder))
        database, broker = stack.enter_context(postgres(backends)), redis(backends)
        services = stack.enter_context(Processes(folder))
        airflow = Airflow(
            services, folder, database, broker, user | airflow_options, warehouse.airflow_settings()
        )
        airflow.start(wanted_services)
        yield airflow, backends


@pytest.fixture(scope="module")
def kill(started, warehouse):
    airflow, days = started[0], warehouse.days
    airflow.wait_until(lambda: _parsed(airflow), "the DAGs")
    _backfill(airflow, "fdesl_dock", days[0], days[3])
    _backfill(airflow, "fdesl_yard", days[2], days[2])
    before = warehouse.models("yard")
    for dag in DAGS:
        airflow.api("PATCH", f"dags/{dag}", is_paused=False)

    def fitting():
        return any("Fitting " in log.read_text() for log in airflow.logs_on("gpu-worker", "fdesl_yard"))

    def training():
        _check_runs(airflow)
        return airflow.logs_on("gpu-worker", "fdesl_yard")

    airflow.wait_until(training, "the training task", pause=1)
    airflow.wait_until(fitting, "training to begin", pause=0.02)
    airflow.processes.kill("gpu-worker")
    after = warehouse.models("yard")
    airflow.start_service("gpu-worker", "new-gpu-worker")
    return Kill(before, after)


@pytest.fixture(scope="module")
def airflow(started, kill):
    airflow = started[0]

    def finished():
        _approve(airflow)
        done = [sum(run["state"] == "success" for run in _check_runs(airflow, dag)) for dag in DAGS[:2]]
        return done == [4, 2] and _consumed(airflow)

    airflow.wait_until(finished, "the runs", pause=4)
    return airflow


def _parsed(airflow):
    assert not airflow.api("GET", "importErrors")["import_errors"]
    return {dag["dag_id"] for dag in airflow.api("GET", "dags")["dags"]} == set(DAGS)


def _backfill(airflow, dag, first, last):
    """Two runs at a time, so that nothing but the store keeps the days in order."""
    dates = {"from_date": f"{first}T00:00:00Z", "to_date": f"{last}T00:00:00Z"}
    airflow.api("POST", "backfills", dag_id=dag, max_active_runs=2, **dates)


def _check_runs(airflow, dag="~"):
    runs = airflow.runs(dag)
    for run in runs:
        if run["state"] == "failed":
            failed = [task["task_id"] for task in airflow.tasks(run) if task["state"] == "failed"]
            pytest.fail(f"{run_path(run)} failed in {failed}. The logs are in {airflow.processes.logs}.")
    return runs


def _approve(airflow):
    asked = airflow.api("GET", "dags/fdesl_yard/dagRuns/~/hitlDetails?response_received=false")
    for task in (detail["task_instance"] for detail in asked["hitl_details"]):
        if task["state"] == "awaiting_input":
            path = f"{run_path(task)}/taskInstances/{task['task_id']}/-1/hitlDetails"
            airflow.api("PATCH", path, chosen_options=["Approve"])


def _consumed(airflow):
    """Whether a run of the consumer has followed the last event of the model's asset."""
    events = airflow.api("GET", "assets/events?source_dag_id=fdesl_dock")["asset_events"]
    handed_on = all(event["created_dagruns"] for event in events if event["name"] == "fdesl_dock_model")
    return handed_on and all(run["state"] == "success" for run in _check_runs(airflow, "dock_backlog"))

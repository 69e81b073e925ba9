"""Two Celery workers, each with one slot and a disk of its own, share one day."""

import pytest

from fdesl_tasks.demo.warehouse import OLD
from tests.cluster.airflow import SERVICES
from tests.cluster.warehouse import Warehouse

pytestmark = pytest.mark.cluster

WORKERS = ("worker-a", "worker-b")


@pytest.fixture(scope="module")
def warehouse(minio, user, folder):
    """`dock` has its model from `fdesl run`, and `plain` has the last day too, undivided."""
    warehouse = Warehouse(minio, user, folder)
    warehouse.streams["dock"]["split"] = {"ingest_mb": 0.25, "score_cells": 1200}
    warehouse.land([OLD] * 4)
    for stream, last in (("plain", 3), ("dock", 2)):
        warehouse.fdesl("run", stream, "--from", warehouse.days[0], "--to", warehouse.days[last])
    return warehouse


@pytest.fixture(scope="module")
def wanted_services():
    worker = ["celery", "worker", "--queues", "default", "--concurrency", "1"]
    others = {name: command for name, command in SERVICES.items() if command[0] != "celery"}
    return others | dict.fromkeys(WORKERS, worker)


def test_two_workers_share_a_day_and_give_the_scores_of_one(started, warehouse):
    airflow, day = started[0], warehouse.days[3]
    airflow.unpause(["fdesl_dock"], once_ready=WORKERS)

    def ended():
        return [run["state"] for run in airflow.runs("fdesl_dock") if run["end_date"]]

    assert airflow.wait_until(ended, "the run") == ["success"]
    for step in ("ingest_part", "build_part", "score_part"):
        assert all(airflow.logs_on(name, task=step) for name in WORKERS), f"one worker ran all of {step}"
    for area in ("rows", "scores"):
        assert warehouse.table("dock", day, area).equals(warehouse.table("plain", day, area))
    assert warehouse.table("dock", day)["prediction"].n_unique() == 4

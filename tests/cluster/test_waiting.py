"""What only a real scheduler shows: runs that wait for each other."""

import pytest

from tests.plugin.conftest import Up
from tests.support.site import day
from tests.support.tools import wait_until

pytestmark = pytest.mark.cluster

DAG = "/api/v2/dags/fdesl_site"


@pytest.fixture
def start(site, tmp_path):
    ups = []

    def start():
        ups.append(Up(tmp_path, site))
        ups[0].start()
        return ups[0].client("admin")

    yield start
    for up in ups:
        if up.running:
            up.stop()
        up.statsd.close()


def trigger(client, number):
    asked = {"dag_run_id": str(number), "logical_date": None, "conf": {"day": str(day(number))}}
    client.post(f"{DAG}/dagRuns", json=asked).raise_for_status()
    client.patch(DAG, json={"is_paused": False}).raise_for_status()


def states(client, number):
    tasks = client.get(f"{DAG}/dagRuns/{number}/taskInstances?limit=100").json()["task_instances"]
    return {task["task_id"]: task["state"] for task in tasks}


def test_two_waiting_runs_do_not_shut_out_the_day_that_they_wait_for(site, start):
    for number in (1, 2, 3, 4):
        site.land(number)
    site.run(1)
    client = start()
    for number in (4, 3):
        trigger(client, number)
    wait_until(
        lambda: {states(client, n)["wait_for_files"] for n in (3, 4)} == {"up_for_reschedule"},
        "both",
        900,
        pause=3,
    )

    trigger(client, 2)
    wait_until(lambda: states(client, 2)["wait_for_files"] == "success", "the earlier day", 900, pause=3)
    assert [run["state"] for run in client.get(f"{DAG}/dagRuns").json()["dag_runs"]] == ["running"] * 3

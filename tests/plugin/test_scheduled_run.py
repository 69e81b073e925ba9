from contextlib import suppress

import pytest

from tests.support.site import day
from tests.support.tools import wait_until

pytestmark = [pytest.mark.integrations, pytest.mark.xdist_group("airflow-up")]

DAG = "/api/v2/dags/fdesl_other"


def test_a_run_of_the_scheduler_sends_metrics_and_links_to_its_day(airflow):
    """It runs a day on which nothing landed."""
    client = airflow.client("admin")
    asked = {"dag_run_id": "manual__by+hand", "logical_date": None, "conf": {"day": str(day(3))}}
    client.post(f"{DAG}/dagRuns", json=asked).raise_for_status()
    client.patch(DAG, json={"is_paused": False}).raise_for_status()
    run = f"{DAG}/dagRuns/manual__by+hand"
    wait_until(lambda: client.get(run).json()["state"] in {"success", "failed"}, "the run", 300)
    client.patch(DAG, json={"is_paused": True}).raise_for_status()
    assert client.get(run).json()["state"] == "success"

    links = client.get(f"{run}/taskInstances/report/links").json()["extra_links"]
    ends = {name: client.get(link, follow_redirects=True) for name, link in links.items()}
    page = f"{airflow.url}/fdesl/dags/fdesl_other/days/{day(3)}?run_id=manual__by%2Bhand"
    assert {name: (answer.status_code, str(answer.url)) for name, answer in ends.items()} == {
        "Validation result": (200, page),
        "Model card": (200, f"{page}#model"),
        "Scores": (200, f"{page}#scores"),
    }
    assert 'href="/dags/fdesl_other/runs/manual__by%2Bhand"' in ends["Scores"].text
    assert "newer run" not in ends["Scores"].text

    metrics = []
    with suppress(BlockingIOError):
        while True:
            metrics.append(airflow.statsd.recv(4096).decode())
    assert {"airflow.fdesl.other.verdict.no_data:1|g", "airflow.fdesl.other.rows:0|g"} <= set(metrics)

import json
import os
import subprocess
import sys

import pytest

from tests.support.tools import free_port

pytestmark = pytest.mark.integrations

# Airflow's supervisor passes each line of a task's log through `redact`.
SEND = """
from airflow.sdk._shared.secrets_masker import redact
from fdesl_tasks.config.outputs import Alerts
from fdesl_tasks.monitoring.alerts import failure
from fdesl_tasks.orchestration.notifiers import senders

try:
    senders(Alerts(webhook="down"), None)["webhook"](failure("dock", "2026-03-01", "score", "broke", None))
except OSError as error:
    print("logged:", redact(str(error)))
"""


def test_a_webhook_that_is_down_leaves_its_token_out_of_the_log(tmp_path):
    down = {"conn_type": "http", "host": f"http://127.0.0.1:{free_port()}/hooks/t0k3n?sig=s1gn3d"}
    environment = os.environ | {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW_CONN_DOWN": json.dumps(down)}
    printed = subprocess.check_output([sys.executable, "-c", SEND], env=environment, text=True)
    logged = printed.partition("logged:")[2]
    assert "Connection refused" in logged
    assert "t0k3n" not in logged
    assert "s1gn3d" not in logged


def test_a_message_links_to_the_page_itself_since_a_phone_has_no_room_for_the_tab(tmp_path):
    show = "from fdesl_tasks.orchestration.addresses import page_url; print(page_url('fdesl_dock'))"
    settings = {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__API__BASE_URL": "https://airflow.example.com/ml/"}
    shown = subprocess.check_output([sys.executable, "-c", show], env=os.environ | settings, text=True)
    assert shown.split()[-1] == "https://airflow.example.com/ml/fdesl/dags/fdesl_dock"

import psutil
import pytest

from tests.support.tools import wait_until

pytestmark = [pytest.mark.integrations, pytest.mark.xdist_group("airflow-up")]


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_up_listens_on_loopback_alone_and_ctrl_c_leaves_nothing_behind(airflow):
    parts = psutil.Process(airflow.process.pid).children(recursive=True)
    listening = {
        found.laddr.ip
        for found in psutil.net_connections()
        if found.status == psutil.CONN_LISTEN and found.pid in {part.pid for part in parts}
    }
    assert len(parts) >= 3
    assert listening == {"127.0.0.1"}

    assert airflow.stop() == 0
    assert airflow.said.endswith("Airflow has stopped.\n")
    wait_until(lambda: not any(map(alive, parts)), "the last process to end")

"""Airflow's services and Celery workers on loopback. Each has a folder of its own, as on its own machine."""

import base64
import json
import os
import secrets
import sys
import time

import httpx
import pytest

from tests.docker.files import DOCKER, read_env
from tests.packaging.examples import write_examples
from tests.support.tools import free_port

SERVICES = {
    "api-server": ["api-server"],
    "scheduler": ["scheduler"],
    "dag-processor": ["dag-processor"],
    "worker": ["celery", "worker", "--queues", "default", "--concurrency", "2"],
    "gpu-worker": ["celery", "worker", "--queues", "gpu", "--concurrency", "1"],
}
# Log servers listen on every interface, whatever the settings say.
_SERVE_LOGS = {"scheduler", "celery"}
_ON_A_BUSY_MACHINE = {
    "AIRFLOW__API__HOST": "127.0.0.1",
    "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
    "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
    "AIRFLOW__CORE__TASK_SUCCESS_OVERTIME": "300",
    "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "300",
    "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "false",
}
_PATIENCE_SECONDS = 1200


def shared_settings(database, broker, api):
    """What every service is given, besides the keys to S3. The Compose file must agree."""
    return read_env(DOCKER / "airflow.env") | {
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"postgresql+psycopg2://{database}",
        "AIRFLOW__CELERY__RESULT_BACKEND": f"db+postgresql+psycopg2://{database}",
        "AIRFLOW__CELERY__BROKER_URL": f"redis://{broker}",
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://{api}/execution/",
        "AIRFLOW__CORE__FERNET_KEY": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode(),
        "AIRFLOW__API__SECRET_KEY": secrets.token_hex(32),
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
    }


class Airflow:
    def __init__(self, processes, folder, database, broker, environment, fdesl_yaml):
        self.processes, self._folder, self._fdesl_yaml = processes, folder, fdesl_yaml
        port = free_port()
        self._settings = shared_settings(database, broker, f"127.0.0.1:{port}") | environment
        self._settings |= _ON_A_BUSY_MACHINE | {"AIRFLOW__API__PORT": str(port)}
        self._client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)

    def start(self, services=SERVICES):
        self.processes.finish("migrate", **self._machine("migrate", ["db", "migrate"]))
        self._services = services
        for service in services:
            self.start_service(service)
        self.wait_until(self._log_in, "the API server")

    def start_service(self, service, name=None):
        name, command = name or service, self._services[service]
        if command[0] in _SERVE_LOGS:
            command = [*command, "--skip-serve-logs"]
        if command[0] == "celery":
            command = [*command, "--celery-hostname", name]
        self.processes.start(name, **self._machine(name, command))

    def api(self, method, path, **body):
        answer = self._client.request(method, f"/api/v2/{path}", json=body or None)
        assert answer.is_success, f"{method} {path}: {answer.text}"
        return answer.json()

    def unpause(self, dags, once_ready):
        logs = [self.processes.logs / f"{worker}.log" for worker in once_ready]
        self.wait_until(lambda: all(" ready." in log.read_text() for log in logs), "the workers")
        self.wait_until(lambda: {dag["dag_id"] for dag in self.api("GET", "dags")["dags"]} >= {*dags}, "DAGs")
        for dag in dags:
            self.api("PATCH", f"dags/{dag}", is_paused=False)

    def page(self, path):
        return self._client.get(path)

    def runs(self, dag):
        return self.api("GET", f"dags/{dag}/dagRuns?order_by=id")["dag_runs"]

    def tasks(self, run):
        return self.api("GET", f"{run_path(run)}/taskInstances?limit=100")["task_instances"]

    def logs_on(self, name, dag="*", task="*"):
        """The logs on a worker's own disk: one for each try that it ran."""
        return sorted((self._folder / name / "logs").glob(f"dag_id={dag}/*/task_id={task}/**/*.log"))

    def wait_until(self, condition, what, pause=2.0):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (found := condition()):
            self.processes.check()
            if time.monotonic() > deadline:
                pytest.fail(f"Gave up waiting for {what}. The logs are in {self._folder}.")
            time.sleep(pause)
        return found

    def _machine(self, name, command):
        home = self._folder / name
        write_examples(home / "dags", "fdesl_streams.py", "batch_score.py", "dock_backlog.py")
        (home / "fdesl.yaml").write_text(self._fdesl_yaml)
        (home / "tmp").mkdir()
        own = {
            "AIRFLOW_HOME": home,
            "HOME": home,
            "TMPDIR": home / "tmp",
            "FDESL_CONFIG": home / "fdesl.yaml",
        }
        environment = os.environ | self._settings | {name: str(path) for name, path in own.items()}
        return {"command": [sys.executable, "-m", "airflow", *command], "env": environment, "cwd": home}

    def _log_in(self):
        try:
            self._client.get("/api/v2/monitor/health").raise_for_status()
        except httpx.HTTPError:
            return False
        passwords = self._folder / "api-server" / "simple_auth_manager_passwords.json.generated"
        login = {"username": "admin", "password": json.loads(passwords.read_text())["admin"]}
        token = self._client.post("/auth/token", json=login).raise_for_status().json()["access_token"]
        # A connection that is kept open may be closed by the server just as it is used again.
        self._client.headers.update({"Authorization": f"Bearer {token}", "Connection": "close"})
        return True


def run_path(run):
    return f"dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}"

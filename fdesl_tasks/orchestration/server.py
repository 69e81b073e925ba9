"""A whole Airflow on this machine, which listens on loopback alone.

`airflow standalone` would open its log servers to the network, so the parts are started one by one.
"""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Self

from fdesl_tasks.common.packages import shipped
from fdesl_tasks.config import Config
from fdesl_tasks.errors import FdeslError
from fdesl_tasks.orchestration.local import airflow_environment

_HOST = "127.0.0.1"
_START_SECONDS = 300
_STOP_SECONDS = 15


class LocalAirflow:
    user = "admin"

    def __init__(self, config: Config, home: Path, port: int, database: str | None = None) -> None:
        self._config, self._home, self._port, self._database = config, home.absolute(), port, database
        self.url, self.logs = f"http://{_HOST}:{port}", self._home / "logs"
        self._passwords = self._home / "passwords.json"
        self._secret = self._home / "secret"
        self._parts: dict[str, subprocess.Popen[bytes]] = {}

    @property
    def password(self) -> str:
        return str(json.loads(self._passwords.read_text())[self.user])

    def start(self) -> None:
        """Returns once the UI answers."""
        self._check_port()
        self._prepare_home()
        for chore in (["db", "migrate"], ["dags", "reserialize"]):
            if self._launch(*chore).wait():
                raise FdeslError(f"`airflow {' '.join(chore)}` failed. Its log is {self._log(chore[0])}.")
            del self._parts[chore[0]]
        self._launch("api-server", "--host", _HOST, "--port", str(self._port), "--workers", "1")
        self._launch("scheduler", "--skip-serve-logs")
        self._launch("dag-processor")
        deadline = time.monotonic() + _START_SECONDS
        while not self._answers():
            self._check_parts()
            if time.monotonic() > deadline:
                raise FdeslError(f"Airflow does not answer. Its log is {self._log('api-server')}.")
            time.sleep(0.2)

    def watch(self) -> None:
        """Waits until it is interrupted, or until a part dies."""
        while True:
            self._check_parts()
            time.sleep(0.5)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Asks each part to stop, then ends whatever is left of it. A second Ctrl-C cuts the wait short."""
        deadline = time.monotonic() + _STOP_SECONDS
        try:
            for part in self._parts.values():
                part.terminate()
            for part in self._parts.values():
                with suppress(subprocess.TimeoutExpired):
                    part.wait(max(deadline - time.monotonic(), 0))
        finally:
            for part in self._parts.values():
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(part.pid, signal.SIGKILL)
                part.wait()

    def _prepare_home(self) -> None:
        try:
            self._home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.logs.mkdir(exist_ok=True)
            for private in (self._secret, self._passwords):
                private.touch(0o600)
            self._secret.write_text(self._secret.read_text() or secrets.token_hex(64))
            known = json.loads(self._passwords.read_text() or "{}")
            self._passwords.write_text(json.dumps({self.user: secrets.token_hex(8), **known}))
        except (OSError, ValueError) as error:
            raise FdeslError(f"Cannot use {self._home}: {error}. Name another folder with --home.") from None

    def _environment(self) -> dict[str, str]:
        settings = {
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__API_AUTH__JWT_SECRET": self._secret.read_text(),  # all parts must share one
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "AIRFLOW__CORE__PARALLELISM": "2" if self._database else "1",
            "AIRFLOW__CORE__PLUGINS_FOLDER": str(shipped("plugins")),
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(self._passwords),
        }
        if self._database:
            settings["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"] = self._database
        return airflow_environment(self._config.path, self._home) | settings

    def _launch(self, *command: str) -> subprocess.Popen[bytes]:
        """Each part gets a process group of its own, so that Ctrl-C reaches only this process."""
        with self._log(command[0]).open("wb") as log:
            self._parts[command[0]] = subprocess.Popen(
                [sys.executable, "-m", "airflow", *command],
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self._parts[command[0]]

    def _log(self, part: str) -> Path:
        return self.logs / f"{part}.log"

    def _check_port(self) -> None:
        try:
            socket.create_server((_HOST, self._port)).close()
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise FdeslError(f"Cannot listen on {self.url}: {reason}. Choose another --port.") from None

    def _check_parts(self) -> None:
        for name, part in self._parts.items():
            if part.poll() is not None:
                raise FdeslError(f"Airflow's {name} has stopped. Its log is {self._log(name)}.")

    def _answers(self) -> bool:
        try:
            with closing(HTTPConnection(_HOST, self._port, timeout=5)) as connection:
                connection.request("GET", "/api/v2/monitor/health")
                return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False

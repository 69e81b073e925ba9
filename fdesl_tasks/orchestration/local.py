"""Runs the real DAGs on this machine, on SQLite and without a scheduler.

Airflow takes its settings as it is imported and logs a great deal, so it gets a process of its own.
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Self

from fdesl_tasks.common.packages import shipped
from fdesl_tasks.errors import FdeslError


def airflow_environment(config: Path, home: Path) -> dict[str, str]:
    """For an Airflow that is ours alone: no setting of another installation reaches it."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AIRFLOW__", "AIRFLOW_CONFIG"))
    }
    return {
        "AWS_EC2_METADATA_DISABLED": "true",
        **inherited,
        "FDESL_CONFIG": str(config.absolute()),
        "AIRFLOW_HOME": str(home.absolute()),
        "AIRFLOW__CORE__DAGS_FOLDER": str(shipped("dags")),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "false",
    }


@dataclass(frozen=True)
class DagRunResult:
    state: str
    tasks: dict[str, str | None]
    events: dict[str, dict[str, str]]
    """The assets that the run emitted, with their extras."""
    log: Path

    def check(self) -> Self:
        if self.state != "success":
            failed = ", ".join(name for name, state in self.tasks.items() if state == "failed")
            raise FdeslError(f"The DAG failed in {failed}. Its log is {self.log}.")
        return self


class DagRunner:
    worker = "fdesl_tasks.orchestration.local_worker"

    def __init__(self, config: Path, home: Path) -> None:
        home.mkdir(parents=True, exist_ok=True)
        self.log = home / "runs.log"
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", self.worker],
                env=airflow_environment(config, home),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )

    def run(self, stream: str, day: date | None = None, **options: Any) -> DagRunResult:
        """One run of a stream's DAG. `options` may hold `logical_date` and `run_after`, as ISO text."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None
        assert answers is not None
        if day:  # a run without a logical date would replace the one before it
            options.setdefault("logical_date", f"{day}T00:00:00+00:00")
        try:
            print(
                json.dumps({"stream": stream, "day": day and str(day), **options}), file=requests, flush=True
            )
            return DagRunResult(**json.loads(answers.readline()), log=self.log)
        except (BrokenPipeError, json.JSONDecodeError):
            raise FdeslError(f"Airflow stopped. Its log is {self.log}.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(ProcessLookupError):  # the whole group, since a listener may have forked
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

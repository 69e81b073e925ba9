"""The process behind `DagRunner`: one DAG run for each line of JSON that it is sent."""

import json
import os
import sys
from datetime import datetime
from typing import Any


def main() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # all that Airflow prints goes to the log

    from airflow.configuration import conf
    from airflow.dag_processing.dagbag import DagBag
    from airflow.utils.db import initdb

    from fdesl_tasks.orchestration.factory import dag_id

    initdb()
    for line in sys.stdin:
        request = json.loads(line)
        bag = DagBag(conf.get("core", "dags_folder"))  # parsed anew, as a scheduler would
        if bag.import_errors:
            raise SystemExit("\n".join(bag.import_errors.values()))
        dates: dict[str, Any] = {
            name: datetime.fromisoformat(request[name]) if name in request else None
            for name in ("logical_date", "run_after")
        }
        run = bag.dags[dag_id(request["stream"])].test(run_conf={"day": request["day"]}, **dates)
        print(json.dumps(_outcome(run)), file=answers, flush=True)


def _outcome(run: Any) -> dict[str, Any]:
    from airflow.models.asset import AssetEvent
    from airflow.utils.session import create_session
    from sqlalchemy import select

    with create_session() as session:
        emitted = select(AssetEvent).filter_by(source_dag_id=run.dag_id, source_run_id=run.run_id)
        return {
            "state": run.state,
            "tasks": {task.task_id: task.state for task in run.get_task_instances(session=session)},
            "events": {event.name: event.extra for event in session.scalars(emitted)},
        }


if __name__ == "__main__":
    main()

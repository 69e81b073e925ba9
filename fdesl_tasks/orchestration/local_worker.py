"""The process behind `DagRunner`: one DAG run for each line of JSON that it is sent.

It drives Airflow's own scheduling and task runner, as `DAG.test` does. That method parses the DAGs again and
idles for a second whenever a skip moves down the DAG, which would take longer than a small night's work.
"""

import json
import os
import sys
import time
from datetime import UTC, datetime
from typing import Any

from fdesl_tasks.common.packages import large_imports


def main() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # all that Airflow prints goes to the log

    with large_imports():
        from airflow.dag_processing.bundles.manager import DagBundlesManager
        from airflow.dag_processing.dagbag import BundleDagBag, sync_bag_to_db
        from airflow.utils.db import initdb

        from fdesl_tasks.orchestration.factory import dag_id

        initdb()
    DagBundlesManager().sync_bundles_to_db()
    [bundle] = DagBundlesManager().get_all_dag_bundles()
    for line in sys.stdin:  # the DAGs are parsed anew for each run, as a scheduler would
        bag = BundleDagBag(dag_folder=bundle.path, bundle_path=bundle.path, bundle_name=bundle.name)
        if bag.import_errors:
            raise SystemExit("\n".join(bag.import_errors.values()))
        sync_bag_to_db(bag, bundle.name, bundle.version)
        request = json.loads(line)
        print(json.dumps(_run(bag.dags[dag_id(request["stream"])], request)), file=answers, flush=True)


def _run(dag: Any, request: dict[str, Any]) -> dict[str, Any]:
    from airflow.models.asset import AssetEvent
    from airflow.models.dagrun import get_or_create_dagrun
    from airflow.sdk.definitions.dag import _run_task
    from airflow.serialization.serialized_objects import DagSerialization
    from airflow.utils.session import create_session
    from airflow.utils.types import DagRunTriggeredByType
    from sqlalchemy import select

    now, stored = datetime.now(UTC), DagSerialization.deserialize_dag(DagSerialization.serialize_dag(dag))
    logical, after = (
        request.get(name) and datetime.fromisoformat(request[name]) for name in ("logical_date", "run_after")
    )
    with create_session(scoped=False) as session:
        run = get_or_create_dagrun(
            dag=stored,
            run_id=f"manual__{now.isoformat()}",
            logical_date=logical,
            data_interval=(logical, logical) if logical else None,
            run_after=after or now,
            conf={"day": request["day"]},
            triggered_by=DagRunTriggeredByType.TEST,
            triggering_user_name=None,
            start_date=now,
            session=session,
        )
        while run.state == "running":
            session.expire_all()
            ready, _ = run.update_state(session=session)
            for task in ready:
                task.try_number += task.state != "up_for_reschedule"
            session.commit()
            for task in ready:
                _run_task(ti=task, task=dag.task_dict[task.task_id])
            time.sleep(0.01)
        emitted = select(AssetEvent).filter_by(source_dag_id=run.dag_id, source_run_id=run.run_id)
        return {
            "state": run.state,
            "tasks": {task.task_id: task.state for task in run.get_task_instances(session=session)},
            "events": {event.name: event.extra for event in session.scalars(emitted)},
        }


if __name__ == "__main__":
    main()

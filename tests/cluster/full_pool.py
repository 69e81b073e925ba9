"""The process behind `DagRunner`, but a task of the pool `full` stays scheduled, as under a scheduler."""

from airflow.sdk.definitions import dag
from airflow.utils.session import create_session

from fdesl_tasks.orchestration.local_worker import main


def unless_full(*, ti, task, run=dag._run_task):
    if ti.pool != "full":
        return run(ti=ti, task=task)
    with create_session(scoped=False) as session:
        session.merge(ti).state = "scheduled"
    return None


if __name__ == "__main__":
    dag._run_task = unless_full
    main()

"""The operator of the DAG's steps, which links to what its step made."""

from typing import Any, ClassVar
from urllib.parse import urlencode

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import BaseOperator, BaseOperatorLink
from airflow.sdk.types import TaskInstanceKey

from fdesl_tasks.orchestration.addresses import PREFIX, base_url


class _RunLink(BaseOperatorLink):
    """It names the DAG run. The plugin finds that run's day, and shows what the ledger now holds of it."""

    shows: ClassVar[str]

    def get_link(self, operator: BaseOperator, *, ti_key: TaskInstanceKey) -> str:
        query = urlencode({"run_id": ti_key.run_id, "show": self.shows})
        return f"{base_url()}{PREFIX}/dags/{ti_key.dag_id}/run?{query}"


class ValidationLink(_RunLink):
    name, shows = "Validation result", "validation"


class ModelCardLink(_RunLink):
    name, shows = "Model card", "model"


class ScoresLink(_RunLink):
    name, shows = "Scores", "scores"


_LINKS: dict[type[_RunLink], set[str]] = {
    ValidationLink: {"ingest", "validate", "detect", "report"},
    ModelCardLink: {
        "train_edm",
        "train_supervised",
        "train_refine",
        "train_on_cpu",
        "export",
        "gate",
        "promote",
        "score",
        "report",
    },
    ScoresLink: {"score", "report"},
}


class StepOperator(PythonOperator):
    """One step of a night."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.operator_extra_links = [link() for link, tasks in _LINKS.items() if self.task_id in tasks]

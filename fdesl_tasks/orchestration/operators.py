"""The operator of the DAG's steps, which links to what its step made, and declares its lineage."""

import logging
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote_plus

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import BaseOperator, BaseOperatorLink
from airflow.sdk.configuration import conf
from airflow.sdk.types import TaskInstanceKey

from fdesl_tasks.common.packages import require_extra
from fdesl_tasks.errors import ConfigError
from fdesl_tasks.orchestration.addresses import run_link
from fdesl_tasks.orchestration.context import day_of
from fdesl_tasks.stream import Stream

if TYPE_CHECKING:
    from airflow.providers.openlineage.extractors import OperatorLineage

log = logging.getLogger(__name__)


class _RunLink(BaseOperatorLink):
    """It names the DAG run. The plugin finds that run's day, and shows what the ledger now holds of it."""

    shows: ClassVar[str]

    def get_link(self, operator: BaseOperator, *, ti_key: TaskInstanceKey) -> str:
        return run_link(ti_key.dag_id, quote_plus(ti_key.run_id), self.shows)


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

    def __init__(self, stream: Callable[[], Stream] | None = None, **options: Any) -> None:
        """Without a `stream`, as for the parts of a big day, it declares no lineage."""
        super().__init__(**options)
        self._stream = stream
        self.operator_extra_links = [link() for link, tasks in _LINKS.items() if self.task_id in tasks]

    def get_openlineage_facets_on_start(self) -> "OperatorLineage[Any, Any] | None":
        from fdesl_tasks.orchestration import lineage

        return lineage.planned(self._stream(), self.task_id) if self._stream else None

    def get_openlineage_facets_on_failure(self, _: Any) -> "OperatorLineage[Any, Any] | None":
        return self.get_openlineage_facets_on_start()

    def get_openlineage_facets_on_complete(self, instance: Any) -> "OperatorLineage[Any, Any] | None":
        from fdesl_tasks.orchestration import lineage

        if self._stream is None:
            return None
        stream, context = self._stream(), instance.get_template_context()
        run = context["dag_run"]
        day = day_of(stream.settings, context["params"]["day"], run.logical_date, run.run_after)
        return lineage.completed(stream, self.task_id, day)


def warn_of_missing_provider() -> None:
    """Without the provider, Airflow ignores its settings in silence."""
    if conf.get("openlineage", "transport", fallback="") or os.environ.get("OPENLINEAGE_URL"):
        try:
            require_extra("lineage", "Sending lineage events")
        except ConfigError as error:
            log.warning("%s", error)

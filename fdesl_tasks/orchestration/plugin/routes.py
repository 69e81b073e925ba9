"""The plugin's routes. Each is open only to those who may read the DAG, and none takes a key or a path."""

from collections.abc import Callable
from datetime import date
from typing import Annotated, Literal, TypeVar
from urllib.parse import urlencode

from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag, requires_authenticated
from airflow.models.dagrun import DagRun
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI, HTTPException, Path, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy import select

from fdesl_tasks.common import timeouts
from fdesl_tasks.config import load_config
from fdesl_tasks.monitoring import docs, pages
from fdesl_tasks.monitoring.pages import Origin
from fdesl_tasks.monitoring.rendering import Links
from fdesl_tasks.orchestration.addresses import overview_path, run_path, stream_path
from fdesl_tasks.orchestration.context import day_of, task_client
from fdesl_tasks.orchestration.factory import dag_id as dag_id_of
from fdesl_tasks.orchestration.plugin.refusals import HEADERS, NothingHereError, add_refusals
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

T = TypeVar("T")

# A stored page is only as trustworthy as all who may write to the store, so nothing in it may run.
_STORED_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'self'"
)

app = FastAPI(
    openapi_url=None,
    redirect_slashes=False,
    dependencies=[Depends(requires_authenticated()), Depends(requires_access_dag("GET"))],
)
add_refusals(app)


def _streams() -> dict[str, Stream]:
    config = load_config()
    return {dag_id_of(name): Stream(config, name, task_client) for name in config.streams}


def _stream(dag_id: str) -> Stream:
    if (stream := _streams().get(dag_id)) is None:
        raise NothingHereError(f"{dag_id} is not the DAG of an fdesl stream.")
    return stream


def _dag_run(dag_id: str, run_id: str) -> DagRun | None:
    with create_session() as session:
        run: DagRun | None = session.scalar(select(DagRun).filter_by(dag_id=dag_id, run_id=run_id))
        session.expunge_all()
    return run


def _origin(dag_id: str, run_id: str | None = None) -> Origin | None:
    run = _dag_run(dag_id, run_id) if run_id else None
    return Origin(run.run_id, run_path(dag_id, run.run_id), run.end_date) if run else None


DagStream = Annotated[Stream, Depends(_stream)]
FromRun = Annotated[Origin | None, Depends(_origin)]


@app.get("/")
def overview(request: Request, user: GetUserDep) -> Response:
    def may_read(dag_id: str) -> bool:
        try:
            requires_access_dag("GET", param_dag_id=dag_id)(request, user)
        except HTTPException:
            return False
        return True

    readable = {stream: _links(stream) for dag_id, stream in _streams().items() if may_read(dag_id)}
    if not readable:
        raise HTTPException(403, "Forbidden")
    return _page(pages.overview_page(readable))


@app.get("/dags/{dag_id}")
def stream_page(stream: DagStream) -> Response:
    return _page(_in_time(stream, lambda: pages.stream_page(stream, _links(stream))))


@app.get("/dags/{dag_id}/days/{day}")
def day_page(stream: DagStream, day: date, origin: FromRun) -> Response:
    if (page := _in_time(stream, lambda: pages.day_page(stream, day, _links(stream), origin))) is None:
        raise NothingHereError(f"{day} has no verdict yet. It gets one once its run has passed `promote`.")
    return _page(page)


@app.get("/dags/{dag_id}/days/{day}/validation")
def validation_result(stream: DagStream, day: date, origin: FromRun) -> Response:
    links, query = _links(stream), _query(origin.run_id if origin else None)
    run = _in_time(stream, lambda: docs.validated_run(stream, read_ledger(stream.store), day))
    if run is None:
        return RedirectResponse(links.day(day) + query)
    return RedirectResponse(f"{links.stream}/docs/{keys.docs_page(day, run).removeprefix(keys.DOCS)}{query}")


@app.get("/dags/{dag_id}/docs/index.html")
def docs_index(stream: DagStream) -> Response:
    return _page(_in_time(stream, lambda: docs.index_page(stream, read_ledger(stream.store), _links(stream))))


@app.get("/dags/{dag_id}/docs/{day}-{run}.html")
def docs_page(
    stream: DagStream, day: date, run: Annotated[str, Path(pattern="^[0-9a-f]{12}$")], origin: FromRun
) -> Response:
    _in_time(stream, lambda: read_ledger(stream.store))  # only this is timed: making a page is slow at first
    if (page := docs.stored_page(stream, keys.Run(day, run), origin)) is None:
        raise NothingHereError(f"{day} has no validation result of the run {run}.")
    return HTMLResponse(page, headers=HEADERS | {"Content-Security-Policy": _STORED_POLICY})


@app.get("/dags/{dag_id}/run")
def task_link(
    dag_id: str, stream: DagStream, run_id: str, show: Literal["validation", "model", "scores"]
) -> Response:
    if (run := _dag_run(dag_id, run_id)) is None:
        raise NothingHereError(f"{dag_id} has no run {run_id}.")
    day = day_of(stream.settings, (run.conf or {}).get("day"), run.logical_date, run.run_after)
    links, query = _links(stream), _query(run_id)
    return RedirectResponse(
        links.validation(day) + query if show == "validation" else f"{links.day(day)}{query}#{show}"
    )


def _in_time(stream: Stream, work: Callable[[], T]) -> T:
    return timeouts.begin(work, stream.name)()


def _query(run_id: str | None) -> str:
    return f"?{urlencode({'run_id': run_id})}" if run_id else ""


def _links(stream: Stream) -> Links:
    return Links(overview_path(), stream_path(dag_id_of(stream.name)))


def _page(html: str) -> Response:
    return HTMLResponse(html, headers=HEADERS)

"""The plugin's routes. Each is open only to those who may read the DAG, and none takes a key or a path."""

from datetime import date
from typing import Annotated, Literal

from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag, requires_authenticated
from airflow.models.dagrun import DagRun
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI, HTTPException, Path, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy import select

from fdesl_tasks.config import load_config
from fdesl_tasks.errors import FdeslError
from fdesl_tasks.monitoring import docs, pages
from fdesl_tasks.monitoring.rendering import Links, render
from fdesl_tasks.orchestration.addresses import overview_path, stream_path
from fdesl_tasks.orchestration.connections import task_client
from fdesl_tasks.orchestration.days import day_of
from fdesl_tasks.orchestration.factory import dag_id as dag_id_of
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
}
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


class NothingHereError(Exception):
    """The address is sound, and there is nothing to show at it."""


@app.exception_handler(NothingHereError)
def _nothing_here(request: Request, error: Exception) -> Response:
    return _page(render("message.html", title="Nothing here", message=str(error)), 404)


@app.exception_handler(FdeslError)
def _unavailable(request: Request, error: Exception) -> Response:
    return _page(render("message.html", title="This page cannot be shown", message=str(error)), 503)


def _streams() -> dict[str, Stream]:
    config = load_config()
    return {dag_id_of(name): Stream(config, name, task_client) for name in config.streams}


def _stream(dag_id: str) -> Stream:
    if (stream := _streams().get(dag_id)) is None:
        raise NothingHereError(f"{dag_id} is not the DAG of an fdesl stream.")
    return stream


DagStream = Annotated[Stream, Depends(_stream)]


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
    return _page(pages.stream_page(stream, _links(stream)))


@app.get("/dags/{dag_id}/days/{day}")
def day_page(stream: DagStream, day: date) -> Response:
    if (page := pages.day_page(stream, day, _links(stream))) is None:
        raise NothingHereError(f"{day} has no verdict yet. It gets one once its run has passed `promote`.")
    return _page(page)


@app.get("/dags/{dag_id}/days/{day}/validation")
def validation_result(stream: DagStream, day: date) -> Response:
    entry, links = read_ledger(stream.store).days.get(day), _links(stream)
    if entry is None or entry.run is None:
        return RedirectResponse(links.day(day))
    return RedirectResponse(f"{links.stream}/docs/{keys.docs_page(day, entry.run).removeprefix(keys.DOCS)}")


@app.get("/dags/{dag_id}/docs/index.html")
def docs_index(stream: DagStream) -> Response:
    return _page(docs.index_page(stream, read_ledger(stream.store), _links(stream)))


@app.get("/dags/{dag_id}/docs/{day}-{run}.html")
def docs_page(stream: DagStream, day: date, run: Annotated[str, Path(pattern="^[0-9a-f]{12}$")]) -> Response:
    if (blob := stream.store.get(keys.docs_page(day, run))) is None:
        raise NothingHereError(f"The Data Docs of {day} are not built yet. That is a run's last step.")
    return HTMLResponse(blob.data, headers=_HEADERS | {"Content-Security-Policy": _STORED_POLICY})


@app.get("/dags/{dag_id}/run")
def task_link(
    dag_id: str, stream: DagStream, run_id: str, show: Literal["validation", "model", "scores"]
) -> Response:
    with create_session() as session:
        run = session.scalar(select(DagRun).filter_by(dag_id=dag_id, run_id=run_id))
        if run is None:
            raise NothingHereError(f"{dag_id} has no run {run_id}.")
        day = day_of(stream.settings, (run.conf or {}).get("day"), run.logical_date, run.run_after)
    links = _links(stream)
    return RedirectResponse(links.validation(day) if show == "validation" else f"{links.day(day)}#{show}")


def _links(stream: Stream) -> Links:
    return Links(overview_path(), stream_path(dag_id_of(stream.name)))


def _page(html: str, status: int = 200) -> Response:
    return HTMLResponse(html, status, _HEADERS)

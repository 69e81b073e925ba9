"""The plugin's routes. Each is open only to those who may read the DAG, and none takes a key or a path."""

from collections.abc import Callable
from datetime import date
from typing import Annotated, Literal, TypeVar
from urllib.parse import parse_qsl, unquote, urlencode

from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag, requires_authenticated
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI, HTTPException, Path, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy import select

from fdesl_tasks.common import timeouts
from fdesl_tasks.config import load_config
from fdesl_tasks.errors import ConflictError, InputError
from fdesl_tasks.labels.answers import Sheet, read_sheet
from fdesl_tasks.monitoring import docs, pages, thing_pages
from fdesl_tasks.monitoring.pages import Origin
from fdesl_tasks.monitoring.rendering import Dag, Links
from fdesl_tasks.orchestration.addresses import airflow_path, overview_path, run_path, stream_path
from fdesl_tasks.orchestration.context import day_of, task_client
from fdesl_tasks.orchestration.factory import dag_id as dag_id_of
from fdesl_tasks.orchestration.plugin.access import check_may_save, may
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


def _sheet(stream: DagStream, day: date) -> Sheet:
    if (sheet := _in_time(stream, lambda: read_sheet(stream, read_ledger(stream.store), day))) is None:
        raise NothingHereError(f"{day} has no request for labels. `fdesl ask {stream.name}` makes one.")
    return sheet


async def _form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


DaySheet = Annotated[Sheet, Depends(_sheet)]
Form = Annotated[dict[str, str], Depends(_form)]


@app.get("/")
def overview(request: Request, user: GetUserDep) -> Response:
    readable = {
        stream: _links(stream) for dag_id, stream in _streams().items() if may("GET", dag_id, request, user)
    }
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


@app.get("/dags/{dag_id}/explain")
def explanation(
    stream: DagStream, thing: Annotated[str, Query(alias="id")] = "", day: date | None = None
) -> Response:
    links = _links(stream)
    return _page(_in_time(stream, lambda: thing_pages.explanation_page(stream, links, thing.strip(), day)))


@app.get("/dags/{dag_id}/requests/{day}")
def labelling(dag_id: str, sheet: DaySheet, request: Request, user: GetUserDep) -> Response:
    may_save = may("PUT", dag_id, request, user)
    return _page(thing_pages.labelling_page(sheet, _links(sheet.stream), user.get_name(), may_save=may_save))


@app.post("/dags/{dag_id}/requests/{day}")
def save_answer(dag_id: str, sheet: DaySheet, form: Form, request: Request, user: GetUserDep) -> Response:
    check_may_save(dag_id, request, user)
    stream, links, person, row = (
        sheet.stream,
        _links(sheet.stream),
        user.get_name(),
        unquote(form.get("row", "")),
    )
    actions: dict[str | None, Callable[[], None]] = {
        "answer": lambda: sheet.answer(row, form.get("label", ""), person),
        "skip": lambda: sheet.skip(row, person),
        "undo": lambda: sheet.undo(row, person),
        "unskip": lambda: sheet.unskip(person),
    }
    if (action := actions.get(form.get("action"))) is None:
        raise HTTPException(422, "The form is incomplete. Load the page again.")
    try:
        _in_time(stream, action)
    except (InputError, ConflictError) as error:
        page = thing_pages.labelling_page(
            _sheet(stream, sheet.day), links, person, may_save=True, fault=str(error)
        )
        return HTMLResponse(page, 409 if isinstance(error, ConflictError) else 422, HEADERS)
    return RedirectResponse(links.request(sheet.day), 303)


@app.get("/dags/{dag_id}/requests/{day}/labels.csv")
def request_file(sheet: DaySheet) -> Response:
    stream, day = sheet.stream, sheet.day
    saved_as = {"Content-Disposition": f'attachment; filename="labels-{stream.name}-{day}.csv"'}
    data = _in_time(stream, lambda: stream.store.read(keys.request(day)))
    return Response(data, headers=HEADERS | saved_as, media_type="text/csv")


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
    day, links, query = _day_of(stream, run), _links(stream), _query(run_id)
    return RedirectResponse(
        links.validation(day) + query if show == "validation" else f"{links.day(day)}{query}#{show}"
    )


def _in_time(stream: Stream, work: Callable[[], T]) -> T:
    return timeouts.begin(work, stream.name)()


def _query(run_id: str | None) -> str:
    return f"?{urlencode({'run_id': run_id})}" if run_id else ""


def _links(stream: Stream) -> Links:
    dag_id = dag_id_of(stream.name)
    with create_session() as session:
        is_paused = session.scalar(select(DagModel.is_paused).filter_by(dag_id=dag_id))
        runs = session.scalars(select(DagRun).filter_by(dag_id=dag_id, state="running"))
        running = frozenset(() if is_paused else (_day_of(stream, run) for run in runs))
    return Links(overview_path(), stream_path(dag_id), Dag(airflow_path(), dag_id, bool(is_paused), running))


def _day_of(stream: Stream, run: DagRun) -> date:
    return day_of(stream.settings, (run.conf or {}).get("day"), run.logical_date, run.run_after)


def _page(html: str) -> Response:
    return HTMLResponse(html, headers=HEADERS)

"""The pages that stand in for one that cannot be shown. A person is never left with bare JSON."""

from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException

from fdesl_tasks.errors import FdeslError
from fdesl_tasks.monitoring.rendering import render
from fdesl_tasks.orchestration.addresses import airflow_path, login_path, overview_path, stream_path
from fdesl_tasks.orchestration.plugin.access import NotSavedError

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
}


class NothingHereError(Exception):
    """The address is sound, and there is nothing to show at it."""


def add_refusals(app: FastAPI) -> None:
    @app.exception_handler(NothingHereError)
    def nothing_here(request: Request, error: Exception) -> Response:
        return _message(request, 404, "Nothing here", str(error))

    @app.exception_handler(NotSavedError)
    def not_saved(request: Request, error: Exception) -> Response:
        return _message(request, 403, "Not saved", str(error))

    @app.exception_handler(FdeslError)
    def unavailable(request: Request, error: Exception) -> Response:
        return _message(request, 503, "This page cannot be shown", str(error))

    @app.exception_handler(RequestValidationError)
    def mistyped(request: Request, error: RequestValidationError) -> Response:
        fault = error.errors()[0]
        wrong_day = f"{fault['input']} is not a day such as 2026-03-01."
        words = wrong_day if fault["loc"][-1] == "day" else "The address is incomplete or mistyped."
        return _message(request, 422, "Nothing here", words)

    @app.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> Response:
        path, query = request.url.path, f"?{request.url.query}" if request.url.query else ""
        if error.status_code == 404:
            if path.endswith("/") and path.startswith(stream_path("")):
                return RedirectResponse(path.rstrip("/") + query)
            return _message(request, 404, "Nothing here", "There is no page at this address.")
        login = f"{login_path()}?{urlencode({'next': path + query})}"
        signed_out = error.status_code == 401 or "JWT" in str(error.detail)
        if signed_out and "text/html" in request.headers.get("Accept", ""):
            return RedirectResponse(login, 307 if request.method == "GET" else 303, HEADERS)
        if error.status_code in {401, 403}:
            words = "You are not signed in." if signed_out else "Your account may not read this DAG."
            return _message(request, error.status_code, "No access", words, **{"Sign in": login})
        return _message(request, error.status_code, "This page cannot be shown", str(error.detail))


def _message(request: Request, status: int, title: str, message: str, **ways: str) -> Response:
    if (dag_id := request.path_params.get("dag_id")) and status in {404, 422}:
        ways["The stream's page"] = stream_path(dag_id)
    ways["All streams"] = overview_path()
    place = {"airflow": airflow_path(), "dag": dag_id and {"id": dag_id}}
    page = render(
        "message.html", None, title=title, message=message, ways=ways, is_fault=status >= 500, **place
    )
    return HTMLResponse(page, status, HEADERS)

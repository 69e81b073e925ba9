"""Who may do what on the plugin's pages."""

from typing import Literal
from urllib.parse import urlsplit

from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.api_fastapi.core_api.security import requires_access_dag
from fastapi import HTTPException, Request

from fdesl_tasks.orchestration.addresses import base_url


class NotSavedError(Exception):
    """A request to save is refused."""


def may(method: Literal["GET", "PUT"], dag_id: str, request: Request, user: BaseUser) -> bool:
    """Whether the user may read, or edit, the DAG."""
    try:
        requires_access_dag(method, param_dag_id=dag_id)(request, user)
    except HTTPException:
        return False
    return True


def check_may_save(dag_id: str, request: Request, user: BaseUser) -> None:
    if not may("PUT", dag_id, request, user):
        raise NotSavedError("Your account may not edit this DAG, so it cannot save answers.")
    if not _is_from_our_page(request):
        raise NotSavedError("The answer did not come from this Airflow's own page.")


def _is_from_our_page(request: Request) -> bool:
    """Another site's form may come with the login's cookie. Over plain HTTP, only `Origin` is sent."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site == "same-origin"
    origin = request.headers.get("Origin", "").partition("://")[2]
    return bool(origin) and origin in {request.headers.get("Host"), urlsplit(base_url()).netloc}

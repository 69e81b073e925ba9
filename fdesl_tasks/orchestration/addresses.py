"""Where the plugin's pages are."""

from urllib.parse import quote, urlsplit

from airflow.sdk.configuration import conf

PREFIX = "/fdesl"
TAB = "fdesl-stream"


def base_url() -> str:
    """Airflow's `[api] base_url`, which may be empty or only a path."""
    return (conf.get("api", "base_url", fallback="") or "").rstrip("/")


def overview_path() -> str:
    return f"{airflow_path()}{PREFIX}/"


def stream_path(dag_id: str) -> str:
    return f"{overview_path()}dags/{dag_id}"


def page_url(dag_id: str) -> str | None:
    """For a message, so it is whole or nothing. On a phone, Airflow's own frame would leave no room."""
    return f"{base_url()}{PREFIX}/dags/{dag_id}" if "://" in base_url() else None


def run_link(dag_id: str, quoted_run_id: str, shows: str) -> str:
    return f"{base_url()}{PREFIX}/dags/{dag_id}/run?run_id={quoted_run_id}&show={shows}"


def airflow_path() -> str:
    return urlsplit(base_url()).path


def run_path(dag_id: str, run_id: str) -> str:
    return f"{airflow_path()}/dags/{dag_id}/runs/{quote(run_id, safe='')}"


def login_path() -> str:
    """It leads on to the login of whichever auth manager is in use."""
    return f"{airflow_path()}/api/v2/auth/login"

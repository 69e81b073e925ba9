"""Where the plugin's pages are."""

from urllib.parse import quote, urlsplit

from airflow.sdk.configuration import conf

PREFIX = "/fdesl"
TAB = "fdesl-stream"


def base_url() -> str:
    """Airflow's `[api] base_url`, which may be empty or only a path."""
    return (conf.get("api", "base_url", fallback="") or "").rstrip("/")


def overview_path() -> str:
    return f"{urlsplit(base_url()).path}{PREFIX}/"


def stream_path(dag_id: str) -> str:
    return f"{overview_path()}dags/{dag_id}"


def tab_url(dag_id: str) -> str | None:
    """For a message, so it is whole or nothing."""
    return f"{base_url()}/dags/{dag_id}/plugin/{TAB}" if "://" in base_url() else None


def run_path(dag_id: str, run_id: str) -> str:
    return f"{urlsplit(base_url()).path}/dags/{dag_id}/runs/{quote(run_id, safe='')}"


def login_path() -> str:
    """It leads on to the login of whichever auth manager is in use."""
    return f"{urlsplit(base_url()).path}/api/v2/auth/login"

"""The optional dependencies. They are imported where they are used, so a plain run never pays for them."""

from importlib.util import find_spec

from fdesl_tasks.errors import ConfigError

_MODULES = {
    "delta": "deltalake",
    "encoder": "sentence_transformers",
    "kubernetes": "kubernetes",
    "lineage": "airflow.providers.openlineage",
    "mlflow": "mlflow",
}


def require_extra(extra: str, needed_by: str) -> None:
    if find_spec(_MODULES[extra]) is None:
        raise ConfigError(f"{needed_by} needs the extra `{extra}`. Run `pip install 'fdesl[{extra}]'`.")

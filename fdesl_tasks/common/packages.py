"""The installed packages: optional extras, large imports, and the folders that ship with fdesl."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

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


@contextmanager
def large_imports() -> Iterator[None]:
    """For the imports of torch or Great Expectations, whose million objects live as long as the process.

    Whatever exists at the end is left out of all later collections. So this is only for fdesl's own
    processes, and does nothing once the modules are loaded.
    """
    modules, was_enabled = len(sys.modules), gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:
            gc.freeze()
        if was_enabled:
            gc.enable()


_PACKAGE = Path(__file__).parent.parent


def shipped(name: str) -> Path:
    """A wheel carries the folder inside the package, and a checkout beside it."""
    packaged = _PACKAGE / "bundled" / name
    return packaged if packaged.is_dir() else _PACKAGE.parent / name

"""A program that was written against a release keeps working. The list is that release's own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fdesl_tasks.config import Config

RELEASED = json.loads((Path(__file__).parent / "fixtures/interface-v1.json").read_text())

# No manual showed it. `Model` is now the base of regressors too, and each classifier still has the method.
del RELEASED["python"]["fdesl_tasks.learning.Model.predict_proba"]

pytestmark = pytest.mark.xdist_group("interface")


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    """From a process of its own, since listing the routes imports Airflow."""
    file = tmp_path_factory.mktemp("airflow") / "interface.json"
    command, environment = (
        [sys.executable, "-m", "tests.support.interface", file],
        {"AIRFLOW_HOME": str(file.parent)},
    )
    subprocess.run(command, env=os.environ | environment, cwd=Path(__file__).parent.parent, check=True)
    return json.loads(file.read_text())


def keys(settings, path=""):
    if isinstance(settings, list):
        return {key for item in settings for key in keys(item, path)}
    if not isinstance(settings, dict):
        return set()
    return {
        key for name, inner in settings.items() for key in {f"{path}.{name}", *keys(inner, f"{path}.{name}")}
    }


@pytest.mark.parametrize("part", ["python", "commands"])
def test_names_keep_their_arguments_and_flags(current, part):
    assert RELEASED[part].keys() <= current[part].keys()
    lost = {name: set(had) - set(current[part][name]) for name, had in RELEASED[part].items()}
    assert {name: items for name, items in lost.items() if items} == {}


def test_routes_stay(current):
    assert set(RELEASED["routes"]) <= set(current["routes"])


@pytest.mark.parametrize("kind", ["rfid", "reviews", "table", "documents"])
def test_every_setting_is_still_accepted(kind):
    released = RELEASED["settings"]
    config = Config.model_validate(
        released | {"streams": {"dock": released["streams"]["dock"] | {"kind": kind}}}
    )
    assert keys(released) <= keys(config.model_dump(mode="json"))
    assert config.stream("dock").reading == {"kind": kind} | (
        {"window_seconds": 60} if kind == "table" else {}
    )

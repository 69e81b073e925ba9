"""What the wheel carries, and that Airflow can use it with no checkout."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

from fdesl_tasks.common.packages import shipped
from tests.packaging.examples import ROOT, example, write_examples
from tests.packaging.wheels import build_wheel

pytestmark = pytest.mark.xdist_group("wheel")

BUNDLED = ("dags", "expectations", "plugins")
AN_EXISTING_AIRFLOW = """
import json, sys
from airflow.configuration import conf
from airflow.dag_processing.dagbag import DagBag
from airflow.plugins_manager import get_plugin_info
from fdesl_tasks.common.packages import shipped

bag = DagBag(conf.get("core", "dags_folder"))
pods = {task.task_id: task.executor_config for task in bag.dags["fdesl_dock"].tasks if task.executor_config}
json.dump(
    {
        "dags": sorted(bag.dags),
        "errors": bag.import_errors,
        "plugins": [each["name"] for each in get_plugin_info()],
        "suites": str(shipped("expectations")),
        "pods": sorted(pods),
    },
    open(sys.argv[1], "w"),
)
"""


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    with zipfile.ZipFile(build_wheel(folder)) as wheel:
        wheel.extractall(folder / "site-packages")
    return folder / "site-packages"


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in found}


def test_it_installs_one_top_level_package(unpacked):
    assert [path.name for path in unpacked.iterdir() if path.suffix != ".dist-info"] == ["fdesl_tasks"]


def test_it_carries_every_file_of_the_package_and_of_the_bundled_folders(unpacked):
    bundled = {f"bundled/{name}/{file}" for name in BUNDLED for file in files(ROOT / name)}
    assert {"bundled/dags/fdesl_streams.py", "bundled/expectations/rows.yaml"} <= bundled
    assert files(unpacked / "fdesl_tasks") == files(ROOT / "fdesl_tasks") | bundled


def test_an_editable_install_uses_the_folders_of_the_checkout():
    assert [shipped(name) for name in BUNDLED] == [ROOT / name for name in BUNDLED]


def test_an_existing_airflow_needs_only_the_wheel_and_the_files_of_the_docs(unpacked, tmp_path):
    assert len([line for line in example("fdesl_streams.py").splitlines() if line]) == 3
    write_examples(tmp_path / "dags", "fdesl_streams.py", "batch_score.py", "dock_backlog.py")
    write_examples(tmp_path, "fdesl-on-kubernetes.yaml")
    environment = os.environ | {
        "PYTHONPATH": str(unpacked),
        "AIRFLOW_HOME": str(tmp_path),
        "FDESL_CONFIG": str(tmp_path / "fdesl-on-kubernetes.yaml"),
    }
    command = [sys.executable, "-B", "-c", AN_EXISTING_AIRFLOW, "found.json"]
    subprocess.run(command, env=environment, cwd=tmp_path, check=True)

    found = json.loads((tmp_path / "found.json").read_text())
    assert (found["dags"], found["errors"]) == (["dock_backlog", "fdesl_dock"], {})
    assert found["plugins"].count("fdesl") == 1
    assert found["suites"] == str(unpacked / "fdesl_tasks/bundled/expectations")
    assert found["pods"] == ["train_edm", "train_refine", "train_supervised"]

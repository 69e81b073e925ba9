"""The DAG as Airflow's processor and scheduler see it."""

import json
import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.metadata import version

import pytest
from packaging.requirements import Requirement

from fdesl_tasks.night.table import STEPS
from fdesl_tasks.orchestration.local import airflow_environment
from tests.packaging.examples import ROOT
from tests.support.site import day
from tests.support.tools import free_port

pytestmark = pytest.mark.xdist_group("parsing")

SETTINGS = """
store: s3://store/fdesl
s3: {endpoint_url: "http://127.0.0.1:PORT"}
streams:
  dock:
    kind: rfid
    input: s3://raw/{day}/
    timezone: Europe/Madrid
    training:
      queue: big-gpu
      pool: gpus
      timeout_minutes: 45
      kubernetes: {gpus: 2, node_selector: {pool: gpu}, tolerations: [{key: nvidia.com/gpu}]}
    scoring: {queue: scorers}
    schedule: {start: 2026-03-28}
    gate: {approval: true}
  shop:
    kind: reviews
    input: "s3://raw/shop/{day}/"
    scoring: {kubernetes: {tolerations: [{key: team, value: ml}]}}
"""
PARSE = """
import json, sys
import pendulum
from airflow.configuration import conf
from airflow.dag_processing.dagbag import DagBag
from airflow.serialization.serialized_objects import DagSerialization
from fdesl_tasks.config import load_config
from fdesl_tasks.orchestration.context import day_of

connections = []
sys.addaudithook(lambda event, details: event == "socket.connect" and connections.append(str(details[1])))
bag = DagBag(conf.get("core", "dags_folder"))
found = {"errors": bag.import_errors, "modules": list(sys.modules), "connections": connections, "dags": {}}
for name, dag in bag.dags.items():
    found["dags"][name] = {
        task.task_id: {
            "queue": task.queue, "pool": task.pool, "retries": task.retries,
            "mode": getattr(task, "mode", None),
            "timeout": task.execution_timeout and task.execution_timeout.total_seconds(),
            "callback": bool(task.on_failure_callback), "outlets": [asset.name for asset in task.outlets],
            "pod": task.executor_config and task.executor_config["pod_override"].to_dict()["spec"],
            "downstream": sorted(task.downstream_task_ids),
        }
        for task in dag.tasks
    }
scheduled = DagSerialization.deserialize_dag(DagSerialization.serialize_dag(bag.dags["fdesl_dock"]))
runs = scheduled.iter_dagrun_infos_between(pendulum.datetime(2026, 3, 27), pendulum.datetime(2026, 3, 30))
settings = load_config().stream("dock")
found["runs"] = [
    [run.run_after.isoformat(), str(day_of(settings, None, run.logical_date, run.run_after))] for run in runs
]
from airflow.cli.cli_config import ARG_BACKFILL_FROM_DATE as option
runs = scheduled.iter_dagrun_infos_between(*map(option.kwargs["type"], sys.argv[2:]))
found["backfill"] = [str(day_of(settings, None, run.logical_date, run.run_after)) for run in runs]
import inspect
from airflow.sdk.definitions.dag import _run_task
found["task runner"] = list(inspect.signature(_run_task).parameters)
open(sys.argv[1], "w").write(json.dumps(found))
"""


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parsing")
    (folder / "fdesl.yaml").write_text(SETTINGS.replace("PORT", str(free_port())))
    environment = airflow_environment(folder / "fdesl.yaml", folder)
    dates = re.findall(r"--(?:from|to)-date (\S+)", (ROOT / "docs/deployment.md").read_text())[:2]
    subprocess.run([sys.executable, "-c", PARSE, folder / "found.json", *dates], env=environment, check=True)
    return json.loads((folder / "found.json").read_text())


def test_parsing_is_light_and_contacts_nothing(parsed):
    assert (parsed["errors"], parsed["connections"]) == ({}, [])
    assert sorted(parsed["dags"]) == ["fdesl_dock", "fdesl_shop"]
    assert not {"torch", "great_expectations", "onnxruntime", "boto3", "polars"} & set(parsed["modules"])


def test_the_dag_and_fdesl_run_take_the_same_steps_in_the_same_order(parsed, site):
    site.land(1, labelled=True)
    site.land(2)
    site.run(1)
    taken = []
    site.run(2, on_step=taken.append)
    assert site.ledger.accepted()[day(2)].attempt

    for tasks in parsed["dags"].values():
        last_first = TopologicalSorter({name: task["downstream"] for name, task in tasks.items()})
        names = [name.replace("train_supervised", "train") for name in last_first.static_order()]
        assert [name for name in reversed(names) if name in STEPS] == taken == list(STEPS)


def test_each_run_fires_at_local_midnight_for_the_day_that_ended(parsed):
    assert parsed["runs"] == [
        ["2026-03-28T23:00:00+00:00", "2026-03-28"],
        ["2026-03-29T22:00:00+00:00", "2026-03-29"],
        ["2026-03-30T22:00:00+00:00", "2026-03-30"],
    ]


def test_only_training_goes_to_the_gpu_queue_and_pool(parsed):
    tasks = parsed["dags"]["fdesl_dock"]
    on_gpu = {name for name, task in tasks.items() if (task["queue"], task["pool"]) == ("big-gpu", "gpus")}
    assert on_gpu == {"train_edm", "train_refine", "train_supervised"}
    assert (tasks["train_edm"]["timeout"], tasks["score"]["queue"]) == (45 * 60, "scorers")
    assert parsed["dags"]["fdesl_shop"]["train_edm"]["queue"] == "gpu"


def test_a_pool_of_its_own_is_watched_from_outside_and_its_failure_leads_to_the_cpu(parsed):
    watcher = parsed["dags"]["fdesl_dock"]["train_gets_a_slot"]
    assert (watcher["pool"], watcher["queue"], watcher["mode"]) == ("default_pool", "default", "reschedule")
    assert watcher["downstream"] == ["train_on_cpu", "withdraw_train"]
    assert not [name for name in parsed["dags"]["fdesl_shop"] if name.endswith("_gets_a_slot")]


def test_airflow_is_held_to_the_release_whose_private_task_runner_is_tested(parsed):
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    [allowed] = (each.specifier for each in map(Requirement, dependencies) if each.name == "apache-airflow")
    assert f"<={version('apache-airflow')}" in map(str, allowed)
    assert {"ti", "task"} <= set(parsed["task runner"])


def test_every_task_has_retries_a_time_out_and_a_failure_callback(parsed):
    tasks = parsed["dags"]["fdesl_shop"]
    assert all(task["retries"] and task["timeout"] and task["callback"] for task in tasks.values())
    assert tasks["wait_for_files"]["mode"] == "reschedule"


def test_the_assets_and_the_approval_step(parsed):
    dock, shop = parsed["dags"]["fdesl_dock"], parsed["dags"]["fdesl_shop"]
    assert sorted(name for task in dock.values() for name in task["outlets"]) == [
        "fdesl_dock_model",
        "fdesl_dock_scores",
    ]
    assert (dock["gate"]["downstream"], dock["approve"]["downstream"]) == (["approve"], ["training_over"])
    assert "approve" not in shop


def test_only_the_training_pods_ask_for_a_gpu(parsed):
    pods = {name: task["pod"] for name, task in parsed["dags"]["fdesl_dock"].items() if task["pod"]}
    assert sorted(pods) == ["train_edm", "train_refine", "train_supervised"]
    [container] = pods["train_edm"]["containers"]
    assert container["name"] == "base"
    assert container["resources"]["limits"] == container["resources"]["requests"] == {"nvidia.com/gpu": "2"}
    assert pods["train_edm"]["node_selector"] == {"pool": "gpu"}
    assert pods["train_edm"]["tolerations"][0]["key"] == "nvidia.com/gpu"


def test_a_scoring_pod_asks_for_no_gpu_and_its_toleration_is_valid(parsed):
    pod = parsed["dags"]["fdesl_shop"]["score"]["pod"]
    assert pod["containers"][0]["resources"]["limits"] == {}
    assert (pod["tolerations"][0]["operator"], pod["tolerations"][0]["value"]) == ("Equal", "ml")


def test_the_backfill_in_the_manual_covers_its_first_and_last_day(parsed):
    assert parsed["backfill"] == ["2026-03-28", "2026-03-29", "2026-03-30", "2026-03-31"]

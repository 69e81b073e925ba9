"""The Dockerfile and the Helm values, as far as they can be checked without an engine or a cluster."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import yaml
from packaging.requirements import Requirement

from tests.docker.files import DOCKER, read_env

DOCKERFILE = (DOCKER / "Dockerfile").read_text()
PROJECT = tomllib.loads((DOCKER.parent / "pyproject.toml").read_text())
VALUES = yaml.safe_load((DOCKER / "helm-values.yaml").read_text())
PINS = dict(re.findall(r"^(.+)==(.+)$", (DOCKER.parent / "constraints.txt").read_text(), re.MULTILINE))


def test_hadolint_finds_nothing():
    hadolint = Path(sys.executable).with_name("hadolint")
    command = [hadolint, "--failure-threshold", "style", DOCKER / "Dockerfile"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_images_hold_the_versions_that_are_tested_here():
    [base] = re.findall(r"^FROM (\S+:\S+)", DOCKERFILE, re.MULTILINE)
    assert base == f"apache/airflow:slim-{PINS['apache-airflow']}-python3.11"
    assert VALUES["airflowVersion"] == PINS["apache-airflow"]
    assert set(re.findall(r"torch==([\d.]+)", DOCKERFILE)) == {PINS["torch"]}

    everything = DOCKERFILE + VALUES["defaultAirflowTag"] + (DOCKER / "compose.yaml").read_text()
    assert set(re.findall(r"(\d+\.\d+\.\d+)-(?:cpu|cuda|py3)", everything)) == {PROJECT["project"]["version"]}


def test_the_extras_of_the_images_are_all_there_are_and_pinned():
    [extras] = set(re.findall(r"\.whl\[(.+?)\]", DOCKERFILE))
    offered = PROJECT["project"]["optional-dependencies"]
    assert set(extras.split(",")) == offered.keys() - {"dev"}
    assert {Requirement(each).name for extra in extras.split(",") for each in offered[extra]} <= set(PINS)


def test_no_allowed_gpu_runtime_is_built_for_another_cuda_than_torch():
    [runtime] = (
        r for r in map(Requirement, PROJECT["project"]["dependencies"]) if r.name == "onnxruntime-gpu"
    )
    assert list(runtime.specifier.filter(["1.23", "1.26.1", PINS[runtime.name]])) == [PINS[runtime.name]]


def test_no_stage_runs_as_root():
    assert re.findall(r"^USER (.+)", DOCKERFILE, re.MULTILINE) == ["50000"]


def test_the_build_sees_what_the_wheel_needs_and_nothing_else():
    rules = [line for line in (DOCKER.parent / ".dockerignore").read_text().splitlines() if line[0] != "#"]
    folders = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    assert rules[0] == "*"
    assert {rule.strip("!/") for rule in rules if rule[0] == "!"} == {
        *folders,
        PROJECT["project"]["readme"],
        "pyproject.toml",
        "constraints.txt",
        "docker/logins.txt",
    }


def test_the_helm_values_have_the_settings_of_the_cluster_run_but_for_celery():
    cluster = read_env(DOCKER / "airflow.env").items()
    assert {each["name"]: each["value"] for each in VALUES["env"]} == {
        name: value for name, value in cluster if "celery" not in f"{name}={value}".lower()
    }
    [mount] = VALUES["volumeMounts"]
    assert f"FDESL_CONFIG={mount['mountPath']}/fdesl.yaml" in DOCKERFILE

"""The Compose file as Compose reads it, held to the settings of `make cluster`."""

import json
import os
import re
import shutil
import subprocess
import sys

import boto3
import pytest
from botocore.exceptions import ClientError
from typer.testing import CliRunner

from fdesl_tasks.cli import app
from fdesl_tasks.config import load_config
from tests.cluster.airflow import SERVICES, shared_settings
from tests.cluster.processes import Processes
from tests.docker.files import DOCKER, read_env
from tests.support.tools import free_port, need

pytestmark = [pytest.mark.integrations, pytest.mark.xdist_group("compose")]

SECRET_SETTINGS = {
    "AIRFLOW__CORE__FERNET_KEY": "FERNET_KEY",
    "AIRFLOW__API__SECRET_KEY": "API_SECRET_KEY",
    "AIRFLOW__API_AUTH__JWT_SECRET": "JWT_SECRET",
    "AWS_ACCESS_KEY_ID": "S3_ACCESS_KEY",
    "AWS_SECRET_ACCESS_KEY": "S3_SECRET_KEY",
}


def compose_config(folder, variables):
    """Runs `docker compose config`, through Docker or as the program of its own."""
    plugin = (
        shutil.which("docker") and not subprocess.run(["docker", "compose"], capture_output=True).returncode
    )
    compose = ["docker", "compose"] if plugin else [need("docker-compose")]
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    options = ["--file", DOCKER / "compose.yaml", "--env-file", folder / ".env"]
    bare = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    command = [*compose, *options, "config", "--format", "json"]
    return subprocess.run(command, env=bare, capture_output=True, text=True)


def services_with(folder, variables):
    done = compose_config(folder, variables)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    file = tmp_path_factory.mktemp("secrets") / ".env"
    file.write_bytes(subprocess.check_output([sys.executable, DOCKER / "make_secrets.py"]))
    return read_env(file)


@pytest.fixture(scope="module")
def services(tmp_path_factory, secrets):
    with_gpu = {"COMPOSE_PROFILES": "gpu", "CPU_QUEUES": "default"}
    return services_with(tmp_path_factory.mktemp("compose"), secrets | with_gpu)


@pytest.mark.parametrize("name", SERVICES)
def test_each_service_runs_as_in_the_cluster_run(services, secrets, name):
    wanted = shared_settings(
        database=f"airflow:{secrets['POSTGRES_PASSWORD']}@postgres/airflow",
        broker=f":{secrets['REDIS_PASSWORD']}@redis:6379/0",
        api="api-server:8080",
    )
    wanted |= {setting: secrets[secret] for setting, secret in SECRET_SETTINGS.items()}
    wanted |= {"AWS_ENDPOINT_URL": "http://s3:8333"} | ({"DUMB_INIT_SETSID": "0"} if "worker" in name else {})
    assert services[name]["environment"] == wanted
    assert services[name]["command"] == SERVICES[name]


def test_workers_share_no_disk_that_they_can_write(services):
    for name in ("worker", "gpu-worker"):
        assert [(each["target"], each["read_only"]) for each in services[name]["volumes"]] == [
            ("/opt/fdesl", True)
        ]


def test_only_the_gpu_worker_gets_a_gpu_and_the_cuda_image(services):
    assert [name for name, service in services.items() if "deploy" in service] == ["gpu-worker"]
    builds = {each["image"]: each["build"]["target"] for each in services.values() if "build" in each}
    assert {name: builds[services[name]["image"]] for name in SERVICES} == dict.fromkeys(SERVICES, "cpu") | {
        "gpu-worker": "cuda"
    }


def test_without_the_gpu_worker_every_queue_is_still_served(tmp_path, secrets):
    services = services_with(tmp_path, secrets)
    stream, command = (
        load_config(DOCKER / "settings/fdesl.yaml").stream("dock"),
        services["worker"]["command"],
    )
    assert "gpu-worker" not in services
    assert set(command[command.index("--queues") + 1].split(",")) == {
        stream.training.queue,
        stream.scoring.queue,
    }


def test_ports_bind_to_loopback_and_images_are_pinned(services):
    assert [port["host_ip"] for each in services.values() for port in each.get("ports", [])] == [
        "127.0.0.1"
    ] * 2
    assert all(re.search(r":\d+\.\d+", each["image"]) for each in services.values())


def test_no_secret_has_a_default(tmp_path, secrets):
    assert len(secrets) == 7
    for missing in secrets:
        done = compose_config(tmp_path, {name: value for name, value in secrets.items() if name != missing})
        assert done.returncode
        assert f"{missing} is missing a value: run make docker/.env" in done.stderr


def test_its_s3_server_takes_only_its_keys_and_passes_fdesl_check(services, tmp_path, monkeypatch):
    """The two services' own commands, with free ports of loopback in place of the container's."""
    port = free_port()
    moved = {"-dir": tmp_path, "-s3.ip.bind": "127.0.0.1", "-s3.port": port, "-s3.port.grpc": free_port()}
    for part in ("master", "volume", "filer"):
        moved |= {f"-{part}.port": free_port(), f"-{part}.port.grpc": free_port()}
    server = [need("weed"), *services["s3"]["command"], *(f"{flag}={value}" for flag, value in moved.items())]
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
    stranger = boto3.Session().client("s3")
    for name, value in services["s3"]["environment"].items():
        monkeypatch.setenv(name, value)

    with Processes(tmp_path) as processes:
        processes.start("s3", server, cwd=tmp_path)
        for _ in ("first start", "restart"):
            processes.finish("buckets", [sys.executable, "-c", *services["buckets"]["command"]])
        check = CliRunner().invoke(app, ["check", "--config", str(DOCKER / "settings/fdesl.yaml")])
        with pytest.raises(ClientError, match="InvalidAccessKeyId"):
            stranger.list_objects_v2(Bucket="acme-ml")
    assert check.exit_code == 0, check.output
    assert "honours conditional writes" in " ".join(check.output.split())

"""The IAM policy, against MinIO, for a user who has nothing else. `make cluster` runs Airflow as one too."""

import json
import uuid

import boto3
import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError
from typer.testing import CliRunner

from fdesl_tasks.cli import app
from fdesl_tasks.storage import keys
from tests.docker.files import POLICY, limited_user
from tests.support.site import day
from tests.support.tools import need

pytestmark = pytest.mark.xdist_group("policy")


@pytest.fixture
def buckets(s3, monkeypatch):
    """Two new buckets in the places of the policy's, and from here on boto3 is the user."""
    need("minio")
    raw, store = (s3.bucket().removeprefix("s3://") for _ in range(2))
    policy = json.loads(json.dumps(POLICY).replace("acme-raw", raw).replace("acme-ml", store))
    for name, value in limited_user(s3, policy).items():
        monkeypatch.setenv(name, value)
    return raw, store


@pytest.fixture
def denied(monkeypatch):
    """The requests that the server refuses, also where the code goes on in spite of that."""
    requests = []

    def noting(client, operation, arguments, call=BaseClient._make_api_call):
        try:
            return call(client, operation, arguments)
        except ClientError as error:
            if error.response["ResponseMetadata"]["HTTPStatusCode"] == 403:
                requests.append((operation, arguments))
            raise

    monkeypatch.setattr(BaseClient, "_make_api_call", noting)
    return requests


def test_it_allows_the_nights_and_the_commands(s3, buckets, site, denied):
    raw, store = buckets
    site.land(1, labelled=True)
    for number in range(2, 7):
        site.land(number, rows=30)
    s3.upload(site.folder / "landing", f"s3://{raw}/dock")
    s3.upload(site.folder / "labels", f"s3://{raw}/dock-labels")
    site.configure(
        {"store": f"s3://{store}/fdesl"},
        input=f"s3://{raw}/dock/{{day}}/",
        labels=f"s3://{raw}/dock-labels/{{day}}/",
        training={"current_days": 1},
        features={"retire_after_days": 1, "drift_threshold": 10},
    )
    litter = [f"{area}{uuid.uuid4()}/left-by-a-dead-run" for area in keys.PRUNABLE]
    for key in litter:
        site.stream.store.put(key, b"")

    def fdesl(command, *arguments):
        result = CliRunner().invoke(
            app, [command, "site", *map(str, arguments), "--config", str(site.config)]
        )
        assert (result.exit_code, denied) == (0, []), (command, result.output, result.exception)

    fdesl("check", "--day", day(1))
    fdesl("run", "--from", day(1), "--to", day(6))
    files = site.manifest(6)["files"]
    fdesl("rescore", "--day", day(6))
    assert site.manifest(6)["files"] != files
    for command in ("pin", "unpin"):
        fdesl(command)
        assert site.read_json(keys.LIVE)["pinned"] == (command == "pin")
    fdesl("repair")
    fdesl("forget", "--day", day(6))
    assert site.manifest(6) is None
    fdesl("run", "--day", day(6))
    files = site.manifest(6)["files"]
    fdesl("rebuild", "--from", day(6))
    assert site.manifest(6)["files"] != files
    fdesl("report", "--out", site.folder / "report.html")
    assert site.live in (site.folder / "report.html").read_text()
    fdesl("prune", "--keep-days", 1, "--grace-hours", 0)
    assert (site.scores(3), site.scores(6).height) == (None, 30)
    assert not {entry.key for entry in site.stream.store.list()} & set(litter)


def test_it_allows_nothing_else(s3, buckets):
    raw, store = buckets
    user = boto3.Session().client("s3")
    refused = [
        (user.put_object, raw, "dock/2026-03-01/reads.csv"),
        (user.delete_object, raw, "dock/2026-03-01/reads.csv"),
        (user.get_object, raw, "payroll/2026.csv"),
        (user.get_object, store, "another-team/model.onnx"),
        (user.put_object, store, "another-team/model.onnx"),
        (user.delete_object, store, f"fdesl/dock/{keys.LEDGER}"),
        (user.delete_object, store, f"fdesl/dock/{keys.LEDGER_COPY}"),
        (user.delete_object, store, f"fdesl/dock/{keys.LIVE}"),
        (user.delete_object, store, "airflow-logs/attempt=1.log"),
    ]
    for request, bucket, key in refused:
        s3.client.put_object(Bucket=bucket, Key=key)
        with pytest.raises(ClientError, match="AccessDenied"):
            request(Bucket=bucket, Key=key)
    with pytest.raises(ClientError, match="AccessDenied"):
        user.list_objects_v2(Bucket=raw, Prefix="payroll/")

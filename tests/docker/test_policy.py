"""The IAM policy, against MinIO, for a user who has nothing else. `make cluster` runs Airflow as one too."""

import json
import os
import re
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
def buckets(s3):
    """New buckets in the places of the policy's."""
    need("minio")
    return {name: s3.bucket().removeprefix("s3://") for name in ("acme-raw", "acme-ml", "acme-lake")}


@pytest.fixture
def become(s3, buckets, monkeypatch):
    """From then on, boto3 is a user with the policy, less some statements."""
    root = {name: os.environ[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}

    def become(*without):
        kept = [each for each in POLICY["Statement"] if each["Sid"] not in without]
        policy = re.sub(
            "|".join(buckets), lambda name: buckets[name[0]], json.dumps(POLICY | {"Statement": kept})
        )
        for name, value in root.items():
            monkeypatch.setenv(name, value)
        for name, value in limited_user(s3, json.loads(policy)).items():
            monkeypatch.setenv(name, value)

    return become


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


def land_in_buckets(site, s3, buckets, days, **settings):
    raw, store, _ = buckets.values()
    site.land(1, labelled=True)
    for number in range(2, days + 1):
        site.land(number, rows=30)
    s3.upload(site.folder / "landing", rows := f"s3://{raw}/dock")
    s3.upload(site.folder / "labels", labels := f"s3://{raw}/dock-labels")
    site.configure(
        {"store": f"s3://{store}/fdesl"}, input=rows + "/{day}/", labels=labels + "/{day}/", **settings
    )


@pytest.mark.integrations
@pytest.mark.short_training
def test_it_allows_the_nights_and_the_commands(s3, buckets, become, site, denied):
    store = buckets["acme-ml"]
    become("Check", "Prune")  # as the manual allows for workers
    land_in_buckets(site, s3, buckets, 6, training={"current_days": 1})
    site.configure(features={"retire_after_days": 1, "drift_threshold": 10})
    litter = [f"{area}{uuid.uuid4()}/left-by-a-dead-run" for area in keys.PRUNABLE]
    for key in litter:
        site.stream.store.put(key, b"")

    def fdesl(command, *arguments):
        result = CliRunner().invoke(
            app, [command, "site", *map(str, arguments), "--config", str(site.config)]
        )
        assert (result.exit_code, denied) == (0, []), (command, result.output, result.exception)

    fdesl("run", "--from", day(1), "--to", day(6))
    assert site.live
    become()
    fdesl("check", "--day", day(1))
    files = site.manifest(6)["files"]
    fdesl("rescore", "--day", day(6))
    assert site.manifest(6)["files"] != files
    for command in ("pin", "unpin"):
        fdesl(command)
        assert site.read_json(keys.LIVE)["pinned"] == (command == "pin")
    s3.client.delete_object(Bucket=store, Key=f"fdesl/site/{keys.LEDGER}")
    fdesl("repair")
    assert day(6) in site.ledger.days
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


@pytest.mark.integrations
def test_a_worker_may_write_the_delta_table_and_clean_its_log(s3, buckets, become, site):
    from deltalake import DeltaTable

    lake = buckets["acme-lake"]
    land_in_buckets(site, s3, buckets, 4, publish={"delta": (location := f"s3://{lake}/dock-scores")})
    become("Check", "Prune")
    site.run(1, 2)
    table = DeltaTable(location, storage_options={"allow_http": "true"})
    soon = {"delta.checkpointInterval": "1", "delta.logRetentionDuration": "interval 1 millisecond"}
    table.alter.set_table_properties(soon)
    site.run(3, 4)

    table.update_incremental()
    assert (site.ledger.outages, len(table.partitions())) == ({}, 3)
    log = s3.client.list_objects_v2(Bucket=lake, Prefix="dock-scores/_delta_log/")["Contents"]
    assert f"dock-scores/_delta_log/{0:020}.json" not in {entry["Key"] for entry in log}


def test_it_allows_nothing_else(s3, buckets, become):
    raw, store, lake = buckets.values()
    become()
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
        (user.delete_object, lake, "dock-scores/day=2026-03-01/part-0.parquet"),
        (user.put_object, lake, "sales/_delta_log/0.json"),
        (user.delete_object, store, "airflow-logs/attempt=1.log"),
    ]
    for request, bucket, key in refused:
        s3.client.put_object(Bucket=bucket, Key=key)
        with pytest.raises(ClientError, match="AccessDenied"):
            request(Bucket=bucket, Key=key)
    with pytest.raises(ClientError, match="AccessDenied"):
        user.list_objects_v2(Bucket=raw, Prefix="payroll/")

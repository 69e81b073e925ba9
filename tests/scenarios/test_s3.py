"""Races and faults, against a real S3 server."""

import itertools
import subprocess
import sys

import pytest

from fdesl_tasks.errors import StoreError
from fdesl_tasks.monitoring.preflight import preflight
from fdesl_tasks.night import running as night
from fdesl_tasks.storage.s3 import S3Store
from tests.support.proxy import proxy
from tests.support.s3 import S3Server
from tests.support.site import day

# Eight processes that start the same command in the same instant.
RACE = """
import multiprocessing
from fdesl_tasks.cli import main
from fdesl_tasks.night.running import NIGHT

for step in NIGHT:
    step.load()
for _ in range(8):
    multiprocessing.get_context("fork").Process(target=main).start()
"""


@pytest.fixture
def calm(site, tmp_path):
    """The outcome of the site's four days in a folder, undisturbed."""
    site.land_a_replacement()
    twin = site.copy(tmp_path / "calm")
    twin.run(1, 2, 3, 4)
    return twin.outcome()


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0.0)
    monkeypatch.setattr("fdesl_tasks.storage.s3._FIRST_PAUSE", 0.0)


@pytest.mark.integrations
def test_eight_racing_runs_leave_one_history(site, s3, calm):
    site.move_to(s3)
    arguments = site.command("run", site.name, "--from", day(1), "--to", day(2))[1:]
    raced = subprocess.run([sys.executable, "-c", RACE, *arguments], capture_output=True, text=True)
    assert raced.stdout.count("2 done, 0 without data, 0 failed") == 8, raced.stderr
    site.run(3, 4)
    assert site.outcome() == calm


@pytest.mark.usefixtures("no_pauses")
@pytest.mark.integrations
@pytest.mark.short_training
def test_passing_errors_are_survived(site, s3, calm):
    faults = itertools.cycle([None] * 6 + [500] + [None] * 6 + [503] + [None] * 4 + ["other"])

    def rule(method, path):
        fault = next(faults)
        if fault == "other":
            return 409 if method == "PUT" else "cut"
        return fault

    with proxy(s3, rule) as url:
        site.move_to(s3, url)
        site.run(1, 2, 3, 4)
        assert site.outcome() == calm


@pytest.mark.usefixtures("no_pauses")
@pytest.mark.parametrize("status", [500, 503])
@pytest.mark.integrations
@pytest.mark.short_training
def test_lasting_errors_fail_cleanly(site, s3, calm, status):
    broken = []
    with proxy(
        s3, lambda method, path: status if broken and method == "PUT" and "/scores/" in path else None
    ) as url:
        site.move_to(s3, url)
        site.run(1, 2)
        broken.append(True)
        with pytest.raises(StoreError, match=r"Cannot write s3://.*/scores/"):
            site.run(3)
        assert site.scores(3) is None
        broken.clear()
        site.run(3, 4)
        assert site.outcome() == calm


@pytest.mark.usefixtures("no_pauses")
@pytest.mark.integrations
@pytest.mark.short_training
def test_a_server_that_restarts_in_mid_run(site, calm, tmp_path):
    with S3Server(tmp_path) as s3:
        if not s3.minio:
            pytest.skip("moto's server forgets its objects when it stops")
        site.move_to(s3)
        site.run(1, 2)
        with pytest.raises(StoreError, match=r"Cannot read s3://.*card\.json"):
            night.run_day(site.stream, day(3), on_step=lambda step: s3.stop() if step == "export" else None)
        s3.start()
        site.run(3, 4)
        assert site.outcome() == calm


@pytest.mark.parametrize("setting", ["input", "labels"])
def test_a_missing_bucket_is_never_no_data(site, s3, setting):
    site.land_a_replacement()
    site.move_to(s3)
    site.run(1)
    site.configure(**{setting: "s3://no-such-bucket/{day}/"})
    with pytest.raises(StoreError, match="the bucket 'no-such-bucket' does not exist"):
        site.run(2)
    assert day(2) not in site.ledger.days


def test_denied_access_is_never_no_data(site, s3, monkeypatch):
    if not s3.minio:
        pytest.skip("moto's server takes any key")
    site.move_to(s3)
    with monkeypatch.context() as patch:
        patch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
        with pytest.raises(StoreError, match="access is denied"):
            site.run(1)
    site.configure()
    assert not site.snapshot("")


def test_check_refuses_a_server_that_ignores_conditional_writes(site, s3, monkeypatch):
    site.move_to(s3)
    assert all(found.ok for found in preflight(site.stream, day(1)))
    monkeypatch.setattr(S3Store, "swap", lambda store, key, data, seen: store.put(key, data))
    [failed] = [found for found in preflight(site.stream, day(1)) if not found.ok]
    assert "ignores conditional writes: 8 of 8" in failed.detail
    assert not site.snapshot("")

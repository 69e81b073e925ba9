"""The package that the manual shows is installed, and its kind runs through the real DAG."""

import os
import subprocess
import sys

import polars as pl
import pytest

from fdesl_tasks.orchestration.local import DagRunner
from tests.packaging.examples import write_examples
from tests.support.site import OLD, day, sensed


@pytest.fixture
def installed(tmp_path, monkeypatch):
    write_examples(tmp_path / "package", "fdesl_meters.py", "pyproject.toml")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    pip = [sys.executable, "-m", "pip", "install", "-q", *offline]
    subprocess.run([*pip, "--target", tmp_path / "installed", tmp_path / "package"], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "installed"), prepend=os.pathsep)
    monkeypatch.syspath_prepend(tmp_path / "installed")


@pytest.mark.integrations
@pytest.mark.usefixtures("installed")
def test_a_kind_from_another_package_is_read_trained_and_scored(site, tmp_path):
    site.configure(kind="meters", standby_watts=9)
    for number in (1, 2):
        rows, site.truth[number] = sensed(number, OLD, shift=10)
        lines = rows.unpivot(index=["id", "time"], variable_name="Circuit", value_name="Watts")
        site.write(number, lines.rename({"id": "Meter"}).write_csv() + f"x,{day(number)},a1,-1\n")
    site.label(1, site.truth[1].rename({"id": "meter"}))
    with DagRunner(site.config, tmp_path / "airflow") as airflow:
        results = [airflow.run(site.name, day(number)).check() for number in (1, 2)]

    assert "fdesl_site_scores" in results[1].events
    assert site.accuracy(2) > 0.9
    assert site.day(2).counts.quarantined == 1
    watts = site.scores(2, "rows").select(OLD).unpivot()["value"]
    assert watts.min() == 0
    assert watts.to_frame().filter(pl.col("value").is_between(0.001, 9)).is_empty()
    assert site.card()["settings"]["standby_watts"] == 9

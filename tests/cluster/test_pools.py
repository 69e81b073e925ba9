"""Nights whose pool never has a slot."""

import pytest

from fdesl_tasks.orchestration.local import DagRunner
from tests.packaging.examples import ROOT
from tests.support.site import NEW, OLD, day

pytestmark = pytest.mark.cluster

FULL = {"pool": "full", "timeout_minutes": 0.01}


class Runner(DagRunner):
    worker = "tests.cluster.full_pool"


def test_the_day_gets_its_scores_or_else_its_failure(site, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    version = site.start().model_version
    site.land(3, OLD + NEW)
    site.configure(training=FULL, scoring=FULL, schedule={"retries": 0}, split={"score_cells": 1000})
    with Runner(site.config, tmp_path / "airflow") as airflow:
        tasks = airflow.run(site.name, day(3)).tasks
        assert [tasks[name] for name in ("train_edm", "score_part", "score")] == ["skipped"] * 3
        assert (tasks["score_on_cpu"], tasks["report"]) == ("success", "failed")
        assert (site.day(3).model_version, site.scores(3).height) == (version, 150)
        assert "did not start" in site.ledger.accepted()[day(3)].postponed

        site.land(4)
        site.configure(scoring=FULL | {"device": "cuda"}, split={})
        assert airflow.run(site.name, day(4)).state == "failed"
        assert "pool had no free slot" in site.ledger.failures[day(4)].cause

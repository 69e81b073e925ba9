"""Whole nights give the same results from sparse rows in many blocks as from one plain table."""

from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fdesl_tasks.registry.retention import prune
from fdesl_tasks.scoring.thing_days import explain
from tests.support.site import day


def hold_sparsely(site, monkeypatch):
    monkeypatch.setattr("fdesl_tasks.rows.tables._FEWEST_CELLS", 0)
    monkeypatch.setattr("fdesl_tasks.rows.tables._MOST_FILLED", 2)
    monkeypatch.setattr("fdesl_tasks.registry.days._BLOCK_CELLS", 1000)
    monkeypatch.setattr("fdesl_tasks.registry.days._KEPT_CELLS", 0)
    site.configure(split={"score_cells": 200})


def test_a_replacement(site, tmp_path, monkeypatch):
    site.land_a_replacement()
    plain = site.copy(tmp_path / "plain")
    plain.run(1, 2, 3, 4)
    site.run(1)  # as an earlier release stored it
    hold_sparsely(site, monkeypatch)
    site.run(2, 3, 4)
    assert [found.rows.sparse for found in site.ledger.accepted().values()] == [True, True, True, False]
    assert site.outcome()[:3] == plain.outcome()[:3]
    for number in (2, 3, 4):
        assert_frame_equal(site.scores(number, "rows"), plain.scores(number, "rows"), check_exact=True)
        assert_frame_equal(site.scores(number), plain.scores(number), rel_tol=0, abs_tol=1e-6)
    request = f"requests/day={day(4)}/labels.csv"
    assert site.stream.store.read(request) == plain.stream.store.read(request)

    [sparse], [dense] = (
        explain(each.stream.store, each.ledger, day(4), "d4-0007").rows for each in (site, plain)
    )
    assert (sparse.readings, sparse.prediction) == (dense.readings, dense.prediction)
    assert sparse.decided_by

    before = site.snapshot("rows/")
    prune(site.stream.store, site.stream.settings, 90, timedelta(0), dry_run=False)
    assert site.snapshot("rows/") == before


@pytest.mark.parametrize("kind", ["stuck", "renamed"])
def test_a_sick_sensor(site, tmp_path, monkeypatch, kind):
    site.start()
    rows, stuck = site.land(3), pl.when(pl.int_range(pl.len()) < 70).then("a1").otherwise(2.5)
    site.write(3, (rows.with_columns(a1=stuck) if kind == "stuck" else rows.rename({"a1": "b1"})).write_csv())
    plain = site.copy(tmp_path / "plain")
    plain.run(3)
    hold_sparsely(site, monkeypatch)
    site.run(3)
    faults = site.ledger.accepted()[day(3)].faults
    assert [(fault.feature, fault.kind) for fault in faults] == [("a1", kind)]
    assert faults == plain.ledger.accepted()[day(3)].faults
    assert_frame_equal(site.scores(3), plain.scores(3), rel_tol=0, abs_tol=1e-6)

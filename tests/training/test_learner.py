"""What the pipeline hands to the estimators."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from fdesl_tasks.config.stream import Training
from fdesl_tasks.learning import load_model
from fdesl_tasks.registry.results import Plan
from fdesl_tasks.rows import tables
from fdesl_tasks.training import learner
from fdesl_tasks.training.stages import Labelled, TrainingSet


def test_a_model_learns_from_all_the_sparse_rows_that_were_thinned(monkeypatch):
    monkeypatch.setattr(tables, "_MOST_CELLS", 600)
    zones, start = np.arange(400) // 10 % 2, datetime(2026, 3, 1, tzinfo=UTC)
    keys = {
        "id": (np.arange(400) // 10).astype(str),
        "time": [start + timedelta(seconds=n) for n in range(400)],
    }
    features = {f"near_{zone}": np.where(zones == zone, -50, np.nan) for zone in (0, 1)} | {
        "shift": np.arange(400) % 3
    }
    table = pl.DataFrame(keys | {name: values.astype(np.float32) for name, values in features.items()})
    labelled = Labelled(tables.as_sparse(table), zones.astype(str)).thinned()
    stages = TrainingSet(labelled, [*features], [*features], categories=["shift"], timed=True)

    weights = learner.fit(
        Plan(method="supervised", cause="labels", previous=()), stages, None, Training(), "cpu"
    )

    assert labelled.rows.height < 200
    assert load_model(weights).summary()["rows"]["used"] == 400
    assert load_model(weights).categories_ == ["shift"]
    assert (learner.predict(weights, table) == zones.astype(str)).all()

"""docs/consuming.md, held to a real store."""

import io
import json
import os
import re
import subprocess
import sys

import onnxruntime
import polars as pl
import pytest

from fdesl_tasks.registry.controls import rollback
from tests.packaging.examples import ROOT, example, write_examples
from tests.support.site import CLASSES, NEW, OLD

pytestmark = pytest.mark.xdist_group("consuming")

# An entry of None makes any import of that name fail.
WITHOUT_OURS = """
import runpy, sys
sys.modules.update(dict.fromkeys(["fdesl_tasks", "airflow", "torch", "onnx", "polars"]))
runpy.run_path("batch_score.py", run_name="__main__")
"""


@pytest.mark.integrations
@pytest.mark.short_training
def test_the_batch_job_follows_the_live_model_with_nothing_of_ours(site, s3, tmp_path):
    site.land_a_replacement()
    site.move_to(s3)
    site.run(1, 2, 3)
    write_examples(tmp_path, "batch_score.py")
    store = site.stream.store

    def batch_job(rows):
        rows.write_parquet(file := io.BytesIO())
        store.put("mine.parquet", file.getvalue())
        command = [sys.executable, "-c", WITHOUT_OURS, store.url().rstrip("/"), store.url("mine.parquet")]
        environment = os.environ | {"AWS_ENDPOINT_URL": s3.url}
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)

    rows = site.scores(3, "rows")
    predictions = site.scores(3)["prediction"].to_list()
    assert set(predictions) == set(CLASSES)
    assert batch_job(rows.select(reversed(rows.columns))).stdout.split() == predictions

    rollback(store)
    assert batch_job(site.scores(2, "rows")).stdout.split() == site.scores(2)["prediction"].to_list()
    assert "has none of the features" in batch_job(rows.select(NEW)).stderr


def test_the_public_files_are_as_the_page_says(site):
    site.start()
    assert list(site.manifest(2)) == list(json.loads(example("_SUCCESS")))
    assert list(site.manifest(2, "rows")) == list(site.manifest(2))[:4]
    assert site.read_json("live.json") == json.loads(example("live.json").replace("VERSION", site.live))

    key = {"id": pl.String, "time": pl.Datetime("us", "UTC")}
    probabilities = {f"p_{name}": pl.Float32 for name in CLASSES}
    assert site.scores(2, "rows").schema == key | dict.fromkeys(OLD, pl.Float32)
    assert site.scores(2).schema == key | {
        "prediction": pl.String,
        **probabilities,
        "model_version": pl.String,
        "guess": pl.Boolean,
    }

    model = site.stream.store.read(site.read_json("live.json")["model"])
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    page = (ROOT / "docs/consuming.md").read_text()
    told = {
        kind: re.findall(rf"^\| {kind} \| `(\w+)`", page, re.M) for kind in ("input", "output", "metadata")
    }
    assert told["input"] == [each.name for each in session.get_inputs()]
    assert told["output"] == [each.name for each in session.get_outputs()]
    assert {*told["metadata"], "format_version"} == set(session.get_modelmeta().custom_metadata_map)

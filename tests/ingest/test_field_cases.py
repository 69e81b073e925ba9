"""Small projects whose files are like those of real loggers, readers and jobs. Each has its result."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from fdesl_tasks.config import load_config
from fdesl_tasks.night.ingest import ingest
from fdesl_tasks.night.running import run_day
from fdesl_tasks.registry.days import read_rows
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.stream import Stream
from tests.ingest.landing import DAY
from tests.support.site import day

CASES = sorted(file.parent for file in Path(__file__).parent.glob("field/*/expected.json"))
ONLY_NAMED = ("cp1250-names",)
"""These are ambiguous, so a warning is all that can be asked."""


def opened(case, folder):
    shutil.copytree(case, folder / "case")
    expected = json.loads((case / "expected.json").read_text(encoding="utf-8"))
    del expected["about"]
    return Stream(load_config(folder / "case/fdesl.yaml"), "s"), expected, expected.pop("message_names", [])


@pytest.mark.parametrize(
    "case", [c for c in CASES if not (c / "labels").exists()], ids=lambda case: case.name
)
def test_rows(case, tmp_path):
    stream, expected, words = opened(case, tmp_path)
    _, result = ingest(stream, DAY)
    if words and all(word in " ".join(result.warnings) for word in words) and case.name in ONLY_NAMED:
        return
    rows = read_rows(stream.store, DAY, result.rows)
    readings = rows.select(pl.exclude("id", "time", "^summary:.*$")).fill_nan(None).unpivot().drop_nulls()
    found = {
        "observations": len(readings),
        "mean": pytest.approx(readings["value"].mean(), abs=1e-3),
        "means": pytest.approx(dict(readings.group_by("variable").mean().rows())),
        "first_time": f"{rows['time'].min():%FT%TZ}",
        "features": sorted(set(readings["variable"])),
        "ids": rows["id"].n_unique(),
    }
    if isinstance(expected.get("features"), int):
        found["features"] = len(found["features"])
    assert {key: found[key] for key in expected} == expected
    assert result.counts.quarantined == 0


@pytest.mark.parametrize("case", [c for c in CASES if (c / "labels").exists()], ids=lambda case: case.name)
def test_labels(case, tmp_path):
    stream, expected, _ = opened(case, tmp_path)
    for number in (1, 2):
        run_day(stream, day(number))
    version = json.loads(stream.store.read("live.json"))["version"]
    classes = json.loads(stream.store.read(f"models/{version}/card.json"))["classes"]
    assert expected["classes"] in (sorted(classes), len(classes))
    assert read_ledger(stream.store).days[DAY].grade.labelled == expected["labelled"]

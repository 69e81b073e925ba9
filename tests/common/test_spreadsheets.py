import csv

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fdesl_tasks.common.spreadsheets import to_csv, unguarded
from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.kinds.reading import read_batch
from fdesl_tasks.labels.files import read_labels
from tests.support.site import NEW

IDS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "'=quoted", "-5", "o'clock"]
WRITTEN = ["'=1+1", "'+cmd", "'-2+3", "'@SUM(A1)", "''=quoted", "-5", "o'clock"]


@given(st.lists(st.text("'=+-@ \t;\"a1.", min_size=1), min_size=1))
@settings(max_examples=150, derandomize=True, database=None, deadline=None)
def test_no_text_can_run_and_all_of_it_comes_back(texts):
    header, *rows = csv.reader(to_csv(pl.DataFrame({"=name": texts, "value": -1.5})).splitlines())
    assert (header, {value for _, value in rows}) == (["'=name", "value"], {"-1.5"})
    for cell, _ in rows:
        assert not cell.lstrip().startswith(("=", "+", "-", "@")) or float(cell) <= 0
    assert unguarded(pl.Series([cell for cell, _ in rows])).to_list() == texts


@pytest.mark.parametrize("text", ["x;=4+4", "x\t@A1", 'x; "=4+4"', "x\n+1;-2+3"])
@pytest.mark.parametrize("mark", ",;\t")
def test_no_cell_runs_wherever_a_spreadsheet_splits(text, mark):
    written = to_csv(pl.DataFrame({"id": [text], "prediction": [text]}))
    cells = (cell.lstrip('" ') for line in written.splitlines() for cell in line.split(mark))
    assert [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))] == []
    assert unguarded(pl.read_csv(written.encode())["id"]).to_list() == [text]


@pytest.fixture
def rows(tmp_path):
    table = pl.DataFrame({"id": IDS, "time": "2026-03-01T08:00:00Z", **dict.fromkeys(NEW, -1.5)})
    table.write_parquet(file := tmp_path / "rows.parquet")
    return file


def test_scores_keep_ids_as_text_and_serve_as_labels(stored, fdesl, rows, tmp_path):
    model, out = stored.stream.store.url(f"models/{stored.live}/model.onnx"), tmp_path / "scores.csv"
    assert fdesl("score", model, rows, "--out", out)[0] == 0
    assert pl.read_csv(out, infer_schema=False)["id"].to_list() == WRITTEN

    out.write_text(out.read_text().replace("prediction", "label", 1))
    read = read_labels(stored.stream.kind, [LandedFile(out.name, out)], None)
    assert set(read.table["id"]) == set(IDS)


def test_what_inspect_prints_reads_back_with_its_ids(fdesl, rows, tmp_path):
    printed = fdesl("inspect", rows, "--kind", "table", "--csv")[1]
    table = pl.read_csv(printed.encode(), infer_schema=False)
    assert (set(table["id"]), set(table["value"])) == (set(WRITTEN), {"-1.5"})
    (again := tmp_path / "again.csv").write_text(printed)
    assert set(
        read_batch(kind_of(InputSettings(kind="table")), [LandedFile(again.name, again)], None).observations[
            "id"
        ]
    ) == set(IDS)

"""Labels that an annotation tool has exported as JSON."""

import json

import polars as pl
import pytest

from tests.ingest.landing import at, labels, rejects

SPANS = [
    {"start": "2026-03-01 08:00", "end": "2026-03-01 09:00", "timeserieslabels": ["ok"]},
    {"start": "2026-03-01 09:00", "end": "2026-03-01 10:00", "timeserieslabels": ["worn"]},
]


def in_a_cell(*cells):
    return pl.DataFrame({"id": [f"m{n}" for n in range(len(cells))], "label": cells}).write_csv()


@pytest.mark.parametrize(
    "content",
    [
        in_a_cell(json.dumps(SPANS)),
        in_a_cell(repr(SPANS)),
        in_a_cell(json.dumps({"result": [{"type": "spans", "value": span} for span in SPANS]})),
        json.dumps([{"id": "m0", "label": SPANS}]),
    ],
    ids=["json", "python", "nested", "a json file"],
)
def test_each_span_is_a_label(content):
    assert labels(content).table.rows() == [("m0", "ok", at(8), at(9)), ("m0", "worn", at(9), at(10))]


def test_a_class_in_json_and_classes_that_only_look_like_it():
    cells = ['{"choices": ["ok"]}', '["worn"]', "[]", "[0, 10]", "[none]"]
    assert labels(in_a_cell(*cells)).table["label"].to_list() == ["ok", "worn", "[0, 10]", "[none]"]


def test_a_span_without_length_labels_its_row():
    instant = json.dumps([SPANS[0] | {"end": SPANS[0]["start"]}])
    assert labels(in_a_cell(instant)).table.rows() == [("m0", "ok", at(8), at(8, microsecond=1))]


@pytest.mark.parametrize("cell", ['{"choices": ["a", "b"]}', '["a", "b"]', '[{"x": 3}]', '[{"start": "08'])
def test_json_never_becomes_a_class(cell):
    read = labels(in_a_cell("ok", cell))
    assert read.table["label"].to_list() == ["ok"]
    assert "JSON" in rejects(read)[3]

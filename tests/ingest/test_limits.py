"""Input past a limit is refused with its cause, and below it the cells follow the readings."""

import gzip
import json
from unittest.mock import patch

import pytest

from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.formats import decoding, json_records
from fdesl_tasks.kinds.reading import make_rows
from fdesl_tasks.kinds.table.reader import TableReader
from tests.ingest.landing import DAY, EIGHT, RFID_HEADER, bound, observed, read


def own_keys(count):
    return "".join(f'{{"id":"r{n}","c{n}":{n}}}\n' for n in range(count))


def test_records_with_keys_of_their_own_take_a_cell_for_each_reading():
    with patch.object(TableReader, "parse", autospec=True, side_effect=TableReader.parse) as parse:
        batch = read("table", own_keys(2000))
    assert [call.args[1].shape for call in parse.call_args_list] == [(2000, 4)]
    assert {(row[0], *row[2:]) for row in observed(batch)} == {(f"r{n}", f"c{n}", n) for n in range(2000)}


@pytest.mark.parametrize("id_key", ["id", "note"])
def test_they_give_what_a_column_for_each_key_would(id_key, monkeypatch):
    records = [{"a": 1, "B b": "2 V", "entry_id": 1}, {"b_b": "3 V", "c": "Bad"}, {"c": -9999}, {}, {"c": 4}]
    text = "\n".join(json.dumps({id_key: f"r{n}", "seen": EIGHT} | own) for n, own in enumerate(records))
    wide = read("table", text).observations
    monkeypatch.setattr(json_records, "is_mostly_empty", lambda *_: True)
    long = read("table", text).observations
    assert set(long.drop_nulls().rows()) == set(wide.drop_nulls().rows())
    assert set(long["id"]) == set(wide["id"])


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize(
    ("kind", "header", "line", "role"),
    [
        ("table", "id,sensor,value\n", "x,s{},1\n", "sensor"),
        ("rfid", RFID_HEADER, "1772373600,dock,{},-50,AB\n", "antenna"),
    ],
)
def test_too_many_features_in_the_lines(kind, header, line, role, monkeypatch):
    monkeypatch.setattr("fdesl_tasks.ingest.reader.MAX_COLUMNS", 20)
    assert read(kind, header + "".join(map(line.format, range(20)))).accepted == 20
    with pytest.raises(InputError, match=f"limit of 20 different {role}s.*`columns.{role}`"):
        read(kind, header + "".join(map(line.format, range(21))))


def test_too_many_features_in_a_days_files_together(monkeypatch):
    monkeypatch.setattr("fdesl_tasks.kinds.reading.MAX_COLUMNS", 3)
    batch = read("table", {"a": "id,a,b\nx,1,2\n", "b": "id,c,d\nx,1,2\n"})
    with pytest.raises(InputError, match="together name more than the limit of 3"):
        make_rows(bound("table"), batch.observations, DAY, [], {})


def test_too_many_keys(monkeypatch):
    monkeypatch.setattr("fdesl_tasks.ingest.layouts.MAX_COLUMNS", 20)
    with pytest.raises(InputError, match="the limit is 20"):
        read("table", own_keys(20))


def test_a_file_that_expands_too_far_is_refused_before_any_of_it_is_parsed(monkeypatch):
    monkeypatch.setattr("fdesl_tasks.ingest.source.EXPANSION_FREE_BYTES", 2**20)
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 2**19)
    monkeypatch.setattr("fdesl_tasks.ingest.small_files._small_text", lambda *_: None)
    with patch.object(TableReader, "parse") as parse, pytest.raises(InputError, match="500 times its size"):
        read("table", gzip.compress(b"id,a\n" + b"x,1\n" * 2**21))
    assert not parse.called


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: "[" * 100_000 + "]" * 100_000, "nested too deeply"),
        (lambda: "[" * 100_000, "nested too deeply"),
        (lambda: gzip.compress(gzip.compress(b"id,a\nx,1\n")), "compressed twice"),
    ],
)
def test_the_true_cause_is_named(content, cause):
    with pytest.raises(InputError, match=cause):
        read("table", content())

"""Label lines that name a row by its id and time."""

import io

import polars as pl
import pytest

from fdesl_tasks.labels.rows import label_rows
from tests.ingest.landing import DAY, RFID_HEADER, at, bound, labels, read, rejects
from tests.support.site import day

ROWS = pl.DataFrame({"id": "m", "time": [at(), at(8), at(8, 10), at(8, day=day(2))]})


def labelled(content, rows=ROWS, kind="table", **settings):
    result = labels(content, kind, **settings)
    assert rejects(result) == {}
    return dict(label_rows(rows, result.table).select("time", "label").rows())


def rows_of(kind, content, **settings):
    observations = read(kind, content, **settings).observations
    return bound(kind, **settings).build_rows(observations, DAY, [], {}).table


@pytest.mark.parametrize(
    ("header", "time", "settings"),
    [
        ("time", "2026-03-01T08:10:00Z", {}),
        ("Timestamp", "2026-03-01 03:10:00-05:00", {}),
        ("time", "01.03.2026 09:10", {"timezone": "Europe/Madrid"}),
        ("Date Time (CET)", "1 Mar 2026 9:10 AM", {}),
        ("ts", "1772352600000", {}),
        ("date,time", "2026-03-01,08:10", {}),
        ("date", "2026-03-01 08:10", {}),
        ("time", "8:10", {}),
        ("seen", "2026-03-01 08:10:00", {}),
        ("When", "260301 0810", {"columns": {"time": "when"}, "time_format": "%y%m%d %H%M"}),
        ("time,at", "soon,2026-03-01 08:10", {"label_columns": {"time": "at"}}),
    ],
)
def test_a_time_labels_only_its_row(header, time, settings):
    assert labelled(f"id,{header},label\nm,{time},worn\n", **settings) == {at(8, 10): "worn"}


def test_a_scores_file_with_a_column_of_labels_is_a_label_file():
    scores = ROWS.with_columns(prediction=pl.lit("a"), p_a=0.9, label=pl.Series(["a", None, "b", "a"]))
    scores.write_parquet(file := io.BytesIO())
    for content in (file.getvalue(), scores.write_csv(), scores.write_ndjson()):
        assert labelled(content) == {at(): "a", at(8, 10): "b", at(8, day=day(2)): "a"}


def test_any_time_in_a_window_labels_it():
    reads = "".join(f"{at(8, minute, 20)},dock,1,-50,AB\n" for minute in range(0, 15, 2))
    lines = f"EPC,FirstSeenTime,label\nab,{at(8, 4, 59)},in\nab,{at(8, 1)},in\nab,{at(8, 5, 1)},out\n"
    rows = rows_of("rfid", RFID_HEADER + reads, window_seconds=300)
    assert labelled(lines, rows, "rfid", window_seconds=300) == {at(8): "in", at(8, 5): "out"}


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("reviews", f"asin,reviewerID,overall,timestamp\nm,u,5,{at(9)}\nn,u,4,{at(9)}\n"),
        ("documents", f"id,language,text,time\nm,en,one two,{at(9)}\nn,en,two three,{at(9)}\n"),
    ],
)
def test_a_row_that_stands_for_a_day_holds_all_its_times(kind, content):
    table = labels(f"id,time,label\nm,{at(15)},a\nn,{at(15, day=day(2))},b\n", kind).table
    assert label_rows(rows_of(kind, content), table).select("id", "label").rows() == [("m", "a")]


@pytest.mark.parametrize(("header", "clock"), [("date", ""), ("time", ""), ("date", " 00:00:00")])
def test_a_date_alone_labels_its_day(header, clock):
    found = labelled(f"id,{header},label\nm,2026-03-01{clock},a\nm,2026-03-02{clock},b\n")
    assert list(found.values()) == ["a", "a", "a", "b"]


def test_clock_times_alone_are_of_the_files_day():
    assert labelled("id,label,start,end\nm,a,8:05,9:00 AM\n") == {at(8, 10): "a"}


def test_times_can_be_declared_to_mean_something_else():
    found = labelled(f"id,timestamp,label\nm,{at(17)},a\n", ROWS[:3], label_columns={"time": False})
    assert list(found.values()) == ["a"] * 3


def test_an_interval_outweighs_the_time_on_its_line_and_a_time_the_whole_day():
    lines = f"id,time,start,end,label\nm,,,,a\nm,{at(8)},,,b\nm,noted later,{at(8, 5)},{at(9)},c\n"
    assert list(labelled(lines).values())[:3] == ["a", "b", "c"]


def test_bad_times_and_two_labels_for_one_row_are_quarantined():
    lines = f"m,soon,a\nm,{at(8)},a\nm,{at(8)},b\nm,{at(9)},a\nm,9999-12-31 23:59,a\nm,soon,\n"
    assert list(rejects(labels("id,time,label\n" + lines))) == [2, 3, 4, 6]


def test_the_order_of_the_lines_tells_the_two_passes_of_a_repeated_hour():
    lines = "id,time,label\nm,2026-10-25 02:30,a\nm,2026-10-25 02:30,b\n"
    table = labels(lines, day=day(239), timezone="Europe/Madrid").table
    assert [(start.hour, label) for start, label in table["start", "label"].rows()] == [(0, "a"), (1, "b")]

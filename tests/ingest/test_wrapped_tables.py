"""Tables that lie inside an answer, below settings, in aligned text or in a workbook."""

import io
import json
from datetime import date, time

import pandas as pd
import pytest
from openpyxl import Workbook

from fdesl_tasks.errors import InputError
from tests.ingest.landing import EIGHT, at, labels, observed, read, readings, rejects, said

NINE = "2026-03-01T09:00:00Z"
RECORDS = [{"time": EIGHT, "a": 1.5}, {"time": NINE, "a": 2.5}]
BOTH = [(at(8), "a", 1.5), (at(9), "a", 2.5)]


def timed(batch):
    assert batch.quarantined == 0
    return sorted(row[1:] for row in observed(batch))


@pytest.mark.parametrize(
    "answer",
    [
        {"status": "ok", "count": 2, "time": NINE, "data": RECORDS, "errors": []},
        {"took": 5, "hits": [{"ts": 1772352000, "a": 1.5}, {"ts": 1772355600, "a": 2.5}]},
        {"result": {"station": {"lat": 5.1}, "items": RECORDS}},
        {"lat": 5.1, "units": {"a": "C"}, "hourly": {"time": [EIGHT, NINE], "a": [1.5, 2.5]}},
        {"columns": ["time", "a"], "index": [0, 1], "data": [[EIGHT, 1.5], [NINE, 2.5]]},
        {"results": [{"series": [{"columns": ["time", "a"], "values": [[EIGHT, 1.5], [NINE, 2.5]]}]}]},
        {"schema": {"fields": [{"name": "time"}, {"name": "a"}, {"name": "b"}]}, "data": RECORDS},
        [{"page": n, "rows": [record]} for n, record in enumerate(RECORDS)],
    ],
)
@pytest.mark.parametrize("indent", [None, 1])
def test_records_inside_an_envelope(answer, indent):
    assert timed(read("table", json.dumps(answer, indent=indent))) == BOTH


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
@pytest.mark.parametrize("time_is_the_index", [False, True])
@pytest.mark.parametrize("date_format", ["iso", "epoch"])
@pytest.mark.filterwarnings("ignore:.*epoch")
def test_a_frame_as_pandas_saves_it(orient, time_is_the_index, date_format):
    frame = pd.DataFrame(RECORDS).assign(time=pd.to_datetime([EIGHT, NINE]))
    frame = frame.set_index("time") if time_is_the_index else frame
    assert timed(read("table", frame.to_json(orient=orient, date_format=date_format))) == BOTH


SERIES = {"p": 1.5, "t": 20.5}


@pytest.mark.parametrize(
    "answer",
    [
        {name: [{"ts": at, "value": v} for at in (EIGHT, NINE)] for name, v in SERIES.items()},
        {
            "Items": [
                {"Name": n, "Items": [{"Time": at, "Value": v} for at in (EIGHT, NINE)]}
                for n, v in SERIES.items()
            ]
        },
        [{"target": name, "points": [[v, 1772352000], [v, 1772355600]]} for name, v in SERIES.items()],
        {"result": [{"metric": {"name": n}, "values": [[EIGHT, v], [NINE, v]]} for n, v in SERIES.items()]},
        {"readings": {"-Nx1": {"time": EIGHT} | SERIES, "-Nx2": {"time": NINE} | SERIES}},
        {"about": {"refreshed": NINE, "symbol": "x"}, "series": {EIGHT: SERIES, NINE: SERIES}},
    ],
    ids=["a list each", "named lists", "value first", "time first", "under keys", "under times"],
)
def test_every_series_of_an_answer_keeps_its_name(answer):
    expected = [(at(hour), *reading) for hour in (8, 9) for reading in SERIES.items()]
    assert timed(read("table", json.dumps(answer))) == expected


def test_a_series_may_start_with_a_gap_or_be_all_gaps():
    gap = {"time": "2026-03-01T07:00:00Z"}
    assert timed(read("table", json.dumps({"data": [gap | {"a": None}, *RECORDS]})))[1:] == BOTH
    dead, live = ([{"time": EIGHT, "value": value}] for value in (None, 1.5))
    answer = {"series": [{"name": "b", "data": dead}, {"name": "a", "data": live}]}
    found = read("table", json.dumps(answer)).observations.drop_nulls()
    assert found.select("time", "feature", "value").rows() == BOTH[:1]


def test_envelopes_in_envelopes_are_opened_once():
    assert timed(read("table", '{"data": [' * 60 + json.dumps({"rows": RECORDS}) + "]}" * 60)) == BOTH


def test_a_list_for_each_device():
    text = json.dumps({device: [{"time": EIGHT} | SERIES] for device in ("left", "right")})
    assert timed(read("table", text)) == [(at(8), *reading) for reading in sorted([*SERIES.items()] * 2)]
    assert {row[0] for row in observed(read("table", text, columns={"id": "key"}))} == {"left", "right"}


@pytest.mark.parametrize(
    "record",
    [
        {"time": EIGHT, "parts": {"a": {"seen": EIGHT, "x": 1}, "b": {"seen": EIGHT, "x": 2}}},
        {"parts.a": {"x": 1, "y": None}, "parts.b": {"x": 2, "y": None}},
        {"parts.a": {"taken": EIGHT, "x": 1}, "parts.b": {"x": 2, "unit": "V"}},
    ],
)
def test_the_parts_of_one_record_are_no_rows(record):
    batch = read("table", json.dumps(record))
    assert sorted(readings(batch)) == [("parts.a.x", 1), ("parts.b.x", 2)]
    assert len({row[:2] for row in observed(batch)}) == 1


def test_rows_on_one_line_need_neither_an_id_nor_a_time():
    batch = read("table", '[{"a": 5}, {"a": 1}, {"a": 5}]')
    assert (batch.quarantined, len({row[0] for row in observed(batch)})) == (0, 3)


def test_an_envelope_hands_on_its_id_and_its_time():
    post = {"id": "x", "time": EIGHT, "readings": [{"sensor": "t", "value": 1}, {"sensor": "p", "value": 2}]}
    assert observed(read("table", json.dumps(post))) == [("x", at(8), "p", 2), ("x", at(8), "t", 1)]
    post = {"reader": "dock", "reads": [{"epc": "AB", "time": EIGHT, "antenna": 1, "rssi": -50}]}
    assert observed(read("rfid", json.dumps(post))) == [("AB", at(8), "dock:1", -50)]
    assert labels(json.dumps({"items": [{"id": "x", "label": "ok"}]})).table["label"].to_list() == ["ok"]


def test_a_record_with_a_list_of_its_own_is_no_envelope():
    alarms = [[{"time": EIGHT, "level": 3}], []]
    lines = (json.dumps(record | {"alarms": own}) for record, own in zip(RECORDS, alarms, strict=True))
    assert timed(read("table", "\n".join(lines))) == BOTH


def test_an_empty_envelope_holds_no_rows():
    assert read("table", json.dumps({"channel": {"created": "2025-06-10", "lat": 5}, "feeds": []})).read == 0


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize(
    "text",
    [
        "Time\u00a0\u00a0a\n{0}\u00a01.5\n{1}\u00a02.5\n",
        "Time      a\n{0}  1.5\n{1}  2.5\n",
        "Station on the weir\n\n  Date       Time       a\n-------------------\n{0}   1.5\n{1}   2.5\n",
        "# Measured at         a\n{0}  1,5\n{1}  2,5\n",
        "Rig,7\nTime,absolute,\nDate,2026-03-01\nChannels,1,of,4\n\nwhen,a,Comment\n{0},1.5\n{1},2.5\n",
        "#type,time,double\ntime,a\n{0},1.5\n\n#type,time,long\ntime,a\n{1},2.5\n",
        "Samples,1,of,2\ntime,a\n{0},1.5\nSamples,2,of,2\ntime,a\n{1},2.5\n",
        '"Time\n(UTC)",a\n{0},1.5\n"Time\n(UTC)",a\n{1},2.5\n',
    ],
)
def test_a_table_inside_text(text):
    assert timed(read("table", text.format("2026-03-01 08:00:00", "2026-03-01 09:00:00"))) == BOTH


@pytest.mark.parametrize("rows", [2, 300])
def test_settings_above_a_single_channel(rows):
    head = (
        "Rig\t\nDate\t2026/03/01\nEnd\t\n\t\nX_Dimension\tTime\t\nDelta_X\t0.5\t\nX_Value\tForce\tComment\n"
    )
    batch = read("table", head + "".join(f"{n / 2}\t7.25\n" for n in range(rows)), ignore_columns=["X_Value"])
    assert readings(batch) == [("force", 7.25)] * rows


def test_rows_are_never_taken_for_a_title():
    assert read("documents", "id,language,text\na,en,words\n,,\n").accepted == 1
    assert len(readings(read("table", "pump-1,export\nid,a,b\npump-2,1,2\npump-1,3,4\n"))) == 4
    assert len(readings(read("table", "id,a,b\nx,1,\ny,Bad,Off\n7,1,2\n8,3,4\n"))) == 5


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("between", [0, 1, 9])
@pytest.mark.parametrize("line", ["{unit},{id},{a}", "{id},{unit},{a}", "{id},{a},{unit}"])
def test_lone_quotes_swallow_nothing(line, between):
    units = ["cm", '"', *["cm"] * between, '"', "cm"]
    lines = [line.format(id=f"r{n}", unit=unit, a=2 * n) for n, unit in enumerate(units)]
    batch = read("table", "\n".join([line.format(id="id", unit="size", a="a"), *lines, ""]))
    assert {row[0]: row[3] for row in observed(batch)} == {f"r{n}": 2 * n for n in range(len(units))}


def test_lines_are_counted_through_a_wrapped_header():
    batch = read("table", 'id,"Temp\r\n(C)","Flow\r\nrate,\r\nmean"\r\nx,1,2\r\n,3,4\r\n')
    assert (readings(batch), list(rejects(batch))) == ([("flow_rate,_mean", 2), ("temp_(c)", 1)], [6])


def workbook(**sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_workbook_reads_like_its_table():
    day = date(2026, 3, 1)
    rows = [["Plant 7"], [], ["id", "Date", "Time", "a\n(V)", "b"], [7, day, time(8), 1.234, "2,5"]]
    content = workbook(Data=[*rows, ["007", day, time(9), 1.5e-12], ["x", "soon", None, 1]])
    batch = read("table", content, decimal="comma")
    assert observed(batch) == [
        ("007", at(9), "a_(v)", 1.5e-12),
        ("7", at(8), "a_(v)", 1.234),
        ("7", at(8), "b", 2.5),
    ]
    assert list(rejects(batch)) == [6]


def test_every_sheet_of_the_table_is_read_and_the_others_are_named():
    sheets = {
        "Notes": [["Calibrated in May"], ["id", "site"]],
        "Early": [["id", "time", "a"], ["x", EIGHT, 1.5]],
        "Late": [["Night shift"], ["time", "a", "id"], [NINE, 2.5, "x"]],
    }
    batch = read("table", workbook(**sheets))
    assert timed(batch) == BOTH
    assert said(batch, "'Notes'", "left out")


def test_labels_in_a_workbook():
    assert labels(workbook(L=[["id", "label"], [7, True], [8, False]])).table["id"].to_list() == ["7", "8"]
    content = workbook(L=[["id", "PM10 (µg/m³)"], ["x", 1.234]])
    read = labels(content, target="number", label_columns={"label": "PM10"})
    assert (read.table["label"].to_list(), read.unit) == ([1.234], "µg/m³")


def test_a_damaged_workbook_is_refused():
    content = workbook(Data=[["id", "a"], *([f"r{n}", n] for n in range(200))])
    middle = content.index(b"sheet2.xml") + 200
    for damaged in (content[:-30], content[:middle] + bytes(20) + content[middle + 20 :]):
        with pytest.raises(InputError, match="workbook"):
            read("table", damaged)

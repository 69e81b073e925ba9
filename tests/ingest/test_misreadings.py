"""Times, values and lines that could be misread in silence."""

import io
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fdesl_tasks.errors import InputError
from tests.ingest.landing import EIGHT, RFID_HEADER, at, observed, read, readings, reads, rejects, said


@pytest.mark.parametrize(
    ("name", "hour"),
    [
        ("Time (UTC)", 8),
        ("timestamp_utc", 8),
        ("timestampUtc", 8),
        ("Date-Time (EDT)", 12),
        ("Date Time GMT +02:00", 6),
        ("time [UTC-3]", 11),
        ("Time (Europe/Madrid)", 7),
        ("time (CST/CDT)", 14),
        ("time", 14),
    ],
)
@pytest.mark.parametrize("kind", ["table", "rfid"])
def test_a_zone_in_the_name_of_the_time_column(kind, name, hour):
    batch = read(kind, f"id,{name},antenna,rssi\nAB,2026-03-01 08:00:00,1,-50\n", timezone="America/Chicago")
    assert set(batch.observations["time"]) == {at(hour)}


def test_a_zone_that_may_be_several_is_refused():
    with pytest.raises(InputError, match=r"'IST'.*`timezone`"):
        read("table", "id,Time (IST),a\nx,2026-03-01 08:00,1\n")


def test_int96_times_are_utc_and_other_times_without_a_zone_are_local():
    table = pa.table({"epc": ["AB"], "time": [datetime(2026, 3, 1, 14)], "antenna": [1], "rssi": [-50]})  # noqa: DTZ001
    for int96, hour in ((True, 14), (False, 13)):
        pq.write_table(table, file := io.BytesIO(), use_deprecated_int96_timestamps=int96)
        assert observed(read("rfid", file.getvalue(), timezone="Europe/Madrid"))[0][1] == at(hour)


def test_a_time_column_with_another_name():
    batch = read("table", f"id,Measured At,a\nx,{EIGHT},1\n")
    assert observed(batch) == [("x", at(8), "a", 1)]
    assert said(batch, "measured_at", "`columns.time`")
    assert readings(read("table", f"id,time,loaded,a\nx,{EIGHT},{EIGHT},1\n")) == [("a", 1)]
    with pytest.raises(InputError, match=r"`columns\.time`"):
        read("table", f"id,began,ended,a\nx,{EIGHT},{EIGHT},1\n")


@pytest.mark.parametrize("sentinel", ["9.9E+37", "-9.91e37", "9.96921e36", "-9999", "-999.0"])
def test_a_sentinel_is_no_reading(sentinel):
    text = f"id,a,b\nx,21.5,1\ny,{sentinel},2\n"
    batch = read("table", text)
    assert readings(batch) == [("a", 21.5), ("b", 1), ("b", 2)]
    assert said(batch, "'a'", "`keep_sentinels`")
    assert ("a", float(sentinel)) in readings(read("table", text, keep_sentinels=True))


@pytest.mark.parametrize("sentinel", ["9999", "99999.9", "-32768"])
@pytest.mark.parametrize("other", ["21.5", ""])
def test_a_sentinel_that_can_be_a_reading_is_kept_and_named_until_the_settings_decide(sentinel, other):
    text, kept = f"id,a\nx,{other}\ny,{sentinel}\n", ("a", float(sentinel))
    batch = read("table", text)
    assert kept in readings(batch)
    assert said(batch, "'a'", f"`no_reading: [{sentinel}]`")
    assert kept not in readings(read("table", text, no_reading=[float(sentinel)]))
    assert read("table", text, keep_sentinels=True).warnings == ()


def test_a_row_of_totals_makes_no_reading_of_a_sentinel():
    assert readings(read("table", "id,a\nx,21.5\ny,-9999\nTotal,-9977.5\n")) == [("a", 21.5)]


def test_a_campbell_file_gives_neither_its_row_numbers_nor_its_codes_as_readings():
    head = '"TOA5","A"\n"TIMESTAMP","RECORD","a","b"\n"TS","RN","C",""\n"","","",""\n'
    assert readings(read("table", head + '"2026-03-01 08:00:00",17,1,-7999\n')) == [("a", 1)]
    assert readings(read("table", "id,record,b\nx,17,-7999\n")) == [("b", -7999), ("record", 17)]


@pytest.mark.parametrize("settings", [{}, {"columns": {"reviewer": "user"}}])
def test_addresses_among_reviewers_are_not_stored(settings):
    lines = "".join(f"P,{who},4,{EIGHT}\n" for who in ("lee@x.com", "lee@example.org", "A2SUAM1J3GNN3B"))
    found = set(read("reviews", "item,user,rating,date\n" + lines, **settings).observations["feature"])
    assert len(found) == 3
    assert "A2SUAM1J3GNN3B" in found
    assert "lee" not in " ".join(found).lower()


def test_numbered_parts_of_an_export_are_not_readers_of_their_own():
    files = {
        f"{name}.csv": f"timestamp,antenna,rssi,epc\n{EIGHT},1,-5{at},AB\n"
        for at, name in enumerate(["part-1", "part-2", "dock-1"])
    }
    assert set(read("rfid", files).observations["feature"]) == {"part:1", "dock-1:1"}


@pytest.mark.parametrize("others", [(40, 900), (40, 7000), ()])
def test_a_counter_at_its_top_mark_is_kept_whatever_else_the_day_holds(others):
    lines = "".join(f"m{at},{count}\n" for at, count in enumerate((*others, 9999)))
    assert ("count", 9999) in readings(read("table", "id,count\n" + lines))


def test_nines_among_readings_of_their_size_are_readings():
    batch = read("table", "id,a,b\nx,-9999,9999\ny,-7200,10450\n")
    assert (len(readings(batch)), batch.warnings) == (4, ())


def test_readings_that_float32_would_blur_are_reported_until_an_offset_is_set():
    text = "id,Counter,big\nx,1700000001,1e9\ny,1700000004,3e9\n"
    (warning,) = read("table", text).warnings
    assert "float32" in warning
    assert "offsets: {counter: 1700000001}" in warning
    batch = read("table", text, offsets={"Counter": 1.7e9})
    assert (readings(batch)[2:], batch.warnings) == ([("counter", 1), ("counter", 4)], ())


def test_odd_spaces_make_no_second_id():
    batch = read("table", "id,a\npump 1,1\npump\xa01,1\n\u200bpump\u202f1,1\n")
    assert (set(batch.observations["id"]), batch.duplicates) == ({"pump 1"}, 2)


def test_an_assumed_code_page_is_named():
    content = "id;ciśnienie\nŁódź;1,5\n".encode("cp1250")
    assert said(read("table", content), "Windows-1252", "`encoding`", "cp1250")
    named = read("table", content, encoding="cp1250")
    assert (readings(named), named.warnings) == ([("ciśnienie", 1.5)], ())


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize(
    "second",
    [
        "RSSI,EPC,Antenna,Timestamp,Reader\n-60,CD,2,1772373600,gate\n",
        "\ufeffrssi;tag;port;time;reader;phase\n-60;CD;2;1772373600;gate;0\n",
    ],
)
def test_a_second_header_rules_the_rows_below_it(second):
    batch = read("rfid", RFID_HEADER + reads(9) + second + RFID_HEADER + reads(9, 9))
    assert (batch.accepted, batch.quarantined) == (19, 0)
    assert ("CD", at(14), "gate:2", -60) in observed(batch)


def test_a_second_header_may_bring_other_features():
    batch = read("table", "id,a,b\nx,1,2\nid,c,a\ny,3,4\n")
    assert readings(batch) == [("a", 1), ("a", 4), ("b", 2), ("c", 3)]


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("mark", [",", ";", "\t"])
def test_stray_quotes_swallow_nothing(mark):
    rows = ["id,language,text", 'a,en,"Sturdy shelf', *(f"b{n},en,bent" for n in range(20)), 'c,en,only 12"']
    batch = read("documents", "\n".join([*rows, 'd,en,"fine" tray', ""]).replace(",", mark))
    assert (batch.accepted, batch.quarantined) == (23, 0)
    names = read("table", 'id,a\n"x,1\ny,2\nz",3\n'.replace(",", mark))
    assert (readings(names), list(rejects(names))) == ([("a", 2), ("a", 3)], [2])


def test_a_text_of_several_lines_with_commas_stays_one_text():
    batch = read("documents", 'id,language,text\na,en,"Hello\nwell, yes, fine"\n')
    assert (batch.read, set(batch.observations["id"])) == (1, {"a"})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('id;note;a\nx;"big;1\ny;ok;2\nz;3";3\nw;2nd try;4\n', [("a", 1), ("a", 2), ("a", 3), ("a", 4)]),
        ("id,100,200\nx,1,2\nid,200,100\ny,7,8\n", [("100", 1), ("100", 8), ("200", 2), ("200", 7)]),
        (
            '"TOA5","A"\n"TIMESTAMP","a","b"\n"TS","C",""\n"","",""\n"2026-03-01 08:00:00",1,2\n',
            [("a", 1), ("b", 2)],
        ),
        ("id,a\n1,x,1.5\n2,y,2.5\n", [("a", 1.5), ("a", 2.5)]),
        (f"device,time,parameter,value\nd,{EIGHT},1-t,2\ne,{EIGHT},1-t,3\n", [("1-t", 2), ("1-t", 3)]),
        ("id,a\nx,1\ny,3.4028235e38\n", [("a", 1)]),
    ],
    ids=[
        "remarks",
        "numbers as names",
        "a narrow title",
        "bare row names",
        "a device as the id",
        "the largest float",
    ],
)
def test_tables_that_look_like_others(text, expected):
    batch = read("table", text)
    assert (readings(batch), batch.quarantined) == (expected, 0)


def test_a_zone_in_the_name_of_a_clock_beside_its_date():
    batch = read("table", 'Date,"Time, GMT+01:00",a\n2026-03-01,02:00:00 PM,20.8\n')
    assert batch.observations["time"].to_list() == [at(13)]

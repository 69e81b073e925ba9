"""Counters, times in parts, long tables under any names, and words among numbers."""

from datetime import UTC, date, datetime

import pytest

from fdesl_tasks.errors import InputError
from tests.ingest.landing import EIGHT, at, labels, observed, read, readings, rejects, said

LEVELS = [20.5, 21.25, 19.75, 22.5, 20.25, 21.5, 19.5, 20.75, 22.25, 21.75, 20.1, 19.9]


def column(name, cells):
    lines = (f"p,{at(8, n):%FT%TZ},{cell},{LEVELS[n % 12]}\n" for n, cell in enumerate(cells))
    return f"id,time,{name},level\n" + "".join(lines)


def features(batch):
    return sorted(set(batch.observations["feature"].drop_nulls()))


def values(batch, name):
    return [value for _, _, feature, value in observed(batch) if feature == name]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("entry_id", [7]),
        ("entry_id", [7, 9, 30, 1]),
        ("Unnamed: 0", [4, 0, 9]),
        ("Seq No", [65534, 65535, 0, 1]),
        ("index", [3, 7, 0, 9, 1, 4, 8, 2, 6, 5]),
        ("No", [*range(1, 6), *range(8, 12)]),
        ("Lfd. Nr.", range(40, 30, -1)),
        ("fCnt", [254, 255, 0, 1, 2, 3]),
        ("Elapsed (s)", [0, 0.5, 1, 1.5, 2]),
    ],
)
def test_a_column_that_counts_the_rows_is_no_feature(name, cells):
    batch = read("table", column(name, cells))
    assert features(batch) == ["level"]
    assert said(batch, name, "counts the rows")
    assert len(features(read("table", column(name, cells), keep_columns=[name]))) == 2


def test_a_sensor_is_never_left_out_for_rising_evenly():
    batch = read("table", column("pieces", range(12)))
    assert features(batch) == ["level", "pieces"]
    assert said(batch, "'pieces'", "`ignore_columns`")
    assert read("table", column("pieces", range(12)), keep_columns=["pieces"]).warnings == ()
    batch = read("table", column("NO", [12, 14, 11, 19, 13, 13]))
    assert (features(batch), batch.warnings) == (["level", "no"], ())


@pytest.mark.parametrize(
    ("names", "cells", "settings"),
    [
        ("year,month,day,hour,minute", "2026,3,1,6,5", {}),
        ("YY,MM,DD,hh,mm,ss", "26,03,01,06,05,00", {}),
        ("Jahr,Monat,Tag,Stunde,Minute", "2026.0,3.0,1.0,6.0,5.0", {}),
        ("Year,Month,Day,Time", "2026,Mar,1,06:05", {}),
        ("Year,DOY,HHMM", "2026,60,605", {}),
        ("Date,Hour,Minute", "2026-03-01,6,5", {}),
        ("Date,Time", "20260301,605", {}),
        ("Date,Time", "2026-03-01 00:00:00,060500", {}),
        ("Date,Time", "260301,0605", {"time_format": "%y%m%d %H%M"}),
        ("Date,Time", "20260301,0605", {"time_format": "%Y%m%d%H%M"}),
        ("Datum,Uhrzeit", "01.03.2026,06:05", {}),
        ("Date,Clock", "2026-03-01,06:05", {}),
        ("time", "202603010605", {}),
        ("Date,Time", "20260301.0,605.0", {}),
        ("MESS_DATUM", "202603010605", {}),
        ("unix_time", "1772345100", {}),
        ("TimeString", "46082.2534722222", {}),
        ("time", "20260301 0605", {}),
        ("time", "20260301T060500Z", {}),
        ("time", "20260301060500000", {}),
    ],
)
def test_a_time_in_parts_or_in_digits(names, cells, settings):
    batch = read("table", f"id,{names},a\nx,{cells},1.5\n", **settings)
    assert observed(batch) == [("x", at(6, 5), "a", 1.5)]


@pytest.mark.parametrize(
    ("names", "cells", "settings"),
    [
        ("time", "2026030106", {}),
        ("time", "26030106", {"time_format": "%y%m%d%H"}),
        ("time", "2026-03-01 06", {}),
        ("dteday,hr", "2026-03-01,6", {}),
        ("date,time", "2026-03-01,6", {}),
    ],
)
def test_a_time_that_ends_with_its_hour(names, cells, settings):
    assert observed(read("table", f"id,{names},a\nx,{cells},1\n", **settings)) == [("x", at(6), "a", 1)]


def test_ten_digits_are_epoch_seconds_on_the_day_that_they_name():
    batch = read("table", "id,time,a\nx,2026030106,1\n", day=date(2034, 3, 15))
    assert batch.observations["time"].to_list() == [datetime.fromtimestamp(2026030106, UTC)]


def test_what_only_looks_like_a_part_of_the_time_is_a_feature():
    assert features(read("table", f"id,time,hour,month\nx,{EIGHT},8,3\n")) == ["hour", "month"]
    assert features(read("table", "id,date,hr,min\nx,2026-03-01,72,55\n")) == ["hr", "min"]
    parts = "id,year,month,day,hour,a\nx,2026,3,1,8,1\n"
    assert observed(read("table", parts, keep_columns=["hour"]))[1] == ("x", at(8), "hour", 8)


def test_tag_reads_and_labels_may_have_their_time_in_parts():
    parts, cells = "year,month,day,hour,minute", "2026,3,1,8,0"
    assert observed(read("rfid", f"epc,{parts},rssi\nAB,{cells},-50\n"))[0][1] == at(8)
    assert labels(f"id,{parts},label\nx,{cells},ok\n").table["start"].to_list() == [at(8)]
    assert list(rejects(read("table", f"id,{parts},a\nx,2026,2,30,8,0,1\n"))) == [2]


@pytest.mark.parametrize(
    ("header", "line", "apart"),
    [
        ("TagName,DateTime,Value,Quality", "{name},{time},{value},192", 1),
        ("t_stamp,tagpath,floatvalue", "{time},{name},{value}", 1),
        ("time,topic,payload", "{time},{name},{value}", 1),
        ("Zeit,Messstelle,Messwert,Status", "{time},{name},{value},gut", 1),
        ("DateTime,TagName,Value,vValue", "{time},{name},{value},{value}", 1),
        ("when,Bezeichnung,Istwert", "{time},{name},{value}", 1),
        ("time,what,y", "{time},{name},{value}", 0),
        ("id,time,species,concentration", "a,{time},{name},{value}", 0),
        ("room,time,varname,val,weight", "a,{time},{name},{value},3", 0),
    ],
)
def test_one_reading_to_a_line_under_other_names(header, line, apart):
    found = [(name, n, 10 * k + n) for n in range(3) for k, name in enumerate(["flow", "temp"])]
    lines = (line.format(name=name, time=f"{at(8, n, apart * v):%FT%TZ}", value=v) for name, n, v in found)
    batch = read("table", "\n".join([header, *lines, ""]))
    assert readings(batch) == sorted((name, value) for name, _, value in found)


def test_series_that_come_one_after_the_other():
    lines = (f"{at(8, n, k):%FT%TZ},{name},{n}\n" for k, name in enumerate("ab") for n in range(3))
    assert features(read("table", "time,what,amount\n" + "".join(lines))) == ["a", "b"]


@pytest.mark.parametrize(
    ("header", "line", "feature"),
    [
        ("time,machine,temp", "2026-03-01T08:0{half}:00Z,m{odd},{n}", "temp"),
        ("time,status,value", "2026-03-01T08:0{n}:00Z,s{odd},{n}", "value"),
        ("id,time,operator,value", "a,2026-03-01T08:0{n}:00Z,o{odd},{n}", "value"),
        ("time,weather,temp", "2026-03-01T08:0{n}:00Z,w{odd},{n}", "temp"),
    ],
)
def test_words_beside_one_sensor_name_no_sensors(header, line, feature):
    lines = (line.format(n=n, half=n // 2, odd=n % 2) for n in range(6))
    assert features(read("table", "\n".join([header, *lines, ""]))) == [feature]


@pytest.mark.parametrize("word", ["Bad", "I/O Timeout", "#DIV/0!", "<0.5", "-inf", "Error 5", "10²", "12 kg"])
def test_a_word_among_numbers_costs_only_its_cell(word):
    batch = read("table", column("a", [1, word, 3]))
    assert (values(batch, "a"), len(values(batch, "level")), batch.quarantined) == ([1, 3], 3, 0)
    assert said(batch, "'a'", word, "no reading")
    assert read("table", column("a", [1, word, 3]), no_reading=[word]).warnings == ()


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize(
    "cell", ["{} °C", "{}%", "{} µg/m³", "{} m3/h", "{}kWh", "{} deg C", "€{}", "'{}", "{} dB(A)"]
)
def test_a_unit_in_every_cell(cell):
    numbers = [-1.5, -20.25, -3] * 4
    batch = read("table", column("a", map(cell.format, numbers)))
    assert (values(batch, "a"), batch.warnings) == (numbers, ())


def test_units_beside_signal_strengths_and_labels():
    assert readings(read("rfid", f"epc,time,reader,antenna,rssi\nAB,{EIGHT},d,1,-54.5 dBm\n")) == [
        ("d:1", -54.5)
    ]
    weighed = labels("id;label\nx;12,5 kg\ny;7,25 kg\n")
    assert (weighed.table["label"].to_list(), weighed.unit) == ([12.5, 7.25], "kg")
    assert labels("id,label\nx,1.5A\ny,2.5B\n").table["label"].to_list() == ["1.5A", "2.5B"]
    assert labels("id,label \uff08kg\uff09\n,-\nx,1.5\n").unit == "kg"


def test_wide_digits_and_a_row_of_dashes_for_units():
    batch = read("table", "id,a,b\n,-,-\nx,\uff12\uff10\uff0e\uff15,1\n")
    assert (readings(batch), batch.read) == ([("a", 20.5), ("b", 1)], 1)


def test_units_and_words_in_one_column_and_a_space_after_the_sign():
    assert values(read("table", column("a", ["21.3°C", "Bad", "Bad", "22°C"])), "a") == [21.3, 22]
    assert values(read("table", column("a", ["+ 1.7", "- 2"])), "a") == [1.7, -2]


def test_each_sensor_of_a_long_table_has_its_own_unit():
    text = "id;sensor;value\nx;t;20,5 °C\nx;p;3 bar\ny;t;Bad\ny;p;0\n"
    assert readings(read("table", text)) == [("p", 0), ("p", 3), ("t", 20.5)]


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize(
    "text",
    [
        column("power", ["900 W"] * 6 + ["1.2 kW"] * 6),
        column("power", ["1.2 K", "1.3 K", "900"]),
        "id,sensor,value,unit\nx,power,900,W\ny,power,1.2,kW\n",
    ],
)
def test_two_units_in_one_column_are_refused(text):
    with pytest.raises(InputError, match="'power' have different units"):
        read("table", text)


@pytest.mark.parametrize("others", [LEVELS, [level - 50 for level in LEVELS], []])
def test_a_probe_that_has_lost_contact_gives_no_reading_on_any_day(others):
    batch = read("table", column("a", [*others, "-127.00"]))
    assert values(batch, "a") == others
    assert said(batch, "-127", "no reading")


def test_the_same_number_among_readings_that_reach_it_is_one():
    batch = read("table", column("a", [-127, -90, 40, 110]))
    assert (values(batch, "a"), batch.warnings) == ([-127, -90, 40, 110], ())


@pytest.mark.parametrize("mark", [85, 255, -40])
def test_one_exact_value_far_from_all_others_is_kept_and_named(mark):
    batch = read("table", column("a", [*LEVELS, mark, mark]))
    assert values(batch, "a").count(mark) == 2
    assert said(batch, f"`no_reading: [{mark}]`")
    assert read("table", column("a", [*LEVELS, 0, 0])).warnings == ()


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("YYYYMMDD,HH,a", "20260301,8,1.5"),
        ("obs,hour,a", "20260301,8,1.5"),
        ("clock,a", "1772352000,1.5"),
        ("t_stamp,a", "1772352000000,1.5"),
    ],
)
def test_digits_that_fall_on_the_day_are_its_time_under_any_name(header, line):
    assert [row[1:] for row in observed(read("table", f"{header}\n{line}\n"))] == [(at(8), "a", 1.5)]


def test_a_meter_that_reads_like_another_days_time_is_a_feature():
    assert readings(read("table", "meter\n1700000000\n")) == [("meter", 1.7e9)]

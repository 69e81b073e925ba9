"""What loggers, R, Spark, Firehose and scrapers write."""

import io
import json
import zipfile
from datetime import datetime

import cramjam
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest import limits
from fdesl_tasks.kinds.rfid.reader import reader_in_key
from tests.ingest.landing import RFID_HEADER, at, observed, read, reads, rejects

FIREHOSE = "08/dock-reads-3-2026-03-01-08-00-07-5a2c6f3e-1b7d-4c59-9a0e-7f1d2b3c4d5e"
EIGHT = "2026-03-01T08:00:00Z"


def readings(batch):
    return sorted(batch.observations.select("feature", "value").drop_nulls().rows())


def said(batch, *words):
    return any(all(word in warning for word in words) for warning in batch.warnings)


@pytest.mark.parametrize("mark", [",", ";", "\t"])
@pytest.mark.parametrize("short", [False, True], ids=["full rows", "short rows"])
def test_hobo(mark, short):
    names = [
        "#",
        "Date Time, GMT-07:00",
        "Temp, °F (LGR S/N: 7)",
        "Coupler Attached (LGR S/N: 7)",
        "End Of File",
    ]
    rows = [
        ["1", "03/01/26 02:30:00 AM", "68.5", "", ""],
        ["2", "03/01/26 01:00:00 PM", "-888.88", "", ""],
        ["3", "03/01/26 02:00:00 PM", "69.25", "", ""],
        ["4", "03/01/26 02:10:12 PM", "", "Logged", ""],
        ["5", "03/01/26 02:10:40 PM", "", "", "Logged"],
    ]
    lines = [mark.join(row).rstrip(mark) if short else mark.join(row) for row in rows]
    text = "\r\n".join(['\ufeff"Plot Title: Weir"', mark.join(f'"{name}"' for name in names), *lines, ""])
    batch = read("table", text)
    assert readings(batch) == [("temp,_°f_(lgr_s/n:_7)", 68.5), ("temp,_°f_(lgr_s/n:_7)", 69.25)]
    assert (batch.read, batch.quarantined, batch.observations["time"].min()) == (3, 0, at(9, 30))
    assert said(batch, "month-first", "`date_order`")


@pytest.mark.usefixtures("any_blocks")
def test_toa5_files_joined_end_to_end():
    head = '"TOA5","A","CR6"\n"TIMESTAMP","PAR"\n"TS","1/m2"\n"","Avg"\n'
    batch = read(
        "table",
        f'{head}"2026-03-01 08:00:00",5\n{head}"2026-03-01 09:00:00",6\n"2026-03-01 10:00:00","INF"\n',
    )
    assert (readings(batch), batch.quarantined) == ([("par", 5), ("par", 6)], 0)


def test_a_row_of_units_is_no_row_and_may_name_the_zone():
    batch = read("table", "id;time;flow\n-;UTC;m3/h\na;2026-03-01 08:00;1,5\n", timezone="Asia/Tokyo")
    assert (observed(batch), batch.read) == ([("a", at(8), "flow", 1.5)], 1)
    assert list(rejects(read("table", f"id,time,flow\nb,soon,much\na,{EIGHT},1\n"))) == [2]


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


@pytest.mark.parametrize(
    "sentinel", ["9.9E+37", "-9.91e37", "9.96921e36", "-9999", "-999.0", "9999", "-32768"]
)
def test_a_sentinel_is_no_reading(sentinel):
    text = f"id,a,b\nx,21.5,1\ny,{sentinel},2\n"
    batch = read("table", text)
    assert readings(batch) == [("a", 21.5), ("b", 1), ("b", 2)]
    assert said(batch, "'a'", "`keep_sentinels`")
    assert ("a", float(sentinel)) in readings(read("table", text, keep_sentinels=True))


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


@pytest.mark.parametrize(
    "text",
    [
        '"","id","time","a"\n"1","x",2026-03-01 08:00:00,1.5\n"2","y",2026-03-01 08:00:00,NA\n',
        '"id","time","a"\n"1","x",2026-03-01 08:00:00,1.5\n"2","y",2026-03-01 08:00:00,NA\n',
        '"id" "time" "a"\n"1" "x" 2026-03-01 08:00:00 1.5\n"2" "y" 2026-03-01 08:00:00 NA\n',
        '"id" "time" "a"\n"x" "2026-03-01 08:00:00" 1.5\n',
        '"time";"a"\n"x";2026-03-01 08:00:00;1,5\n"y";2026-03-01 08:00:00;NA\n',
        "id\ttime\ta\n1\tx\t2026-03-01 08:00:00\t1.5\n",
        "id,time,a\n1,x,2026-03-01 08:00:00,1.5\n",
    ],
)
def test_tables_from_r(text):
    batch = read("table", text)
    assert ([row for row in observed(batch) if row[2]], batch.quarantined) == ([("x", at(8), "a", 1.5)], 0)


def test_bare_commas_are_not_taken_for_row_names():
    assert list(rejects(read("documents", "id,language,text\n1,en,yes, sir\n2,en,no, sir\n"))) == [2, 3]
    assert list(rejects(read("table", "id,a\n1,20,5\n2,21,5\n"))) == [2, 3]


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


@pytest.mark.parametrize("title", [r"12\"", r"say \"a, b\" twice", "two\n" + r"lines \"x\", y", r"\"\""])
def test_backslashes_escape_quotes(title):
    rows = "".join(f'P{n},R,"{title}",4,2026-03-01\n' for n in range(3))
    batch = read("reviews", "item,user,title,rating,date\n" + rows)
    assert (batch.accepted, batch.quarantined) == (3, 0)


def hadoop_snappy(data):
    def sized(part):
        return len(part).to_bytes(4) + part

    blocks = (data[start : start + 4000] for start in range(0, len(data), 4000))
    return b"".join(
        len(block).to_bytes(4)
        + b"".join(sized(bytes(cramjam.snappy.compress_raw(p))) for p in (block[:9], block[9:]))
        for block in blocks
    )


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("reads", data)
    return file.getvalue()


@pytest.mark.parametrize(
    "compress", [hadoop_snappy, lambda data: bytes(cramjam.snappy.compress(data)), zipped]
)
def test_the_other_compressions_of_spark_and_firehose(compress):
    packed = compress((RFID_HEADER + reads(300)).encode())
    assert read("rfid", packed).accepted == 300
    with pytest.raises(InputError, match=r"truncated|zip"):
        read("rfid", packed[:-20])


@pytest.mark.parametrize(
    ("header", "settings"),
    [
        ("id,time,Metric,Value,unit", {}),
        ("id,time,name,value,unit", {}),
        ("id,time,what,how much,unit", {"columns": {"sensor": "what", "value": "how much"}}),
    ],
)
def test_one_reading_to_a_line(header, settings):
    lines = [
        "a,Flow Rate,2.5,l",
        "a,temp,20,C",
        "a,state,on,",
        "b,temp,-9999,C",
        "c,temp,hot,C",
        "d,temp,1,C",
        "d,temp,2,C",
    ]
    text = "".join(line.replace(",", f",{EIGHT},", 1) + "\n" for line in lines)
    batch = read("table", {"long": f"{header}\n{text}"}, **settings)
    assert readings(batch) == [("flow_rate", 2.5), ("temp", 20)]
    assert list(rejects(batch)) == [6, 7, 8]
    assert said(batch, "'state'", "left out")


def test_long_and_wide_files_share_a_day():
    files = {"a": "id,sensor,value\nx,1,5\nx,2,6\n", "b": "id,t\nx,7\ny,8\n", "sensor=u/c": "id,value\nx,9\n"}
    assert readings(read("table", files)) == [("1", 5), ("2", 6), ("t", 7), ("t", 8), ("u", 9)]


def test_a_wide_table_may_have_a_name_and_a_value():
    assert readings(read("table", "id,name,value,weight\nx,Ann,1,2\n")) == [("value", 1), ("weight", 2)]


def test_zebra_posts():
    tag = {"epc": "AB", "antennaPort": "3", "peakRssi": "-72", "timeStamp": "1/3/2026 8:7:2:943"}
    posts = [[tag | {"isHeartBeat": "false"}], [{"isHeartBeat": "true"}], []]
    batch = read("rfid", json.dumps([{"reader_name": "FX", "tag_reads": post} for post in posts], indent=1))
    assert (observed(batch), batch.read) == ([("AB", at(8, 7, 2, 943_000), "FX:3", -72)], 1)


def test_a_heartbeat_in_speedway_text():
    batch = read("rfid", RFID_HEADER + reads(1) + "1772373600,dock,0,0,*****\n")
    assert (batch.read, batch.accepted) == (1, 1)


def test_octane_field_names():
    text = "Epc;AntennaPortNumber;PeakRssiInDbm;FirstSeenTime\nE280 1160 6000 0205;2;-54,5;1772352000000000\n"
    assert observed(read("rfid", {"dock.csv": text})) == [("E280116060000205", at(8), "dock:2", -54.5)]


def test_a_reader_with_one_antenna():
    text = f"epc,time,reader,rssi\nAB,{EIGHT},desk,-50\n"
    assert said(batch := read("rfid", text), "`columns.antenna`")
    assert readings(batch) == [("desk:1", -50)]
    assert read("rfid", text, antenna=1).warnings == ()


@pytest.mark.parametrize(
    ("rating", "date"),
    [
        ("4.0 out of 5 stars", "Reviewed in the United States on March 1, 2026"),
        ("Rated 4 out of 5", "Reviewed in India 🇮🇳 on 1 March 2026"),
        ("4,0 von 5 Sternen", "Bewertet in Deutschland am 1. März 2026"),
        ("4,0 de 5 estrellas", "Revisado en España el 1 de marzo de 2026"),
        ("5つ星のうち4.0", "2026年3月1日に日本でレビュー済み"),
        ("4/5", "Date of experience: March 01, 2026"),
        ("4 stars", "Posted on 2026-03-01"),
        ("Rated 4.0", "Written on Sunday, March 1, 2026 at 0:00"),
        ("★★★★☆", "1 March 2026"),
    ],
)
def test_scraped_reviews(rating, date):
    votes = {"1,204 people found this helpful": 1204, "One person found this helpful": 1, "": 0}
    rows = "".join(f'P{n},Ann Lee,"{rating}","{date}","{text}"\n' for n, text in enumerate(votes))
    found = read("reviews", "asin,author,rating,date,helpful\n" + rows).observations
    assert found.select("time", "value", "helpful").rows() == [(at(), 4, count) for count in votes.values()]
    assert "Ann" not in found["feature"][0]


def test_a_rating_on_another_scale_is_quarantined():
    assert "`rating_range`" in rejects(read("reviews", "item,user,rating,date\nP,R,4/10,2026-03-01\n"))[2]


@pytest.mark.parametrize(
    ("kind", "key", "text", "row"),
    [
        ("table", "id=pump%201/hour=08/p", "a\n5\n", ("pump 1", at(), "a", 5)),
        ("documents", "language=fr/p", "id,text\nx,été\n", ("x", at(), "fr:été", 1)),
        ("reviews", "asin=B1/p", "user,rating,date\nR,4,2026-03-01\n", ("B1", at(), "R", 4)),
        ("rfid", "antenna=2/reader=a/site=b/p", f"epc,time,rssi\nAB,{EIGHT},-5\n", ("AB", at(8), "a:2", -5)),
        ("rfid", "gate=a/site=b/p", f"epc,time,ant,rssi\nAB,{EIGHT},1,-5\n", ("AB", at(8), "a:1", -5)),
        ("rfid", "reader=a/p", RFID_HEADER + f"{EIGHT},own,1,-5,AB\n", ("AB", at(8), "own:1", -5)),
    ],
)
def test_partitions_play_the_roles_that_no_column_does(kind, key, text, row):
    assert observed(read(kind, {key: text})) == [row]


def test_a_manifest_is_told_by_its_content():
    files = {
        "q-manifest.csv": "s3://bucket/q.csv\n",
        "ship-manifest.csv": "id,a\nx,1\n",
        "q.csv.metadata": b"\n\2",
    }
    assert readings(read("table", files)) == [("a", 1)]


@pytest.mark.parametrize("form", ["json", "csv"])
def test_files_of_one_record_are_read_like_one_file(form):
    rows = [("a", "on", "1,234"), ("b", "on", "0,5"), ("c", "off", "broken"), ("d", "on", "7")]
    if form == "json":
        texts = [json.dumps(dict(zip(("id", "state", "flow"), row, strict=True)), indent=1) for row in rows]
    else:
        texts = ["id;state;flow\n" + ";".join(row) for row in rows]
    batch = read("table", {f"{n}.x": text for n, text in enumerate([*texts, texts[3][:-3]])})
    assert readings(batch) == [("flow", 0.5), ("flow", 1.234), ("flow", 7)]
    line = 1 + (form == "csv")
    assert batch.quarantine.select("file", "line").rows() == [("2.x", line), ("4.x", line)]


def test_the_counters_in_the_names_of_such_files_are_no_readers():
    tag = {"epc": "AB", "antenna": 1, "rssi": -50}
    files = {
        f"{name}.json": json.dumps(tag | {"time": 1772352000 + n})
        for n, name in enumerate(["dock1-0001", "dock1-0002", "dock2"])
    }
    assert read("rfid", files).observations["feature"].to_list() == ["dock1:1", "dock1:1", "dock2:1"]


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("damaged", [0, 3, 5])
def test_one_damaged_record_in_a_firehose_object_costs_that_record(damaged):
    records = [json.dumps({"epc": f"A{n}", "time": EIGHT, "antenna": 1, "rssi": -50}) for n in range(6)]
    for cut in (7, 11, 30, -1):
        text = "".join(record[:cut] if n == damaged else record for n, record in enumerate(records))
        batch = read("rfid", {FIREHOSE: text})
        assert (batch.accepted, batch.quarantined) == (5, 1)
        assert set(batch.observations["feature"]) == {"dock-reads:1"}


def test_joined_records_may_exceed_the_limit_of_a_line():
    record = json.dumps({"epc": "AB", "time": EIGHT, "antenna": 1, "rssi": -50, "pad": "x" * 2**16})
    count = limits.LINE_BYTES // 2**16 + 9
    assert read("rfid", record * count).read == count


def test_a_firehose_name_gives_its_stream():
    assert reader_in_key(FIREHOSE + ".gz") == reader_in_key(FIREHOSE.replace("-3-", "-12-")) == "dock-reads"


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

"""The layouts that loggers, R, Spark, readers and scrapers write."""

import json

import pytest

from tests.ingest.landing import EIGHT, RFID_HEADER, at, observed, read, readings, reads, rejects, said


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


@pytest.mark.parametrize("title", [r"12\"", r"say \"a, b\" twice", "two\n" + r"lines \"x\", y", r"\"\""])
def test_backslashes_escape_quotes(title):
    rows = "".join(f'P{n},R,"{title}",4,2026-03-01\n' for n in range(3))
    batch = read("reviews", "item,user,title,rating,date\n" + rows)
    assert (batch.accepted, batch.quarantined) == (3, 0)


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
        "c,temp,1.2.3,C",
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

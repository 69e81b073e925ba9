from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pytest

from fdesl_tasks.errors import InputError
from tests.ingest.landing import RFID_HEADER, at, read, rejects

AUTUMN = date(2026, 10, 25)


def times(*written, **settings):
    rows = "".join(f'{n},"{time}",1\n' for n, time in enumerate(written))
    return read("table", "id,time,a\n" + rows, **{"day": None} | settings)


@pytest.mark.parametrize(
    "written",
    [
        "2026-03-01T14:05:00Z",
        "2026-03-01t14:05:00z",
        "2026-03-01T19:35:00+05:30",
        "2026-03-01 09:05:00 -0500",
        "2026-03-01T11:05-03",
        "2026-03-01 14:05:00 UTC",
        "2026-03-01 15:05",
        "2026-03-01 15:05 CET",
        "2026-03-01 15:05:00,000",
        "2026/03/01 15:05:00",
        "20260301T140500Z",
        "20260301150500",
        "01.03.2026 15.05.00",
        "1 Mar 2026 3:05 PM",
        "March 1st, 2026 at 3:05 pm",
        "01-MAR-26 15:05",
        "Sun, 01 Mar 2026 14:05:00 GMT",
        "Sun Mar  1 15:05:00 2026",
        "2026年3月1日 15:05",
        "1772373900",
        "1772373900.0",
        "1772373900000",
        "1,772,373,900,000,000",
        "1.772.373.900",
        "1772373900000000000",
        "1.7723739E+09",
        "46082.6284722222",
    ],
)
def test_spellings_of_one_moment(written):
    assert times(written, timezone="Europe/Madrid").observations["time"].to_list() == [at(14, 5)]


@pytest.mark.parametrize(
    "written",
    [
        "2026-02-30",
        "2026-03-01 25:00",
        "2026-03-01 10:00 CST",
        "1.77237E+15",
        "14:05",
        "26-03-01",
        "-5",
        "1e400",
    ],
)
def test_what_is_no_time_is_quarantined(written):
    assert list(rejects(times("2026-03-01", written))) == [3]


def test_spellings_can_be_mixed_and_keep_their_microseconds():
    batch = times("2026-03-01T00:00:00.1234567Z", "1772323200.123456", "1 Mar 2026 12:00:00.123456 AM")
    assert set(batch.observations["time"]) == {at(microsecond=123456)}


def test_an_ambiguous_date_names_the_setting_that_settles_it():
    with pytest.raises(InputError, match=r"line 3: the date '03/04/2026'.*`date_order`"):
        times("03/03/2026", "03/04/2026 10:00")
    for order, month in (("day-first", 4), ("month-first", 3)):
        assert times("03/04/2026", date_order=order).observations["time"][0].month == month


def test_other_dates_in_the_file_settle_the_order():
    assert list(times("03/04/2026", "04/13/2026").observations["time"].dt.month()) == [3, 4]
    with pytest.raises(InputError, match="`date_order`"):
        times("03/04/2026", "04/13/2026", "13/04/2026")


@pytest.mark.parametrize("kind", ["rfid", "table"])
def test_date_and_time_may_be_two_columns(kind):
    batch = read(kind, "Date,Time,id,antenna,rssi\n1 Mar 2026,14:05,AB,1,-50\n")
    assert set(batch.observations["time"]) == {at(14, 5)}


def test_a_pattern_overrules_the_usual_meaning():
    batch = read("rfid", RFID_HEADER + "2026-01-03T14:05:00Z,a,1,-50,AB\n", time_format="%Y-%d-%mT%T%#z")
    assert batch.observations["time"].to_list() == [at(14, 5)]


def test_a_pattern_reads_any_other_spelling():
    assert times("060 26 14h05", time_format="%j %y %Hh%M").observations["time"].to_list() == [at(14, 5)]


@pytest.mark.parametrize("by_tag", [False, True], ids=["in order of time", "tag by tag"])
@pytest.mark.parametrize(("kind", "minutes"), [("rfid", 20), ("table", 20), ("table", 60)])
def test_a_25_hour_day_loses_nothing(kind, minutes, by_tag):
    start = at(22, day=AUTUMN - timedelta(days=1))
    truth = [(tag, start + timedelta(minutes=n)) for n in range(0, 25 * 60, minutes) for tag in ("AA", "BB")]
    clocks = [
        (tag, f"{time.astimezone(ZoneInfo('Europe/Madrid')):%F %T}")
        for tag, time in (sorted(truth) if by_tag else truth)
    ]
    content = "id,time,antenna,rssi\n" + "".join(f"{tag},{clock},1,-50\n" for tag, clock in clocks)
    batch = read(kind, content, AUTUMN, timezone="Europe/Madrid", spill_minutes=0)
    assert (batch.accepted, batch.warnings) == (len(truth), ())
    assert set(batch.observations.select("id", "time").rows()) == set(truth)


def test_a_repeated_hour_that_the_order_does_not_settle_is_reported():
    assert "taken as the first" in times("2026-10-25 02:30", timezone="Europe/Madrid").warnings[0]


def test_a_repeated_hour_in_reverse_order_is_not_guessed():
    rows = "".join(f"2026-10-25 02:{minute},a,1,-50,AB\n" for minute in (50, 30, 10))
    batch = read("rfid", RFID_HEADER + rows, AUTUMN, timezone="Europe/Madrid")
    assert set(batch.observations["time"].dt.hour()) == {0}
    assert "taken as the first" in batch.warnings[0]


def test_a_time_that_the_clocks_skipped_is_quarantined():
    assert "does not exist" in rejects(times("2026-03-29 02:30", timezone="Europe/Madrid"))[2]


def test_a_spill_over_midnight_is_kept_and_a_wrong_clock_is_reported():
    rows = ["2026-02-28T23:58:00Z,a", "2026-03-02T00:04:00Z,a", "2000-01-01T00:07:00Z,gate:5084"]
    content = RFID_HEADER + "".join(f"{row},1,-50,AB\n" for row in rows)
    batch = read("rfid", content)
    assert (batch.accepted, rejects(batch)) == (2, {4: "time is outside 2026-03-01"})
    assert batch.warnings[0].startswith(
        "reader gate:5084: 1 row dated outside 2026-03-01, the earliest at 2000-01-01"
    )
    assert "reader gate:5084" in read("rfid", content, day=None).warnings[0]
    assert read("rfid", content, spill_minutes=0).accepted == 0

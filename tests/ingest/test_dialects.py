"""The same observations, written in many dialects, are read back equal."""

import csv
import gzip
import io
import json
from datetime import timedelta, timezone
from zoneinfo import ZoneInfo

import polars as pl
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.ingest.landing import at, labels, observed, read

ZONE = "America/Sao_Paulo"
SETTINGS = {"timezone": ZONE, "date_order": "day-first"}
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=50, phases=[Phase.generate])

TIME_SPELLINGS = {
    "iso": lambda time: time.isoformat().replace("+00:00", "Z"),
    "offset": lambda time: time.astimezone(timezone(timedelta(minutes=330))).isoformat(" "),
    "local": lambda time: f"{time.astimezone(ZoneInfo(ZONE)):%F %T.%f}",
    "slashes": lambda time: f"{time.astimezone(ZoneInfo(ZONE)):%d/%m/%Y %I:%M:%S.%f %p}",
    "named": lambda time: f"{time:%d %b %Y %T.%f} GMT",
    "seconds": lambda time: f"{time.timestamp():.3f}",
    "milliseconds": lambda time: str(round(time.timestamp() * 1000)),
}
HEADER_SPELLINGS = {"plain": str, "upper": str.upper, "padded": lambda name: f" {name.title()} "}

dialects = st.fixed_dictionaries(
    {
        "format": st.sampled_from(["csv", "csv", "csv", "json lines", "json array", "parquet"]),
        "delimiter": st.sampled_from(",;\t|"),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "line_end": st.sampled_from(["\n", "\r\n", "\r"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]),
        "decimal": st.sampled_from(".,"),
        "times": st.sampled_from(list(TIME_SPELLINGS)),
        "header": st.sampled_from(list(HEADER_SPELLINGS)),
        "title": st.sampled_from(["", "Export of March\n\n", "# site: 7\n# by: night shift, gate 2\n"]),
        "empty_rows": st.booleans(),
        "turn": st.integers(0, 4),
        "gzip": st.booleans(),
    }
)
moments = st.integers(0, 86_399_999).map(lambda millis: at(3) + timedelta(milliseconds=millis))
awkward = st.sampled_from(
    ["3008E5", "000123", "NA", "1.0", "Süd", "a;b", 'say "x", y', "10.0.0.7:5084", "null"]
)


def write(rows, dialect):
    def cell(value):
        if isinstance(value, float):
            return repr(value).replace(".", dialect["decimal"]) if dialect["format"] == "csv" else value
        return TIME_SPELLINGS[dialect["times"]](value) if hasattr(value, "tzinfo") else value

    names = list(rows[0])
    turn = dialect["turn"] % len(names)
    spelled = {name: HEADER_SPELLINGS[dialect["header"]](name) for name in names[turn:] + names[:turn]}
    if dialect["format"] == "parquet":
        pl.DataFrame(rows).select(list(spelled)).rename(spelled).write_parquet(buffer := io.BytesIO())
        return buffer.getvalue()
    records = [{key: cell(row[name]) for name, key in spelled.items()} for row in rows]
    gap = "\n" if dialect["empty_rows"] else ""
    if dialect["format"] == "csv":
        writer = csv.writer(
            text := io.StringIO(),
            delimiter=dialect["delimiter"],
            quoting=dialect["quoting"],
            lineterminator="\n" + gap,
        )
        writer.writerows([spelled.values(), *(record.values() for record in records)])
        content = dialect["title"] + text.getvalue()
    elif dialect["format"] == "json lines":
        content = "".join(json.dumps(record, ensure_ascii=False) + "\n" + gap for record in records)
    else:
        content = json.dumps(records, indent=1 if gap else None)
    data = content.replace("\n", dialect["line_end"]).encode(dialect["encoding"])
    return gzip.compress(data) if dialect["gzip"] else data


def tables(unique_by, **columns):
    return st.lists(
        st.fixed_dictionaries(columns), min_size=1, max_size=6, unique_by=lambda row: row[unique_by]
    )


def quarters(low, high):
    return st.integers(4 * low, 4 * high).map(lambda n: n / 4)


@seeded
@given(
    tables(
        "time",
        epc=st.sampled_from(["3008E5", "000123", "NA", "E280AB"]),
        time=moments,
        reader=awkward,
        antenna=st.integers(1, 32),
        rssi=quarters(-90, -20),
    ),
    dialects,
)
def test_rfid(rows, dialect):
    expected = sorted((r["epc"], r["time"], f"{r['reader']}:{r['antenna']}", r["rssi"]) for r in rows)
    assert observed(read("rfid", write(rows, dialect), **SETTINGS)) == expected


@seeded
@given(tables("time", id=awkward, time=moments, flow=quarters(-5000, 5000), höhe=quarters(0, 9)), dialects)
def test_table(rows, dialect):
    expected = sorted((r["id"], r["time"], name, r[name]) for r in rows for name in ("flow", "höhe"))
    assert observed(read("table", write(rows, dialect), **SETTINGS)) == expected


@seeded
@given(
    tables(
        "time",
        item=awkward,
        user=awkward,
        rating=quarters(1, 5),
        time=moments,
        text=st.just("Fine,\nmostly;\tyes"),
    ),
    dialects,
)
def test_reviews(rows, dialect):
    expected = sorted((r["item"], r["time"], r["user"], r["rating"]) for r in rows)
    assert observed(read("reviews", write(rows, dialect), **SETTINGS)) == expected


@seeded
@given(
    tables("id", id=awkward, language=st.sampled_from(["fr", "de"]), text=st.just('"Été,\nété"')), dialects
)
def test_documents(rows, dialect):
    expected = sorted((r["id"], at(3), f"{r['language']}:été", 2) for r in rows)
    assert observed(read("documents", write(rows, dialect), **SETTINGS)) == expected


@seeded
@given(
    tables(
        "id",
        id=awkward,
        label=st.sampled_from(["NA", "Süd", "a, b", "01"]),
        start=moments,
        end=st.just(at(3) + timedelta(days=1)),
    ),
    dialects,
)
def test_labels(rows, dialect):
    assert labels(write(rows, dialect), **SETTINGS).table.rows() == sorted(
        (r["id"], r["label"], r["start"], r["end"]) for r in rows
    )

from datetime import UTC, datetime

import polars as pl
import pytest

from fdesl_tasks.config.loading import input_settings
from fdesl_tasks.errors import InputError
from fdesl_tasks.model.categories import word_code
from fdesl_tasks.rehearsal.history import from_file
from fdesl_tasks.rehearsal.history_file import read_history
from tests.rehearsal.histories import labelled_history, saved, saved_as_workbook

CLEAN = labelled_history(2, ["a1", "a2"], rows=20)
TIME = pl.col("time").str.to_datetime(time_zone="UTC")


@pytest.fixture
def read(tmp_path):
    def read(table, label="zone", categories=(), **settings):
        file = tmp_path / "history.csv"
        file.write_text(table if isinstance(table, str) else table.write_csv())
        return read_history(file, label, input_settings(kind="table", **settings), categories)

    return read


@pytest.mark.parametrize(
    "written",
    [
        CLEAN.sample(fraction=1, shuffle=True, seed=1).write_csv(),
        CLEAN.rename(str.upper).select(pl.nth([4, 3, 0, 2, 1])).write_csv(),
        "Export of March\n\n" + CLEAN.write_csv(separator=";", decimal_comma=True) + ";;;;\n",
        CLEAN.with_columns(TIME.dt.to_string("%d %b %Y %H:%M")).rename({"time": "Recorded"}).write_csv(),
        CLEAN.rename({"id": "Sample ID"}).write_csv(),
        pl.concat([CLEAN, CLEAN.head(3)]).write_csv(),
        CLEAN.with_row_index("No").write_csv(),
        CLEAN.with_columns(code=pl.col("zone").rank("dense"), remark="seen " + pl.col("id")).write_csv(),
        CLEAN.unpivot(["a1", "a2"], index=["id", "time", "zone"], variable_name="sensor").write_csv(),
        CLEAN.write_ndjson(),
    ],
    ids=["shuffled", "capitals", "spreadsheet", "times", "id", "repeats", "counter", "leaks", "long", "json"],
)
def test_a_file_as_users_save_it_reads_as_the_clean_one(read, written):
    found = read(written, "Zone")
    assert sorted(found.table.columns) == ["a1", "a2", "id", "time"]
    assert found.table["id", "time", "a1", "a2"].equals(CLEAN.with_columns(TIME).drop("zone"))
    assert found.labels.to_list() == CLEAN["zone"].to_list()


def test_a_workbook_reads_as_the_clean_file(read, tmp_path):
    found = read_history(saved_as_workbook(tmp_path, CLEAN), "zone", input_settings(kind="table"), ())
    assert found.table.equals(read(CLEAN).table)
    assert found.labels.to_list() == CLEAN["zone"].to_list()


def test_without_an_id_or_a_time_the_rows_keep_their_order(read):
    found = read(CLEAN.drop("id", "time"))
    assert found.table["a1"].equals(CLEAN["a1"])
    assert found.table["id"].to_list() == [f"row-{number:02}" for number in range(1, 41)]
    assert "taken to be in time order" in found.notes[0]


def test_counted_times_give_the_order_even_where_they_look_like_a_spreadsheets_dates(read):
    found = read(CLEAN.with_columns(time=pl.int_range(pl.len()) * 3000).reverse())
    assert found.table["id"].equals(CLEAN["id"])
    assert found.table["time"].null_count() == 40


def test_a_file_that_is_sorted_by_label_is_shuffled(read):
    found = read(CLEAN.drop("time").sort("zone"))
    assert found.labels.head(15).n_unique() == 3
    assert dict(zip(found.table["id"], found.labels, strict=True)) == dict(CLEAN["id", "zone"].rows())


def test_rows_that_share_an_id_and_a_time_all_stay(read):
    found = read(CLEAN.with_columns(id=pl.lit("press"), time=pl.col("time").str.head(10)))
    assert found.table["id"].n_unique() == 40
    assert found.table["time"][0] == datetime(2026, 3, 1, tzinfo=UTC)


def test_labels_have_one_spelling_and_may_be_missing(read):
    written = ["1", "1.0", " 0", "NA", "", "?", "#N/A", "0"] * 5
    found = read(CLEAN.with_columns(zone=pl.Series(written)))
    assert found.labels.to_list() == ["1", "1", "0", None, None, None, None, "0"] * 5
    assert "found no label in 20 rows" in found.notes[0]


def test_words_become_the_rows_that_a_night_would_make(read):
    table = CLEAN.with_columns(
        Shift=pl.Series(["Early", "late"] * 20), line=pl.Series(["7", "B2", "B2", "9"] * 10)
    )
    history = from_file("history", read(table, categories=["Line"]))
    assert history.categories == {"shift", "line"}
    assert history.columns["Shift"] == "shift"
    assert history.rows["shift", "line"].rows()[:2] == [
        (word_code("early"), 7),
        (word_code("late"), word_code("B2")),
    ]


def test_a_stray_bad_row_is_named_and_left_out(read):
    found = read(CLEAN.write_csv().replace(str(CLEAN["a1"][4]), "1.2.3"))
    assert found.table.height == 39
    assert "line 6: 'a1' is not a number" in found.notes[0]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (CLEAN, {"label": "zones"}, "found no column 'zones' among 'id', .* Did you mean 'zone'"),
        (CLEAN.with_columns(zone=pl.int_range(40) % 25), {}, "Set `target` to class or number"),
        (CLEAN, {"ignore_columns": ["a3"]}, "found no column 'a3'"),
        (CLEAN, {"columns": {"time": "when"}}, "found no column 'when'"),
        (CLEAN.with_columns(zone=1), {}, "two classes or more, and has 1"),
        (CLEAN.with_columns(zone=None), {}, "two classes or more, and has 0"),
        (CLEAN.with_columns(time=pl.lit("soon")), {}, "40 of 40 rows cannot be read, such as line 2: time"),
        (CLEAN.drop("a1", "a2"), {}, "no column of readings"),
        (CLEAN.clear(), {}, "holds no rows"),
        ("", {}, "holds no rows"),
    ],
)
def test_a_file_that_cannot_be_used_gets_its_cause(read, table, options, message):
    with pytest.raises(InputError, match=message):
        read(table, **options)


def test_parquet_keeps_its_types(tmp_path):
    CLEAN.with_columns(TIME, zone=pl.col("zone") == "west").write_parquet(
        file := tmp_path / "history.parquet"
    )
    found = read_history(file, "zone", input_settings(kind="table"))
    assert set(found.labels) == {"true", "false"}
    assert found.table.equals(
        read_history(
            saved(tmp_path, CLEAN), "zone", found.settings.model_copy(update={"ignore_columns": ()})
        ).table
    )


def test_a_sensor_whose_name_ends_like_an_id_stays_a_feature(read):
    found = read(CLEAN.drop("id").rename({"a1": "motor_Id"}))
    assert found.table["motor_id"].to_list() == CLEAN["a1"].to_list()
    assert "'Tag ID' is taken for the id" in read(CLEAN.rename({"id": "Tag ID"})).notes[0]


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", '{{"id":"r{0}","zone":"z{1}","c{0}":1}}\n'),
        ("id,zone,sensor,value\n", "r{0},z{1},c{0},1.5\n"),
    ],
    ids=["keys", "sensors"],
)
def test_a_column_for_each_row_is_refused_before_the_table_is_made(read, header, line):
    with pytest.raises(InputError, match=r"4,000 rows of 4,00\d columns .* no ids name the columns"):
        read(header + "".join(line.format(row, row % 2) for row in range(4_000)))

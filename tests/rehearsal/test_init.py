import shlex
from datetime import date

import polars as pl
import pytest

from fdesl_tasks.config import load_config
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.kinds.reading import read_batch
from fdesl_tasks.labels.files import read_labels
from fdesl_tasks.labels.rows import label_rows
from fdesl_tasks.model.categories import word_code
from fdesl_tasks.registry.days import read_scores
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.stream import Stream
from tests.rehearsal.histories import labelled_history, saved, saved_as_workbook

ROW = pl.int_range(pl.len())
CLEAN = labelled_history(2, ["a1", "a2"], rows=60)


def test_the_printed_command_gives_scores(fdesl, tmp_path):
    table = CLEAN.with_columns(Shift=pl.Series(["early", "late"] * 60)).rename(
        {"id": "Tag ID", "zone": "Zone"}
    )
    folder = tmp_path / "my project"
    code, output = fdesl("init", saved(tmp_path, table, "Dock 1.csv"), "--label", "zone", "--folder", folder)
    program, *arguments = shlex.split(output.splitlines()[-2])  # before a note on the id
    assert (code, program, arguments[:2]) == (0, "fdesl", ["run", "dock-1"])
    assert fdesl(*arguments)[0] == 0

    stream, day = Stream(load_config(folder / "fdesl.yaml"), "dock-1"), date(2026, 3, 2)
    scores = read_scores(stream.store, day, read_ledger(stream.store).days[day].scores)
    assert (scores["prediction"] == CLEAN["zone"].tail(60)).mean() > 0.9
    own = read_batch(stream.kind, [LandedFile("more.csv", saved(tmp_path, table))], None)
    assert (set(own.observations["feature"]), own.warnings) == ({"a1", "a2", "shift"}, ())


def as_the_nights_read_it(folder):
    kind, tables = Stream(load_config(folder / "fdesl.yaml"), "s").kind, []
    for landed in sorted(folder.glob("landing/*")):
        day = date.fromisoformat(landed.name)
        rows, labels = (
            [LandedFile(file.name, file) for file in folder.glob(f"{area}/{day}/*")]
            for area in ("landing", "labels")
        )
        read, known = read_batch(kind, rows, day), read_labels(kind, labels, day)
        assert (read.quarantined, read.warnings, known.quarantined) == (0, (), 0)
        table = kind.build_rows(read.observations, day, [], {}).table
        tables.append(
            table.join(label_rows(table, known.table), ["id", "time"], "left", maintain_order="left")
        )
    return pl.concat(tables), len(tables)


@pytest.mark.parametrize(
    ("table", "flags", "days"),
    [
        (CLEAN.drop("id"), [], 2),
        (CLEAN.drop("id", "time"), [], 2),
        (CLEAN.with_columns(id=ROW % 2, zone=pl.when(ROW % 7 > 0).then("zone")), [], 2),
        (CLEAN.head(60).with_columns(id=pl.lit("press")), [], 2),
        (CLEAN.with_columns(pl.col("time").str.replace("2026", "2126")), [], 2),
        (CLEAN, ["--timezone", "Pacific/Pago_Pago"], 2),
        (CLEAN.with_columns(id="=" + pl.col("id"), zone="@" + pl.col("zone")), [], 2),
        (CLEAN.with_columns(pl.col("a1").cast(pl.String).str.replace(r"\.", ",")), ["--decimal", "comma"], 2),
    ],
    ids=["no-id", "no-time", "repeated-ids", "one-day", "future", "zone", "formulas", "commas"],
)
def test_every_row_keeps_its_readings_and_its_label(fdesl, tmp_path, table, flags, days):
    if "--decimal" in flags:
        table = table.drop("a2")
    folder = tmp_path / "project"
    assert (
        fdesl("init", saved(tmp_path, table), "--label", "zone", "--folder", folder, "--stream", "s", *flags)[
            0
        ]
        == 0
    )
    found, count = as_the_nights_read_it(folder)
    assert count == days
    assert found["a1"].equals(CLEAN["a1"].head(table.height).cast(pl.Float32))
    assert found["label"].to_list() == table["zone"].to_list()


def test_a_workbook_is_landed_whole(fdesl, tmp_path):
    flags = "--label", "zone", "--folder", tmp_path / "project", "--stream", "s"
    assert fdesl("init", saved_as_workbook(tmp_path, CLEAN), *flags)[0] == 0
    found, days = as_the_nights_read_it(tmp_path / "project")
    assert (days, found["label"].to_list()) == (2, CLEAN["zone"].to_list())
    assert found["a1"].equals(CLEAN["a1"].cast(pl.Float32))


def test_words_are_landed_as_they_were_written(fdesl, tmp_path):
    table, folder = CLEAN.with_columns(supply=pl.Series(["-5V", "Öl"] * 60)), tmp_path / "project"
    flags = "--label", "zone", "--folder", folder, "--stream", "s", "--category", "supply"
    assert fdesl("init", saved(tmp_path, table), *flags)[0] == 0
    assert as_the_nights_read_it(folder)[0]["supply"].to_list() == [word_code("-5V"), word_code("Öl")] * 60


@pytest.mark.parametrize("name", ["fdesl.yaml", "landing", "labels", "store"])
def test_nothing_is_overwritten(fdesl, tmp_path, name):
    (folder := tmp_path / "project").mkdir()
    (folder / name).write_text("mine")
    code, output = fdesl("init", saved(tmp_path, CLEAN), "--label", "zone", "--folder", folder)
    assert (code, f"{name} is there already" in output) == (1, True)
    assert [(file.name, file.read_text()) for file in folder.iterdir()] == [(name, "mine")]


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        (CLEAN, ["--stream", "../up"], "use letters"),
        (CLEAN.head(15), [], "15 labelled rows"),
        (CLEAN.with_columns(time=pl.lit("03/04/2026")), [], "Set --date-order to day-first"),
    ],
)
def test_a_mistake_leaves_nothing_behind(fdesl, tmp_path, table, flags, message):
    code, output = fdesl(
        "init", saved(tmp_path, table), "--label", "zone", "--folder", tmp_path / "project", *flags
    )
    assert (code != 0, message in output) == (True, True)
    assert not (tmp_path / "project").exists()

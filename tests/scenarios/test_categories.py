"""Columns of words in `table` streams."""

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from fdesl_tasks.cli import app
from fdesl_tasks.config.loading import input_settings
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.kinds.reading import read_batch
from fdesl_tasks.model.categories import word_code
from tests.support.site import NEW, OLD, day, sensed

STATES = {"north": "Idle", "south": "Running", "west": "none"}


def land(site, number, features, *, state=None, labelled=False):
    """The numbers tell only north from the rest, so a model needs the words."""
    rows, truth = sensed(number, features, classes=2)
    is_west = (pl.col("label") == "south") & (pl.int_range(pl.len()) % 2 == 0)
    site.truth[number] = truth = truth.with_columns(
        label=pl.when(is_west).then(pl.lit("west")).otherwise("label")
    )
    if labelled:
        site.label(number)
    states = pl.lit(state) if state else truth["label"].replace(STATES)
    return site.write(number, rows.with_columns(states.alias("Machine State")).write_csv())


def test_words_are_features_through_a_change_and_a_new_word_is_no_new_sensor(site, tmp_path):
    site.configure(categories=["machine state"])
    land(site, 1, OLD, labelled=True)
    file = land(site, 2, OLD)
    site.run(1, 2)
    assert site.accuracy(2) > 0.97
    assert site.card()["features"] == [*OLD, "machine_state"]

    model = tmp_path / "model.onnx"
    model.write_bytes(site.stream.store.read(site.read_json("live.json")["model"]))
    result = CliRunner().invoke(app, ["score", str(model), str(file), "--out", str(tmp_path / "out.csv")])
    assert result.exit_code == 0, result.output
    assert pl.read_csv(tmp_path / "out.csv")["prediction"].equals(site.scores(2)["prediction"])

    land(site, 3, OLD, state="Overhaul")
    quiet = site.run(3)
    assert (quiet.verdict, quiet.trained) == ("stable", None)
    assert site.ledger.accepted()[day(3)].faults == ()
    assert site.ledger.accepted()[day(3)].drift.size == 0

    land(site, 4, OLD + NEW)
    land(site, 5, NEW)
    assert site.run(4, 5).verdict == "evolved"
    assert site.accuracy(5) > 0.95


def read(tmp_path, text, **settings):
    (tmp_path / "rows.csv").write_text(text)
    kind = kind_of(input_settings(kind="table", **settings))
    batch = read_batch(kind, [LandedFile("rows.csv", tmp_path / "rows.csv")], day(1))
    return kind.build_rows(batch.observations, day(1), [], {}).table, batch


def test_words_are_read_as_people_type_them(tmp_path):
    cells = ["Press", " PRESS ", "press\u00a0", "9999", "07", "NA", "-", "", "#N/A", "unknown"]
    text = "id;type;value\n" + "".join(f"{n};{cell};1,5\n" for n, cell in enumerate(cells))
    rows, batch = read(tmp_path, text, categories=["Type"], no_reading=["Unknown"])
    expected = [*[word_code("press")] * 3, 9999, 7, word_code("na"), word_code("-"), None, None, None]
    assert (rows["type"].to_list(), rows["value"].to_list()) == (expected, [1.5] * 10)
    assert (rows["type"].dtype, batch.warnings) == (pl.Float32, ())


def test_a_sensor_of_a_long_table_can_give_words(tmp_path):
    text = "id,sensor,value\na,mode,Auto\na,temp,20.5\nb,mode,2\nb,temp,21\nc,mode,\nc,temp,3\n"
    rows, batch = read(tmp_path, text, categories=["mode"])
    assert rows.select("mode", "temp").rows() == [(word_code("auto"), 20.5), (2, 21), (None, 3)]
    assert not batch.warnings


def test_a_category_keeps_its_words_under_an_alias(tmp_path):
    rows, _ = read(tmp_path, "id,kind,temp\na,press,1\n", categories=["machine"], aliases={"kind": "machine"})
    assert rows["kind"].to_list() == [np.float32(word_code("press"))]


@pytest.mark.parametrize("text", ["id,mode,temp\na,auto,1\n", "id,sensor,value\na,mode,auto\na,temp,1\n"])
def test_words_that_are_left_out_point_to_the_setting(tmp_path, text):
    assert "`categories`" in read(tmp_path, text)[1].warnings[0]

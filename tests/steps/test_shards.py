"""However a day's reading is divided, its rows and its account are the same."""

import polars as pl
import pytest

from fdesl_tasks.demo.warehouse import OLD, simulate
from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.steps.shards import ingest_part
from fdesl_tasks.steps.wait import check_ready
from tests.support.site import day, sensed


def land_reads(site):
    site.configure(kind="rfid")
    reads = simulate(day(1), OLD, tags=20).reads
    for name, part in {"a": reads[:1500], "b": reads[1400:].reverse(), "c": reads[:0]}.items():
        site.write(1, part.write_csv() + "noon,north,1,-50,AB\n" * (name == "a"), f"{name}.csv")


def land_table(site):
    rows = sensed(1, ["a1", "a2"])[0]
    for name, part in {"a": rows[:100], "b": rows[90:], "c": rows[:1].with_columns(pl.col("a1") + 1)}.items():
        site.write(1, part.write_csv(), f"{name}.csv")


def assert_same(site, whole):
    assert site.run(1) == whole.run(1)
    assert site.day(1).counts.duplicates
    assert site.day(1).counts.quarantined
    assert site.scores(1, "rows").equals(whole.scores(1, "rows"))


@pytest.mark.parametrize("land", [land_reads, land_table])
@pytest.mark.parametrize("finished", [3, 2], ids=["all shards", "one is missing"])
def test_shards(site, tmp_path, land, finished):
    land(site)
    whole = site.copy(tmp_path / "whole")
    site.configure(split={"ingest_mb": 1e-5})
    check_ready(site.stream, day(1))
    for number in range(finished):
        ingest_part(site.stream, day(1), number)
    assert sum(key.endswith("share.json") for key in site.snapshot("runs/")) == finished
    assert_same(site, whole)


def test_stretches_of_time(site, tmp_path, monkeypatch):
    land_reads(site)
    whole = site.copy(tmp_path / "whole")
    whole.run(1)
    monkeypatch.setattr("fdesl_tasks.kinds.rfid.reader.STRETCH_READS", 300)
    assert_same(site, whole)


def test_a_shard_that_cannot_be_read_rejects_the_day(site):
    land_table(site)
    site.write(1, "PAR1 and no more", "d.parquet")
    site.configure(split={"ingest_mb": 1e-5})
    check_ready(site.stream, day(1))
    for number in range(4):
        ingest_part(site.stream, day(1), number)
    with pytest.raises(DayFailedError, match=r"d\.parquet"):
        site.run(1)

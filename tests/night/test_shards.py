"""However a day is divided, its rows and its account are the same."""

import polars as pl
import pytest

from fdesl_tasks.demo.warehouse import OLD, simulate
from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.ingest.landing import Listing
from fdesl_tasks.kinds.table import TableKind
from fdesl_tasks.night import ingest, partitions
from fdesl_tasks.night.partitions import build_part, partition_tasks
from fdesl_tasks.night.shards import MOST_TASKS, _shard_mb, count_shards, ingest_part
from fdesl_tasks.night.wait import check_ready
from fdesl_tasks.rows.files import read_table
from fdesl_tasks.storage.keys import Run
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


def land_one_machine(site):
    rows = sensed(1, ["a1", "a2"], rows=600)[0].with_columns(id=pl.lit("press"))
    site.write(1, pl.concat([rows, rows[:9], rows[9:10].with_columns(pl.col("a1") + 1)]).write_csv())


def land_a_repeated_hour(site):
    """Madrid's clocks go back on day 239. The reads are wide and mostly empty, and have aliases."""
    site.configure(kind="rfid", timezone="Europe/Madrid", aliases={"r0:1": "main:1", "r1:1": "r2:1"})
    minutes = [*range(60, 180), *range(120, 240)]
    lines = [
        f"2026-10-25 {minute // 60:02d}:{minute % 60:02d},r{tag * 7 + n % 5},1,-{40 + n % 30},AB{tag:02d}\n"
        for n, minute in enumerate(minutes)
        for tag in range(6)
    ]
    site.write(
        239, "".join(["time,reader,antenna,rssi,epc\n", *lines, lines[0], "2020-01-01 10:00,r0,1,-5,AB\n"])
    )
    return 239


def assert_same(site, whole, number=1):
    assert site.run(number) == whole.run(number)
    assert site.day(number).counts.duplicates
    assert site.day(number).counts.quarantined
    assert site.scores(number, "rows").equals(whole.scores(number, "rows"))
    runs = [Run(day(number), each.ledger.days[day(number)].run) for each in (site, whole)]
    assert site.read_json(runs[0].profile) == whole.read_json(runs[1].profile)
    quarantines = [
        read_table(each.stream.store, run.quarantine) for each, run in zip((site, whole), runs, strict=True)
    ]
    assert quarantines[0].equals(quarantines[1])


def divide(site, number=1, ways=3):
    size = sum(entry.size for entry in Listing.of(site.stream.input, day(number)).files.values())
    site.configure(split={"ingest_mb": size / (ways - 0.5) / 1e6, "score_cells": 1000})
    return count_shards(site.stream, check_ready(site.stream, day(number)).listing)


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr("fdesl_tasks.rows.merging.FEWEST_ROWS", 1)
    monkeypatch.setattr("fdesl_tasks.rows.tables._FEWEST_CELLS", 0)


@pytest.mark.parametrize("land", [land_reads, land_table, land_one_machine, land_a_repeated_hour])
def test_tasks_share_a_day(site, tmp_path, monkeypatch, land):
    number = land(site) or 1
    whole = site.copy(tmp_path / "whole")
    whole.run(number)
    for shard in range(divide(site, number)):
        ingest_part(site.stream, day(number), shard)
    assert partition_tasks(site.stream, day(number)) == range(3)
    for task in (2, 0):  # `ingest` builds the one that is missing
        build_part(site.stream, day(number), task)
    assert sum(key.endswith("partition.json") for key in site.snapshot("runs/")) == 2
    assert_same(site, whole, number)
    assert sum(key.endswith("partition.json") for key in site.snapshot("runs/")) == 3


@pytest.mark.parametrize("land", [land_reads, land_a_repeated_hour])
@pytest.mark.parametrize("ways", [1, 3], ids=["the files held more than their size showed", "three buckets"])
def test_one_process_takes_the_partitions_in_turn(site, tmp_path, monkeypatch, land, ways):
    number = land(site) or 1
    whole = site.copy(tmp_path / "whole")
    whole.run(number)
    divide(site, number, ways)
    monkeypatch.setattr("fdesl_tasks.ingest.partitions.HELD_BYTES", 16_000)
    built, build_rows = [], partitions.build_rows
    monkeypatch.setattr(
        ingest, "build_rows", lambda *a, **k: built.append(len(a[-1].records)) or build_rows(*a, **k)
    )
    assert_same(site, whole, number)
    assert max(built) < sum(built) / 2
    assert not [key for key in site.snapshot("runs/") if "shard" in key or "partition" in key]


def test_a_shard_that_has_lost_a_piece_is_not_used(site, tmp_path):
    land_table(site)
    whole = site.copy(tmp_path / "whole")
    for shard in range(divide(site)):
        ingest_part(site.stream, day(1), shard)
    site.stream.store.delete([next(key for key in site.snapshot("runs/") if "records-" in key)])
    assert not partition_tasks(site.stream, day(1))
    assert_same(site, whole)


def test_a_kind_that_needs_the_whole_day_shares_only_the_reading(site, tmp_path, monkeypatch):
    monkeypatch.setattr(TableKind, "can_be_partitioned", False)
    land_table(site)
    whole = site.copy(tmp_path / "whole")
    for shard in range(divide(site)):
        ingest_part(site.stream, day(1), shard)
    assert not partition_tasks(site.stream, day(1))
    assert_same(site, whole)
    assert sum(key.endswith("shard.json") for key in site.snapshot("runs/")) > 1


def test_a_small_day_needs_no_further_task(site):
    land_table(site)
    assert count_shards(site.stream, Listing.of(site.stream.input, day(1))) == 0


def test_stretches_of_time(site, tmp_path, monkeypatch):
    land_reads(site)
    whole = site.copy(tmp_path / "whole")
    whole.run(1)
    monkeypatch.setattr("fdesl_tasks.kinds.rfid.reader.PART_READS", 300)
    assert_same(site, whole)


def test_a_shard_that_cannot_be_read_rejects_the_day(site):
    land_table(site)
    site.write(1, "PAR1 and no more", "d.parquet")
    for number in range(divide(site)):
        ingest_part(site.stream, day(1), number)
    with pytest.raises(DayFailedError, match=r"d\.parquet"):
        site.run(1)


def test_a_day_of_very_many_files_never_asks_for_more_tasks_than_airflow_maps(site):
    for number in range(1100):
        site.write(1, f"id,a\nr{number},1\n", f"{number}.csv")
    site.configure(split={"ingest_mb": 1e-6})
    listing = Listing.of(site.stream.input, day(1))
    shards = listing.shards(_shard_mb(site.stream, listing))
    assert 100 < count_shards(site.stream, listing) == len(shards) <= MOST_TASKS
    assert sum(len(shard.files) for shard in shards) == 1100

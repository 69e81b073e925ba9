"""A day's landed files to observations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

import polars as pl

from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.ingest.clocks import reject_wrong_times, settle_repeated_hour
from fdesl_tasks.ingest.gathering import Account, Gathering
from fdesl_tasks.ingest.kinds import READERS
from fdesl_tasks.ingest.names import LandedFile

STRETCH_READS = 4_000_000
"""About how many tag reads are worked on at once, which bounds the memory beyond the reads themselves."""
_ALWAYS = timedelta(days=1000)


@dataclass(frozen=True)
class Batch(Account):
    observations: pl.DataFrame
    """`id`, `time`, `feature`, `value`, and what the kind adds. Ids and features are categorical."""


def read_batch(files: Iterable[LandedFile], settings: InputSettings, day: date | None) -> Batch:
    """Reads the files one by one. Their order makes no difference to the result.

    Bad rows are quarantined. A file that is unreadable, truncated or ambiguous raises `InputError`.
    """
    gathered = read_records(files, settings, day)
    observations = pl.concat(settle(gathered, settings, day))
    return Batch(observations=observations, **vars(gathered.account()))


def read_records(files: Iterable[LandedFile], settings: InputSettings, day: date | None) -> Gathering:
    """The half of reading that needs no other file, so that several tasks can share it."""
    reader = READERS[settings.kind]
    gathered = Gathering(reader, files, settings, day)
    if len(gathered.records):
        settle_repeated_hour(gathered, settings, one_row_a_time="time" in reader.key)
        reject_wrong_times(gathered, settings, day)
    return gathered


def settle(gathered: Gathering, settings: InputSettings, day: date | None) -> Iterator[pl.DataFrame]:
    """The observations, without duplicates and contradictions. Once all are taken, the account is final.

    Very many tag reads come in stretches of whole windows, in order of time. All else comes at once.
    """
    reader = READERS[settings.kind]
    if gathered.records.is_empty():
        yield reader.schema.to_frame()
        return
    for stretch in _stretches(gathered.records, settings, day):
        gathered.records = stretch
        gathered.drop_duplicates()
        if reader.key:
            gathered.reject_contradictions(reader.key)
        records = gathered.hand_over()
        yield (
            reader.observations(records).select(reader.schema.names())
            if len(records)
            else reader.schema.to_frame()
        )


def _stretches(records: pl.DataFrame, settings: InputSettings, day: date | None) -> Iterator[pl.DataFrame]:
    count = -(-len(records) // STRETCH_READS)
    if settings.kind != "rfid" or day is None or count == 1:
        yield records
        return
    midnight, window = settings.day_span(day)[0], timedelta(seconds=settings.window_seconds)
    sample = records["time"].gather_every(max(STRETCH_READS // 1000, 1)).sort()
    marks = (sample[len(sample) * number // count] for number in range(1, count))
    edges = sorted({midnight + (mark - midnight) // window * window for mark in marks})
    # Files are mostly in order of time, so most blocks lie wholly inside a stretch or wholly outside it.
    blocks = [
        (block, block["time"].min(), block["time"].max())
        for block in records.iter_slices(STRETCH_READS // 32 + 1)
    ]
    for start, end in pairwise([sample[0] - _ALWAYS, *edges, sample[-1] + _ALWAYS]):
        inside = [
            block
            if start <= first and last < end
            else block.filter(pl.col("time").is_between(start, end, "left"))
            for block, first, last in blocks
            if first < end and start <= last
        ]
        if inside:
            yield pl.concat(inside, rechunk=False)

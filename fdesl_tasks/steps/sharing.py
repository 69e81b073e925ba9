"""Among how many tasks a day's work is shared."""

import math

from fdesl_tasks.ingest.landing import Listing
from fdesl_tasks.stream import Stream

MOST_TASKS = 256
"""Airflow maps at most 1,024 by default. Beyond this many, each task takes several parts."""


def count_buckets(stream: Stream, listing: Listing) -> int:
    """How many ways the records are divided by id as they are read."""
    megabytes = sum(entry.size for entry in listing.files.values()) / 1e6
    count = math.ceil(megabytes / stream.settings.split.ingest_mb) if stream.kind.can_be_partitioned else 1
    return min(max(count, 1), MOST_TASKS)


def count_shards(stream: Stream, listing: Listing) -> int:
    """How many tasks read the files. A small day needs none, since `ingest` reads it."""
    count = len(listing.shards(stream.settings.split.ingest_mb))
    return count if count > 1 or count_buckets(stream, listing) > 1 else 0


def tasks_for(parts: int) -> range:
    """One part needs no task of its own."""
    return range(min(parts, MOST_TASKS) if parts > 1 else 0)


def parts_of(task: int, parts: int) -> range:
    return range(task, parts, MOST_TASKS)
